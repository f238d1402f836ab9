"""Ends a gate of several parts once they have decided it. Each part is a lane of its own."""

from collections.abc import Collection

from sluicegate.gates.parts.rows import settle_parts
from sluicegate.lanes.scheduler import Progress, Scheduler
from sluicegate.lanes.state import gate_state
from sluicegate.store.tables import ACTIVE
from sluicegate.telemetry.metrics import VERDICTS


class PartsScheduler(Scheduler):
    part_ids: Collection[str] = ()

    async def advance(self, *, requeue_lost: bool) -> Progress:
        async with self._database.write() as session:
            state = await gate_state(session, self.lane_id)
            if state.status not in ACTIVE:
                return Progress.ENDED
            verdict = await settle_parts(session, self.lane_id)
            if (await gate_state(session, self.lane_id)).awaits_decoys:
                return Progress.HANDED_ON
        if verdict:
            VERDICTS.labels(verdict).inc()
        return Progress.MORE if verdict else Progress.WAITING
