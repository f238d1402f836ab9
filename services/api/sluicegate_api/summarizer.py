"""Summarizes a large run soon after it ends, so that its first reader needn't wait for that."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import structlog

from sluicegate.runs.summaries import keep_summary, large_runs_without_summary
from sluicegate.store.database import Database
from sluicegate.store.tables import EventRow

log = structlog.get_logger(__name__)

_PAUSE_SECONDS = 3
"""A caller who was waiting for the run has it summarized meanwhile."""


class Summarizer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ended: set[str] = set()

    def hear(self, event: EventRow) -> None:
        if event.type == "run.ended":
            self._ended.add(event.data["id"])

    @contextlib.asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        loop = asyncio.create_task(self._run())
        try:
            yield
        finally:
            loop.cancel()
            await asyncio.wait([loop])

    async def _run(self) -> None:
        while True:
            run_ids, self._ended = self._ended, set()
            await asyncio.sleep(_PAUSE_SECONDS)
            try:
                for run in await large_runs_without_summary(self._database, run_ids) if run_ids else ():
                    await keep_summary(self._database, run)
            except Exception as error:
                log.warning("a summary is left to its first reader", cause=str(error))
