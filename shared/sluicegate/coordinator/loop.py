"""The loop that advances every lane. One worker at a time runs it, only to save work."""

import asyncio
import contextlib
import time
from collections import deque

import structlog

from sluicegate.config import Config
from sluicegate.coordinator.pace import Pace
from sluicegate.core.errors import Unavailable
from sluicegate.gates.decoys.scheduler import DecoyScheduler
from sluicegate.gates.parts.scheduler import PartsScheduler
from sluicegate.gates.playing.prices import lacks_prices, settle_prices
from sluicegate.gates.playing.scheduler import GateScheduler
from sluicegate.lanes.lifecycle import active_lanes
from sluicegate.lanes.scheduler import Progress, Scheduler
from sluicegate.lanes.state import part_ids_of
from sluicegate.queue.jobs import EVERY_LANE, Queue
from sluicegate.runs.scheduler import RunScheduler
from sluicegate.store.database import Database
from sluicegate.store.ids import is_gate
from sluicegate.store.tables import ACTIVE, GateRow

log = structlog.get_logger(__name__)

_TERM_SECONDS = 3.0
_SWEEP_SECONDS_A_LANE = 0.05
"""With many lanes, some of the sweeps that the workers' cron asks for are left out."""


class Coordinator:
    def __init__(
        self, database: Database, queue: Queue, config: Config, *, orphan_seconds: float, resumes: bool = True
    ) -> None:
        """Unless it `resumes`, it leaves alone the lanes that nobody has told it about."""
        self._database = database
        self._queue = queue
        self._config = config
        self._orphan_seconds = orphan_seconds
        self._resumes = resumes
        self._schedulers: dict[str, Scheduler] = {}
        self._due: dict[str, bool] = {}
        self._put_off: dict[str, float] = {}
        """Lanes with news that can wait, and until when."""
        self._next_sweep = 0.0
        self._pace = Pace()

    async def start(self, lane_id: str) -> None:
        """Do for a new lane what can be done at once. What fails here, a later sweep makes up for."""
        try:
            progress = Progress.HANDED_ON
            while progress in (Progress.MORE, Progress.HANDED_ON):
                if progress is Progress.HANDED_ON:
                    scheduler = await self._new_scheduler(lane_id)
                progress = await scheduler.advance(requeue_lost=False)
            if not (await self._queue.depth(lane_id)).ready:  # Else its first claim tells of it.
                await self._queue.notify(lane_id)
        except Unavailable as error:
            log.warning("stored, and to be queued later", lane_id=lane_id, cause=str(error))
        except Exception:
            # The lane is committed, so its caller must not be told to send it again.
            log.exception("stored, and to be queued later", lane_id=lane_id)

    async def notify(self, lane_id: str) -> None:
        with contextlib.suppress(Unavailable):
            await self._queue.notify(lane_id)

    async def run(self, owner: str) -> None:
        try:
            while True:
                try:
                    leading = await self._take_turn(owner)
                except Unavailable as error:
                    log.warning("can't advance runs and gates", cause=str(error))
                    leading = False
                await asyncio.sleep(1 if not leading else 0 if self._due else self._pace.seconds())
        finally:
            with contextlib.suppress(Unavailable):
                await self._queue.resign(owner)

    async def _take_turn(self, owner: str) -> bool:
        term = await self._queue.lead(owner, _TERM_SECONDS)
        if term is None:
            self._schedulers.clear()
            self._due.clear()
            self._put_off.clear()
            return False
        is_new, changed = term
        await self._take_news([lane_id for lane_id in changed if lane_id != EVERY_LANE])
        if is_new or (EVERY_LANE in changed and time.monotonic() >= self._next_sweep):
            await self._sweep()
        await self._advance_due(deadline=time.monotonic() + _TERM_SECONDS / 6)
        return True

    async def _advance_due(self, deadline: float) -> None:
        """Three at once, as in a busy worker each query waits behind all its episodes.

        One of them takes runs first, which are quick to advance. The writer keeps a connection.
        """

        async def work_off(*lines: deque[str]) -> None:
            for line in lines:
                while line and time.monotonic() <= deadline:
                    lane_id = line.popleft()
                    await self._advance(lane_id, requeue_lost=self._due.pop(lane_id))

        gates = deque(filter(is_gate, self._due))
        runs = deque(lane_id for lane_id in self._due if not is_gate(lane_id))
        if gates or runs:
            working = work_off(runs, gates), work_off(gates, runs), work_off(gates, runs)
            for error in filter(None, await asyncio.gather(*working, return_exceptions=True)):
                raise error

    async def _take_news(self, lane_ids: list[str]) -> None:
        now = time.monotonic()
        for lane_id in lane_ids:
            scheduler = self._schedulers.get(lane_id)
            if scheduler is not None and await scheduler.can_wait():
                self._put_off[lane_id] = scheduler.rests_until
            else:
                self._due.setdefault(lane_id, False)
                self._pace.quicken()
        for lane_id in [lane_id for lane_id, until in self._put_off.items() if until <= now]:
            self._due.setdefault(lane_id, False)

    async def _sweep(self) -> None:
        self._next_sweep = 0.0
        lane_ids = set(self._schedulers)
        if self._resumes:
            async with self._database.read() as session:
                active = await active_lanes(session)
            lane_ids |= active - await self._queue.gates_in_line()
        self._due.update(dict.fromkeys(sorted(lane_ids), True))
        self._next_sweep = time.monotonic() + _SWEEP_SECONDS_A_LANE * len(lane_ids)

    async def _advance(self, lane_id: str, *, requeue_lost: bool) -> None:
        self._put_off.pop(lane_id, None)
        try:
            if lane_id not in self._schedulers:
                self._schedulers[lane_id] = await self._new_scheduler(lane_id)
            progress = await self._schedulers[lane_id].advance(requeue_lost=requeue_lost)
        except Unavailable:
            self._due[lane_id] = True
            raise
        except Exception:
            # One lane's fault must not stop the others. The next sweep starts it afresh.
            log.exception("can't advance", lane_id=lane_id)
            self._schedulers[lane_id] = await self._new_scheduler(lane_id)
            return
        if progress is Progress.MORE:
            self._due[lane_id] = requeue_lost
        elif progress is Progress.HANDED_ON:
            await self._queue.drop(lane_id)
            self._schedulers[lane_id], self._due[lane_id] = await self._new_scheduler(lane_id), True
        elif progress is Progress.ENDED:
            del self._schedulers[lane_id]
            await self._queue.drop(lane_id)
            for whole_id, scheduler in self._schedulers.items():
                if isinstance(scheduler, PartsScheduler) and lane_id in scheduler.part_ids:
                    self._due.setdefault(whole_id, False)

    async def _new_scheduler(self, lane_id: str) -> Scheduler:
        given = lane_id, self._database, self._queue, self._orphan_seconds
        if not is_gate(lane_id):
            return RunScheduler(*given)
        async with self._database.read() as session:
            gate, part_ids = await session.get(GateRow, lane_id), await part_ids_of(session, lane_id)
        if gate and gate.awaits_decoys:
            return DecoyScheduler(*given)
        if not part_ids:
            if gate and gate.status in ACTIVE and lacks_prices(gate):
                await settle_prices(self._database, self._config, gate)
            return GateScheduler(*given)
        whole = PartsScheduler(*given)
        whole.part_ids = part_ids
        return whole
