"""Queues a gate's pairs, a little ahead of what it has read."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from sluicegate.gates.pair_scores.protocol import PairScorer
from sluicegate.gates.playing.reader import GateReader
from sluicegate.gates.reuse.holding_back import HoldBack
from sluicegate.gates.showing.gates import holds_up_another
from sluicegate.lanes.episode_rows import FIRST_CASES, cases_ahead_of, create_missing_episodes
from sluicegate.lanes.lifecycle import end_gate, failure_of_run, fetch, reopen_run
from sluicegate.lanes.scheduler import WINDOW, Progress
from sluicegate.lanes.state import RunState, lane_concurrency
from sluicegate.queue.jobs import Job, Queue
from sluicegate.runs.rows import add_rounds
from sluicegate.store.database import Database
from sluicegate.store.ids import is_gate
from sluicegate.store.tables import GateRow, RunRow


class GateOffers:
    def __init__(
        self, reader: GateReader, database: Database, queue: Queue, run_cases: int, hold_back: HoldBack
    ) -> None:
        """`run_cases` is how many cases its runs have. The gate has fewer if some are copies."""
        self._run_cases = run_cases
        self._reader = reader
        self._hold_back = hold_back
        self._database = database
        self._queue = queue
        self._created = 0
        """So many of its cases are known to have their episodes."""
        self._offered = 0
        self._offered_to: dict[PairScorer, int] = {}
        self._per_pair = 1
        self._offered_for_tags: int | None = None

    def forget(self) -> None:
        """So that whatever is still pending is offered again."""
        self._offered = 0
        self._offered_to.clear()

    async def withdraw_needless(self) -> None:
        """Once only tags are left, and as each settles, so that only unsettled tags' cases are played."""
        comparison = self._reader.comparison
        if comparison.reads_for_tags and comparison.unsettled_tags != self._offered_for_tags:
            await self._queue.withdraw(self._reader.gate.id)
            self.forget()
            self._offered_for_tags = comparison.unsettled_tags

    @property
    def enough_ready(self) -> int | None:
        """While more jobs than this wait, further offers aren't urgent. `None` if there can be none yet."""
        plan, read = self._reader.plan, self._reader.comparison.next_pair
        if self._offered >= read - read % plan.cases + plan.cases:
            return None
        return min(WINDOW, max(self._offered - read, 0) * self._per_pair) // 2

    async def to_scorer(self, scorer: PairScorer, first: Sequence[Job]) -> None:
        """After `first`, its jobs for the pairs within reach that both sides have played."""
        jobs, comparison = [(-1, job) for job in first], self._reader.comparison
        read = comparison.next_pair
        start, stop = max(self._offered_to.get(scorer, 0), read), min(self._offered, read + WINDOW)
        if scorer.takes_pairs and start < stop and scorer in self._reader.scorers_in_use:
            async with self._database.read() as session:
                pairs = await self._reader.pairs(session, range(start, stop))
                played = {
                    n: sides for n, (_, sides) in enumerate(pairs, start) if self._reader.is_played(sides)
                }
                repeats = self._reader.shared_repeats(start)
                due = await scorer.jobs_for(session, [*played.values()], repeats)
            jobs += [(n, job) for n, of_pair in zip(played, due, strict=True) for job in of_pair]
            self._offered_to[scorer] = next((n for n in range(start, stop) if n not in played), stop)
        if jobs:
            await self._queue.offer(self._reader.gate.id, self._reader.gate.record.limits.concurrency, jobs)

    async def to_sides(self, runs: Mapping[str, RunState], room: int) -> Progress:
        gate, read = self._reader.gate, self._reader.comparison.next_pair
        concurrency = gate.record.limits.concurrency
        playing = (
            len(self._reader.repeats(read, run.id)) for run in runs.values() if run.status != "completed"
        )
        per_pair = self._per_pair = max(1, sum(playing))
        reach = self._reader.comparison.within_reach(concurrency, per_pair)
        due = reach[bisect_left(reach, self._offered) :]
        if not (numbers := due[: max(1, room // per_pair)]):
            return Progress.WAITING
        start = numbers[0]
        needed = {
            run_id: self._reader.repeats(start, run_id).stop * self._run_cases for run_id in sorted(runs)
        }
        if any(runs[run_id].episode_count < count for run_id, count in needed.items()):
            await self._add_round(needed)
            return Progress.MORE
        if self._created <= min(numbers[-1], self._reader.plan.cases - 1):
            await self._create_episodes(runs, cases_ahead_of(numbers[-1]))
        async with self._database.read() as session:
            pairs = await self._reader.pairs(session, numbers)
        through, episodes = self._hold_back.let_through(dict(zip(numbers, pairs, strict=True)), reach[0])
        if stopped := {episode.run_id for _, episode in episodes if episode.status == "cancelled"}:
            await self._take_over(stopped)
            return Progress.MORE
        jobs = [
            (n, Job(runs[e.run_id].lane_id, e.run_id, e.id)) for n, e in episodes if e.status == "pending"
        ]
        await self._queue.offer(gate.id, concurrency, (each for each in jobs if each[1].lane_id == gate.id))
        await self._hurry_other_gates(jobs)
        if through:
            self._offered = numbers[through - 1] + 1
        return Progress.MORE if through == len(numbers) < len(due) else Progress.WAITING

    async def _create_episodes(self, runs: Mapping[str, RunState], cases: int) -> None:
        """Another gate's run has another order, so it needs them all."""
        for run_id in (run.id for run in runs.values() if run.episode_count > FIRST_CASES):
            async with self._database.write() as session:
                run = await fetch(session, RunRow, run_id, lock=True)
                is_own = run.gate_id == self._reader.gate.id
                await create_missing_episodes(session, run, cases=cases if is_own else None)
        self._created = cases

    async def _add_round(self, episode_counts: Mapping[str, int]) -> None:
        async with self._database.write() as session:
            if await self._reader.locked_gate(session) is not None:
                for run_id, count in episode_counts.items():
                    await add_rounds(
                        session, await fetch(session, RunRow, run_id, lock=True), count, self._reader.gate.id
                    )

    async def _hurry_other_gates(self, jobs: Sequence[tuple[int, Job]]) -> None:
        """Two gates that each drive a run which the other waits for would otherwise wait for ever.

        One that waits for a review's run would wait for its people.
        """
        for lane_id in {job.lane_id for _, job in jobs if is_gate(job.lane_id)} - {self._reader.gate.id}:
            async with self._database.read() as session:
                is_review = (await fetch(session, GateRow, lane_id)).record.review is not None
                if not (is_review or await holds_up_another(session, self._reader.gate.id)):
                    continue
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
                    await end_gate(session, gate, "failed", failure_of_run(gate, run))
                    return
                await reopen_run(session, run, gate.id, ("cancelled",))
        self._offered = 0
