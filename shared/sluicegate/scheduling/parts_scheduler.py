"""Ends a gate of several parts once they have decided it. Each part is a lane of its own."""

from collections.abc import Collection

from sluicegate.scheduling.scheduler import Progress, Scheduler
from sluicegate.store.lanes import gate_state
from sluicegate.store.parts import settle_parts
from sluicegate.store.tables import ACTIVE
from sluicegate.telemetry.metrics import VERDICTS


class PartsScheduler(Scheduler):
    part_ids: Collection[str] = ()

    async def advance(self, *, requeue_lost: bool) -> Progress:
        async with self._database.write() as session:
            if (await gate_state(session, self.lane_id))[0] not in ACTIVE:
                return Progress.ENDED
            verdict = await settle_parts(session, self.lane_id)
        if verdict:
            VERDICTS.labels(verdict).inc()
        return Progress.MORE if verdict else Progress.WAITING
