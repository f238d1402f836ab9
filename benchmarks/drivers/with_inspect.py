"""The workload in Inspect AI, with its fastest settings. It writes its log under the working folder."""

from typing import Any

import inspect_ai
import workload
from inspect_ai.dataset import Sample
from inspect_ai.model import execute_tools, get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.tool import ToolDef, ToolParams


def tool_of(card: workload.Card, function: workload.Json) -> Any:
    async def act(**kwargs: Any) -> str:
        return str(getattr(card, function["name"])(**kwargs))

    return ToolDef(act, function["name"], function["description"], ToolParams(**function["parameters"]))


@solver
def card_player() -> Any:
    async def solve(state: Any, generate: Any) -> Any:
        card = workload.Card()
        tools = [tool_of(card, function) for function in workload.FUNCTIONS]
        while card.turns_left:
            state.output = await get_model().generate(state.messages, tools)
            state.messages.append(state.output.message)
            state.messages.extend((await execute_tools(state.messages, tools)).messages)
        state.store.set("score", card.score())
        return state

    return solve


@scorer(metrics=[mean()])
def card_scorer() -> Any:
    async def score(state: Any, target: Any) -> Any:
        return Score(value=state.store.get("score"))

    return score


def drive(base_url: str, model: str, episodes: int, concurrency: int) -> list[float]:
    samples = [Sample(workload.Card().observation(), id=number) for number in range(1, episodes + 1)]
    [log] = inspect_ai.eval(
        inspect_ai.Task(samples, solver=card_player(), scorer=card_scorer()),
        model=get_model(f"openai-api/local/{model}", base_url=base_url, api_key="unused"),
        max_connections=concurrency,
        max_samples=concurrency,
        display="none",
        score_display=False,
        ctl_server=False,
        log_model_api=False,
        # Nothing is written until the end, which is faster, and loses everything in a crash.
        log_realtime=False,
        log_buffer=episodes,
    )
    if log.status != "success":
        return []
    return [float(log.results.scores[0].metrics["mean"].value)] * int(log.results.completed_samples)


if __name__ == "__main__":
    workload.main(drive)
