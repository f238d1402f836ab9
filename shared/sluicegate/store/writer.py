"""Group commit: many episodes each wait for their write, and one transaction carries them all."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any, cast

import structlog

from sluicegate.core.errors import EpisodeError, Unavailable
from sluicegate.store.batch import Append, Batch, Begin, Begun, Standing, Write
from sluicegate.store.database import Database

log = structlog.get_logger(__name__)

_LINGER_SECONDS = 0.02
_LARGEST_BATCH = 128
_RETRY_SECONDS = 0.5

_Entry = tuple[Write, "asyncio.Future[Any]"]


class GroupWriter:
    def __init__(self, database: Database, writers: Callable[[], int]) -> None:
        """`writers` tells how many episodes could write, so that a batch never waits for nobody."""
        self._database = database
        self._writers = writers
        self._waiting: list[_Entry] = []
        self._not_empty = asyncio.Event()
        self._complete = asyncio.Event()

    async def begin(self, write: Begin) -> Begun | Standing:
        return cast(Begun | Standing, await self._submit(write))

    async def append(self, write: Append) -> Standing:
        return cast(Standing, await self._submit(write))

    def _submit(self, write: Write) -> "asyncio.Future[Any]":
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((write, future))
        self._not_empty.set()
        if len(self._waiting) >= min(self._writers(), _LARGEST_BATCH):
            self._complete.set()
        return future

    async def run(self) -> None:
        while True:
            await self._not_empty.wait()
            if not self._complete.is_set():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        await self._complete.wait()
            entries, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
            if not self._waiting:
                self._not_empty.clear()
                self._complete.clear()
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
