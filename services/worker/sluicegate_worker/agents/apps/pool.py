"""A run's players on this worker. No two runs share a process, so neither side gets the other's caches."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path

from sluicegate.agents.app_identity.notes import Notes
from sluicegate.specs.app import App, CodeApp
from sluicegate_worker.agents.apps.edits import EditCheck
from sluicegate_worker.agents.apps.endpoint import Endpoint
from sluicegate_worker.agents.apps.players import Player
from sluicegate_worker.agents.apps.programs import Command, PythonFunction
from sluicegate_worker.agents.apps.proxy.address import Address
from sluicegate_worker.agents.apps.proxy.server import Proxy
from sluicegate_worker.agents.apps.variables import variables_for

_UNLIMITED = 10**6
NOTE_SECONDS = 1
"""How often `note_running` must be called."""
_NOTE_LASTS_SECONDS = 5 * NOTE_SECONDS


@dataclass(frozen=True, slots=True)
class Seat:
    player: Player
    address: Address | None = None


class Pool:
    def __init__(
        self, app: App, model: str, proxy: Proxy, endpoint: Endpoint | None, notes: Notes, edits: EditCheck
    ) -> None:
        self.app = app
        self._edits = edits
        self.queued = 0
        self._swaps, self._proxy = bool(model), proxy
        self._endpoint = endpoint
        self._room = asyncio.Semaphore(app.concurrency or _UNLIMITED)
        self._seats: list[Seat] = []
        self._free: list[Seat] = []
        self._used_at = time.monotonic()
        self._notes, self._began = notes, time.time_ns()
        self._directory = Path(app.directory or "").resolve() if isinstance(app, CodeApp) else None
        self._is_noted_as_running = False

    @property
    def idle_seconds(self) -> float:
        return 0 if self._is_in_use else time.monotonic() - self._used_at

    @property
    def _is_in_use(self) -> bool:
        return bool(self.queued) or len(self._free) < len(self._seats)

    def note_running(self) -> None:
        """So that the files which the app writes meanwhile aren't taken for a change of it."""
        if self._directory is not None and (self._is_in_use or self._is_noted_as_running):
            self._is_noted_as_running = self._is_in_use
            seconds_more = _NOTE_LASTS_SECONDS if self._is_in_use else 0
            self._notes.note_running(self._directory, self._began, seconds_more)

    async def take(self) -> Seat:
        self.queued += 1
        if not self._is_noted_as_running:
            self.note_running()
        try:
            await self._room.acquire()
            try:
                return self._free.pop() if self._free else await self._new_seat()
            except BaseException:
                self._room.release()
                raise
        finally:
            self.queued -= 1

    def give_back(self, seat: Seat) -> None:
        self._free.append(seat)
        self._used_at = time.monotonic()
        self._room.release()
        if not self._is_in_use:
            self.note_running()

    async def close(self) -> None:
        seats, self._seats = self._seats, []
        for address in filter(None, (seat.address for seat in seats)):
            self._proxy.close_address(address)
        await asyncio.gather(*(seat.player.close() for seat in seats))

    async def _new_seat(self) -> Seat:
        if isinstance(app := self.app, CodeApp):
            address = await self._proxy.open_address(app.replaces) if self._swaps else None
            variables = variables_for(app, address)
            if app.command:
                seat = Seat(Command(app, variables, self._edits), address)
            else:
                assert self._directory is not None
                writes_file = self._notes.writes_file(self._directory)
                seat = Seat(PythonFunction(app, variables, self._edits, writes_file), address)
        else:
            assert self._endpoint is not None
            seat = Seat(self._endpoint)
        self._seats.append(seat)
        return seat
