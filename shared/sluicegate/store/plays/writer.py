"""Group commit: many episodes each wait for their write, and one transaction carries them all."""

import asyncio
import math
from collections.abc import Callable
from typing import Any, cast

import structlog

from sluicegate.core.errors import EpisodeError, Unavailable
from sluicegate.store.database import Database
from sluicegate.store.plays.batch import Append, Batch, Begin, Begun, Standing, Write

log = structlog.get_logger(__name__)

_SHORTEST_LINGER_SECONDS, _LONGEST_LINGER_SECONDS = 0.02, 0.1
_LINGER_SHARE = 0.25
"""Of its model call's time, how much a reply may wait for others. A commit costs more than a turn."""
_LARGEST_BATCH = 128
_RETRY_SECONDS = 0.5

_Entry = tuple[Write, "asyncio.Future[Any]"]


class GroupWriter:
    def __init__(self, database: Database, writers: Callable[[], int]) -> None:
        """`writers` tells how many episodes could write, so that a batch never waits for nobody."""
        self._database = database
        self._writers = writers
        self._waiting: list[_Entry] = []
        self._is_due = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._due_at = math.inf
        self._linger = _SHORTEST_LINGER_SECONDS

    async def begin(self, write: Begin) -> Begun | Standing:
        return cast(Begun | Standing, await self._submit(write))

    async def append(self, write: Append) -> Standing:
        seconds = sum(turn.latency_ms or 0 for turn in write.turns) / 1000 * _LINGER_SHARE
        self._linger = min(max(seconds, _SHORTEST_LINGER_SECONDS), _LONGEST_LINGER_SECONDS)
        return cast(Standing, await self._submit(write))

    def _submit(self, write: Write) -> "asyncio.Future[Any]":
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._waiting.append((write, future))
        if len(self._waiting) >= min(self._writers(), _LARGEST_BATCH):
            self._is_due.set()
        elif (due_at := loop.time() + self._linger) < self._due_at:
            self._stop_timer()
            self._due_at, self._timer = due_at, loop.call_at(due_at, self._is_due.set)
        return future

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._due_at, self._timer = math.inf, None

    async def run(self) -> None:
        while True:
            await self._is_due.wait()
            entries, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
            if not self._waiting:
                self._is_due.clear()
                self._stop_timer()
            await self._commit(entries)

    async def _commit(self, entries: list[_Entry]) -> None:
        try:
            results: list[Any] = await self._apply([write for write, _ in entries])
        except Exception as error:
            # One bad row fails its whole transaction, so find it by halving.
            if len(entries) > 1:
                await self._commit(entries[: len(entries) // 2])
                await self._commit(entries[len(entries) // 2 :])
                return
            log.exception("a write was refused", episode_id=entries[0][0].episode_id)
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            results = [EpisodeError(f"the database refused to store it: {cause}")]
        for (_, future), result in zip(entries, results, strict=True):
            if not future.done():
                (future.set_exception if isinstance(result, Exception) else future.set_result)(result)

    async def _apply(self, writes: list[Write]) -> list[Begun | Standing]:
        """Waits out a database that is down: the replies in hand were paid for."""
        again = False
        while True:
            try:
                async with self._database.transaction(by_key=True) as connection:
                    return await Batch(connection).apply(writes, again=again)
            except Unavailable as error:
                if not again:
                    log.warning("holding writes until the database is back", cause=str(error))
                again = True
                await asyncio.sleep(_RETRY_SECONDS)
