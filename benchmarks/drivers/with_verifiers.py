"""The workload in verifiers, with its fastest settings. It writes its traces under the working folder."""

import asyncio
from typing import Any

import aiohttp
import verifiers.v1 as vf
import workload
from verifiers.v1.cli.eval.runner import run_eval
from verifiers.v1.configs.cli.eval import EvalConfig
from workload import Json

__all__ = ["CardHarness", "CardTaskset"]  # verifiers looks for its plugins here


class CardTask(vf.Task[vf.TaskData]):
    @vf.reward(weight=1.0)
    async def card_score(self, trace: vf.Trace) -> float:
        return float(trace.info["score"])


class CardConfig(vf.TasksetConfig):
    episodes: int = 1


class CardTaskset(vf.Taskset[CardTask, CardConfig]):
    def load(self) -> list[CardTask]:
        prompt = workload.Card().observation()
        return [CardTask(vf.TaskData(prompt=prompt), self.config.task) for _ in range(self.config.episodes)]


class CardHarness(vf.Harness[vf.HarnessConfig]):
    """In-process and without retries. The stock harnesses start a process for each episode."""

    NEEDS_CONTAINER = False
    EXECUTES_CODE = False

    async def launch(
        self, ctx: Any, trace: Any, runtime: Any, endpoint: str, secret: str, mcp_urls: Any, data: Any
    ) -> Any:
        async with aiohttp.ClientSession(
            headers={"authorization": f"Bearer {secret}"}, raise_for_status=True
        ) as http:

            async def ask(messages: list[Json]) -> Json:
                body = {"model": ctx.model, "messages": messages, "tools": workload.TOOLS}
                async with http.post(f"{endpoint}/chat/completions", json=body) as response:
                    message: Json = (await response.json())["choices"][0]["message"]
                    return message

            trace.info["score"] = await workload.play(ask)
        return vf.ProgramResult(0, "", "")


def drive(base_url: str, model: str, episodes: int, concurrency: int) -> list[float]:
    settings = {
        "model": model,
        "client": {"type": "eval", "base_url": base_url, "api_key_var": "UNUSED_KEY"},
        # Its defaults would use a cloud sandbox and upload the run.
        "env": {
            "taskset": {"id": "with_verifiers", "episodes": episodes},
            "agent": {"runtime": {"type": "subprocess"}},
        },
        "push": False,
        "max_concurrent": concurrency,
        "rich": None,
    }
    played = asyncio.run(run_eval(EvalConfig.model_validate(settings)))
    return [episode.traces[0].reward for episode in played if episode.ok]


if __name__ == "__main__":
    workload.main(drive)
