"""The last step of a gate that would approve: has a worker try its decoys, and ends it by the result."""

from sluicegate.gates.decoys.rows import decoy_episode, end_after_decoys
from sluicegate.lanes.lifecycle import fetch
from sluicegate.lanes.scheduler import Progress, Scheduler
from sluicegate.lanes.state import gate_state, run_states
from sluicegate.queue.job import Job
from sluicegate.store.tables import ACTIVE, UNFINISHED, GateRow
from sluicegate.store.tallies import read_tallies
from sluicegate.telemetry.metrics import VERDICTS


class DecoyScheduler(Scheduler):
    async def advance(self, *, requeue_lost: bool) -> Progress:
        async with self._database.read() as session:
            state = await gate_state(session, self.lane_id)
            if state.status not in ACTIVE:
                return Progress.ENDED
            if not state.awaits_decoys:  # It was retried meanwhile.
                return Progress.HANDED_ON
            gate = await fetch(session, GateRow, self.lane_id)
            episode = await decoy_episode(session, gate)
            runs = await run_states(session, [episode.run_id])
            tallies = await read_tallies(session, runs)
        if episode.status not in UNFINISHED:
            await self._end()
            return Progress.MORE
        await self._look_at_queue([*runs.values()], tallies, requeue_lost=requeue_lost)
        if episode.status == "pending":
            job = Job(gate.id, episode.run_id, episode.id)
            await self._queue.offer(gate.id, gate.record.limits.concurrency, [(0, job)])
        return Progress.WAITING

    async def _end(self) -> None:
        async with self._database.write() as session:
            gate = await fetch(session, GateRow, self.lane_id, lock=True)
            if gate.status not in ACTIVE or not gate.awaits_decoys:
                return
            episode = await decoy_episode(session, gate)
            if episode.status not in ("scored", "errored"):
                return
            await end_after_decoys(session, gate, episode)
        if gate.verdict:
            VERDICTS.labels(gate.verdict).inc()
