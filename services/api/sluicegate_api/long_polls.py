"""Holds `?wait=` requests. However many there are, one query at a time looks for what has ended."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from typing import TypeVar

from fastapi import Request
from sqlalchemy import select

from sluicegate.backend import Backend
from sluicegate.resources import Submitted
from sluicegate.store.database import among
from sluicegate.store.ids import is_gate
from sluicegate.store.tables import ACTIVE, GateRow, RunRow, table_of

Shown = TypeVar("Shown", bound=Submitted)

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.3


class Waiters:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._waiting: dict[asyncio.Future[None], str] = {}
        self._watcher: asyncio.Task[None] | None = None
        self._pause = _FIRST_PAUSE_SECONDS
        self._released = False

    async def once_ended(
        self, request: Request, read: Callable[[], Awaitable[Shown]], seconds: float
    ) -> Shown:
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        [resource_id] = request.path_params.values()
        if seconds and self._waiting and not self._released:
            # The watcher is about to look anyway, and that costs far less than a read.
            await self._hold(request, resource_id, seconds)
        shown = await read()
        while not (shown.ended or self._released) and (left := deadline - clock()) > 0:
            if not await self._hold(request, resource_id, left):
                return shown
            shown = await read()
        if not shown.ended and (problem := await self._backend.full_disk()):
            shown.warnings = [*shown.warnings, f"{problem}. Work goes on when there is room."]
        return shown

    def release(self) -> None:
        """Answer every request that waits, and hold no more: the process is stopping."""
        self._released = True
        self._wake(set(self._waiting.values()))

    async def close(self) -> None:
        self.release()
        if self._watcher:
            await asyncio.wait([self._watcher], timeout=2)  # Cancelling it could cut a query short.

    async def _hold(self, request: Request, resource_id: str, seconds: float) -> bool:
        """Returns whether the caller is still there."""
        if not self._waiting:
            self._pause = _FIRST_PAUSE_SECONDS
        woken = asyncio.get_running_loop().create_future()
        self._waiting[woken] = resource_id
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch(), context=contextvars.Context())
        gone = asyncio.create_task(_hang_up(request))
        try:
            await asyncio.wait([woken, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            return not gone.done()
        finally:
            gone.cancel()
            del self._waiting[woken]

    async def _watch(self) -> None:
        while self._waiting:
            await asyncio.sleep(self._pause)
            self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
            if watched := set(self._waiting.values()):
                try:
                    watched -= await self._active(watched)
                except Exception:  # Each request then reads for itself, and reports the fault.
                    self._pause = _LONGEST_PAUSE_SECONDS
                self._wake(watched)

    async def _active(self, resource_ids: set[str]) -> set[str]:
        gate_ids = set(filter(is_gate, resource_ids))
        active: set[str] = set()
        async with self._backend.database.read() as session:
            connection = await session.connection()
            for model, ids in ((GateRow, gate_ids), (RunRow, resource_ids - gate_ids)):
                if ids:
                    columns = table_of(model).c
                    query = select(columns.id).where(columns.status.in_(ACTIVE))
                    active.update(await connection.scalars(query.where(among(session, columns.id, ids))))
        return active

    def _wake(self, resource_ids: set[str]) -> None:
        for woken, resource_id in self._waiting.items():
            if resource_id in resource_ids and not woken.done():
                woken.set_result(None)


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
