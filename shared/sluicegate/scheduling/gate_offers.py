"""Queues a gate's pairs, a little ahead of what it has read."""

from collections.abc import Mapping, Sequence

from sluicegate.queue import Job, Queue
from sluicegate.scheduling.gate_reader import GateReader
from sluicegate.scheduling.judging import Judging
from sluicegate.scheduling.scheduler import WINDOW, Progress
from sluicegate.store.database import Database
from sluicegate.store.gates import holds_up_another
from sluicegate.store.ids import is_gate
from sluicegate.store.lanes import RunState, lane_concurrency
from sluicegate.store.lifecycle import end_gate, fetch, reopen_run
from sluicegate.store.runs import add_rounds
from sluicegate.store.tables import RunRow


class GateOffers:
    def __init__(self, reader: GateReader, database: Database, queue: Queue) -> None:
        self._reader = reader
        self._database = database
        self._queue = queue
        self._offered = self._offered_to_judge = 0
        self._per_pair = 1

    def forget(self) -> None:
        """So that whatever is still pending is offered again."""
        self._offered = self._offered_to_judge = 0

    @property
    def enough_ready(self) -> int | None:
        """While more jobs than this wait, further offers aren't urgent. `None` if there can be none yet."""
        plan, read = self._reader.plan, self._reader.comparison.pairs_read
        if self._offered >= read - read % plan.cases + plan.cases:
            return None
        return min(WINDOW, max(self._offered - read, 0) * self._per_pair) // 2

    async def to_judge(self, judging: Judging, controls: Sequence[Job]) -> None:
        """Of the pairs within reach, those that both sides have played."""
        jobs, read = [(-1, job) for job in controls], self._reader.comparison.pairs_read
        start = max(self._offered_to_judge, read)
        if judging.is_trusted and start < (stop := min(self._offered, read + WINDOW)):
            async with self._database.read() as session:
                pairs = await self._reader.pairs(session, start, stop)
                played = {
                    n: sides for n, (_, sides) in enumerate(pairs, start) if self._reader.is_played(sides)
                }
                repeats = self._reader.repeats(start, judging.pairs_run_id)
                due = await judging.jobs_for(session, [*played.values()], repeats)
            jobs += [(n, job) for n, of_pair in zip(played, due, strict=True) for job in of_pair]
            self._offered_to_judge = next((n for n in range(start, stop) if n not in played), stop)
        if jobs:
            await self._queue.offer(
                self._reader.gate.id, self._reader.gate.spec["limits"]["concurrency"], jobs
            )

    async def to_sides(self, runs: Mapping[str, RunState], room: int) -> Progress:
        gate, read = self._reader.gate, self._reader.comparison.pairs_read
        concurrency = gate.spec["limits"]["concurrency"]
        playing = (
            len(self._reader.repeats(read, run.id)) for run in runs.values() if run.status != "completed"
        )
        per_pair = self._per_pair = max(1, sum(playing))
        start, horizon = max(self._offered, read), self._reader.plan.horizon(read, concurrency, per_pair)
        stop = min(horizon, start + max(1, room // per_pair))
        if start >= stop:
            return Progress.WAITING
        needed = {
            run_id: self._reader.repeats(start, run_id).stop * gate.case_count for run_id in sorted(runs)
        }
        if any(runs[run_id].episode_count < count for run_id, count in needed.items()):
            await self._add_round(needed)
            return Progress.MORE
        async with self._database.read() as session:
            pairs = await self._reader.pairs(session, start, stop)
        episodes = [(n, e) for n, (_, sides) in enumerate(pairs, start) for side in sides for e in side]
        if stopped := {episode.run_id for _, episode in episodes if episode.status == "cancelled"}:
            await self._take_over(stopped)
            return Progress.MORE
        jobs = [
            (n, Job(runs[e.run_id].lane_id, e.run_id, e.id)) for n, e in episodes if e.status == "pending"
        ]
        await self._queue.offer(gate.id, concurrency, (each for each in jobs if each[1].lane_id == gate.id))
        await self._hurry_other_gates(jobs)
        self._offered = stop
        return Progress.MORE if stop < horizon else Progress.WAITING

    async def _add_round(self, episode_counts: Mapping[str, int]) -> None:
        async with self._database.write() as session:
            if await self._reader.locked_gate(session) is not None:
                for run_id, count in episode_counts.items():
                    await add_rounds(
                        session, await fetch(session, RunRow, run_id, lock=True), count, self._reader.gate.id
                    )

    async def _hurry_other_gates(self, jobs: Sequence[tuple[int, Job]]) -> None:
        """Two gates that each drive a run which the other waits for would otherwise wait for ever."""
        for lane_id in {job.lane_id for _, job in jobs if is_gate(job.lane_id)} - {self._reader.gate.id}:
            async with self._database.read() as session:
                if not await holds_up_another(session, self._reader.gate.id):
                    return
                concurrency = await lane_concurrency(session, lane_id)
            await self._queue.offer(
                lane_id, concurrency, (each for each in jobs if each[1].lane_id == lane_id)
            )

    async def _take_over(self, run_ids: set[str]) -> None:
        """Go on with stored runs whose missing episodes are needed now."""
        async with self._database.write() as session:
            if (gate := await self._reader.locked_gate(session)) is None:
                return
            for run_id in sorted(run_ids):
                run = await fetch(session, RunRow, run_id, lock=True)
                if run.finished_at is None:
                    continue
                if run.finished_at > gate.started_at and not run.stopped_by_gate:
                    # Somebody or something stopped it on purpose while this gate was waiting for it.
                    await end_gate(session, gate, "failed", f"run {run_id} is {run.status}: {run.error}")
                    return
                await reopen_run(session, run, gate.id, ("cancelled",))
        self._offered = 0
