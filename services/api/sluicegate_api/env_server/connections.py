"""Capacity: each connection gets an environment and a thread of its own."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeAlias

from sluicegate.core.values import JsonObject
from sluicegate_api.env_server.episodes import ProtocolError, ServedEnvironment, ServedEpisodes

Ask: TypeAlias = Callable[[str, JsonObject], Awaitable[JsonObject]]
"""`ServedEpisodes.answer`, off the event loop."""


class Connections:
    def __init__(self, served: ServedEnvironment, capacity: int) -> None:
        self._served = served
        self._capacity = capacity
        self._taken = 0

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Ask]:
        if self._taken >= self._capacity:
            raise ProtocolError(
                "CAPACITY_REACHED",
                f"all {self._capacity} places are taken; try again later",
                active_sessions=self._taken,
                max_sessions=self._capacity,
            )
        loop = asyncio.get_running_loop()
        episodes = ServedEpisodes(self._served)
        # Always the same thread, since libraries such as sqlite3 and Playwright insist on that.
        thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="environment")
        self._taken += 1
        try:
            yield lambda kind, data: loop.run_in_executor(thread, episodes.answer, kind, data)
        finally:
            closed = loop.run_in_executor(thread, episodes.close)
            closed.add_done_callback(self._free)
            thread.shutdown(wait=False)
            await asyncio.shield(closed)

    def _free(self, _: object) -> None:
        self._taken -= 1
