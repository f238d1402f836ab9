"""Loops that make the calls and store nothing: by aiohttp (the floor), or with `--litellm` by litellm."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable

import aiohttp
import orjson
import uvloop
import workload
from workload import Json


async def play_all(
    ask: Callable[[list[Json]], Awaitable[Json]], episodes: int, concurrency: int
) -> list[float]:
    remaining = iter(range(episodes))

    async def player() -> list[float]:
        return [await workload.play(ask) for _ in remaining]

    return [
        score for scores in await asyncio.gather(*(player() for _ in range(concurrency))) for score in scores
    ]


async def by_aiohttp(base_url: str, model: str, episodes: int, concurrency: int) -> list[float]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        headers={"content-type": "application/json"},
        raise_for_status=True,
    ) as http:

        async def ask(messages: list[Json]) -> Json:
            body = orjson.dumps({"model": model, "messages": messages, "tools": workload.TOOLS})
            async with http.post(f"{base_url}/chat/completions", data=body) as response:
                message: Json = orjson.loads(await response.read())["choices"][0]["message"]
                return message

        return await play_all(ask, episodes, concurrency)


async def by_litellm(base_url: str, model: str, episodes: int, concurrency: int) -> list[float]:
    # Without these, importing litellm downloads files.
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
        LITELLM_MODE="PRODUCTION",
    )
    import litellm

    async def ask(messages: list[Json]) -> Json:
        response = await litellm.acompletion(
            f"openai/{model}",
            messages,
            tools=workload.TOOLS,
            api_base=base_url,
            api_key="unused",
            max_retries=0,
        )
        message: Json = response.choices[0].message.model_dump(exclude_none=True)
        return message

    return await play_all(ask, episodes, concurrency)


if __name__ == "__main__":
    loop = by_aiohttp
    if "--litellm" in sys.argv:
        sys.argv.remove("--litellm")
        loop = by_litellm
    workload.main(lambda *arguments: uvloop.run(loop(*arguments)))
