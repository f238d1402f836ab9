"""A run's players on this worker. No two runs share a process, so neither side gets the other's caches."""

import asyncio
import time
from dataclasses import dataclass

from sluicegate.specs.app import App, CodeApp
from sluicegate_worker.agents.apps.endpoint import Endpoint
from sluicegate_worker.agents.apps.players import Player
from sluicegate_worker.agents.apps.programs import Command, PythonFunction
from sluicegate_worker.agents.apps.proxy.server import Address, Proxy
from sluicegate_worker.models.http import Http

_UNLIMITED = 10**6


@dataclass(frozen=True, slots=True)
class Seat:
    player: Player
    address: Address | None = None


class Pool:
    def __init__(self, app: App, model: str, proxy: Proxy, http: Http) -> None:
        self.app = app
        self.queued = 0
        self._swaps, self._proxy = bool(model), proxy
        self._endpoint = None if isinstance(app, CodeApp) else Endpoint(app, model, http)
        self._room = asyncio.Semaphore(app.concurrency or _UNLIMITED)
        self._seats: list[Seat] = []
        self._free: list[Seat] = []
        self._used_at = time.monotonic()

    @property
    def idle_seconds(self) -> float:
        in_use = self.queued or len(self._free) < len(self._seats)
        return 0 if in_use else time.monotonic() - self._used_at

    async def take(self) -> Seat:
        self.queued += 1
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

    async def close(self) -> None:
        seats, self._seats = self._seats, []
        for address in filter(None, (seat.address for seat in seats)):
            self._proxy.close_address(address)
        await asyncio.gather(*(seat.player.close() for seat in seats))

    async def _new_seat(self) -> Seat:
        if isinstance(app := self.app, CodeApp):
            address = await self._proxy.open_address(app.replaces) if self._swaps else None
            kind = Command if app.command else PythonFunction
            seat = Seat(kind(app, address.variables() if address else {}), address)
        else:
            assert self._endpoint is not None
            seat = Seat(self._endpoint)
        self._seats.append(seat)
        return seat
