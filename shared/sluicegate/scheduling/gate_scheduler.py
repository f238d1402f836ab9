"""Queues a gate's pairs, a little ahead of what it has read, and ends it at its verdict."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from sluicegate.core.gate.reach import OUT_OF_REACH
from sluicegate.queue import Job
from sluicegate.scheduling.gate_reader import GateReader
from sluicegate.scheduling.judging import Judging
from sluicegate.scheduling.scheduler import WINDOW, Progress, Scheduler
from sluicegate.store.database import Session
from sluicegate.store.gates import holds_up_another, run_ids_of
from sluicegate.store.ids import is_gate
from sluicegate.store.lanes import (
    RunState,
    count_never_begun,
    gate_state,
    lane_concurrency,
    planned_tags,
    run_states,
    store_evidence,
)
from sluicegate.store.lifecycle import end_gate, fetch, judging_run_ids, reopen_run
from sluicegate.store.runs import add_rounds
from sluicegate.store.tables import ACTIVE, GateRow, RunRow
from sluicegate.store.tallies import read_tallies
from sluicegate.telemetry.metrics import VERDICTS


class GateScheduler(Scheduler):
    _reader: GateReader | None = None
    _offered = 0
    _offered_to_judge = 0
    _next_report = 0.0

    async def advance(self, *, requeue_lost: bool) -> Progress:
        async with self._database.read() as session:
            status, epoch = await gate_state(session, self.lane_id)
            if status not in ACTIVE:
                return Progress.ENDED
            if self._reader is None or self._reader.gate.epoch != epoch:
                gate = await fetch(session, GateRow, self.lane_id)
                repeats = {id_: (await fetch(session, RunRow, id_)).spec["repeats"] for id_ in _run_ids(gate)}
                self._reader = GateReader(gate, await planned_tags(session, gate.id), repeats)
                self._offered, self._offered_to_judge, requeue_lost = 0, 0, True
            reader, judging = self._reader, self._reader.judging
            controls = await judging.check_controls(session) if judging else []
            more = await reader.read_on(session)
            runs = await run_states(session, _run_ids(reader.gate))
            tallies = await read_tallies(session, [self.lane_id, *runs])
        if (
            failure := reader.failure or (judging.failure if judging else None)
        ) or reader.comparison.finished:
            await self._end(reader, failure)
            return Progress.MORE
        await self._save(reader, force=more)
        if more:
            return Progress.MORE
        driven = [run for run in runs.values() if run.is_driven_by(self.lane_id)]
        # Between two rounds a run is through, but not over.
        await self._keep_books([] if reader.plan.replays else driven, tallies)
        depth = await self._look_at_queue(driven, tallies, requeue_lost=requeue_lost)
        if requeue_lost and not depth.ready:
            self._offered = self._offered_to_judge = 0
        progress = Progress.WAITING
        if depth.ready <= WINDOW // 2:
            paired = {
                id_: run for id_, run in runs.items() if not (judging and id_ == judging.controls_run_id)
            }
            progress = await self._offer(reader, paired, WINDOW - depth.ready)
        if judging:
            await self._offer_to_judge(reader, judging, controls)
        return progress

    async def _offer_to_judge(self, reader: GateReader, judging: Judging, controls: Sequence[Job]) -> None:
        """Of the pairs within reach, those that both sides have played."""
        jobs, read = [(-1, job) for job in controls], reader.comparison.pairs_read
        start = max(self._offered_to_judge, read)
        if judging.is_trusted and start < (stop := min(self._offered, read + WINDOW)):
            async with self._database.read() as session:
                pairs = await reader.pairs(session, start, stop)
                played = {n: sides for n, (_, sides) in enumerate(pairs, start) if reader.is_played(sides)}
                repeats = reader.repeats(start, judging.pairs_run_id)
                due = await judging.jobs_for(session, [*played.values()], repeats)
            jobs += [(n, job) for n, of_pair in zip(played, due, strict=True) for job in of_pair]
            self._offered_to_judge = next((n for n in range(start, stop) if n not in played), stop)
        if jobs:
            await self._queue.offer(self.lane_id, reader.gate.spec["limits"]["concurrency"], jobs)

    async def _offer(self, reader: GateReader, runs: Mapping[str, RunState], room: int) -> Progress:
        gate, read = reader.gate, reader.comparison.pairs_read
        concurrency = gate.spec["limits"]["concurrency"]
        playing = (len(reader.repeats(read, run.id)) for run in runs.values() if run.status != "completed")
        per_pair = max(1, sum(playing))
        start, horizon = max(self._offered, read), reader.plan.horizon(read, concurrency, per_pair)
        stop = min(horizon, start + max(1, room // per_pair))
        if start >= stop:
            return Progress.WAITING
        needed = {run_id: reader.repeats(start, run_id).stop * gate.case_count for run_id in sorted(runs)}
        if any(runs[run_id].episode_count < count for run_id, count in needed.items()):
            await self._add_round(reader, needed)
            return Progress.MORE
        async with self._database.read() as session:
            pairs = await reader.pairs(session, start, stop)
        episodes = [(n, e) for n, (_, sides) in enumerate(pairs, start) for side in sides for e in side]
        if stopped := {episode.run_id for _, episode in episodes if episode.status == "cancelled"}:
            await self._take_over(reader, stopped)
            return Progress.MORE
        jobs = [
            (n, Job(runs[e.run_id].lane_id, e.run_id, e.id)) for n, e in episodes if e.status == "pending"
        ]
        await self._queue.offer(gate.id, concurrency, (each for each in jobs if each[1].lane_id == gate.id))
        await self._hurry_other_gates(jobs)
        self._offered = stop
        return Progress.MORE if stop < horizon else Progress.WAITING

    async def _add_round(self, reader: GateReader, episode_counts: Mapping[str, int]) -> None:
        async with self._database.write() as session:
            if await self._locked(session, reader) is not None:
                for run_id, count in episode_counts.items():
                    await add_rounds(
                        session, await fetch(session, RunRow, run_id, lock=True), count, self.lane_id
                    )

    async def _hurry_other_gates(self, jobs: Sequence[tuple[int, Job]]) -> None:
        """Two gates that each drive a run which the other waits for would otherwise wait for ever."""
        for lane_id in {job.lane_id for _, job in jobs if is_gate(job.lane_id)} - {self.lane_id}:
            async with self._database.read() as session:
                if not await holds_up_another(session, self.lane_id):
                    return
                concurrency = await lane_concurrency(session, lane_id)
            await self._queue.offer(
                lane_id, concurrency, (each for each in jobs if each[1].lane_id == lane_id)
            )

    async def _take_over(self, reader: GateReader, run_ids: set[str]) -> None:
        """Go on with stored runs whose missing episodes are needed now."""
        async with self._database.write() as session:
            if (gate := await self._locked(session, reader)) is None:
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

    async def _save(self, reader: GateReader, *, force: bool) -> None:
        """Store the evidence so far, with figures for those who are watching."""
        began = time.monotonic()
        due = began >= self._next_report
        if not reader.unsaved or not (due or force):
            return
        decision = await asyncio.to_thread(reader.decision) if due else None
        async with self._database.write() as session:
            if (gate := await self._locked(session, reader)) is not None:
                await store_evidence(session, gate.id, [*reader.unsaved.values()])
                if decision is not None:
                    gate.status = "running"
                    gate.decision = decision.model_dump(mode="json")
                    gate.explanation = reader.explanation().model_dump(mode="json")
        reader.unsaved.clear()
        if due:
            # Intervals take longer as the cases grow, so they are kept to a fixed share of the time.
            self._next_report = began + max(0.5, 20 * (time.monotonic() - began))

    async def _end(self, reader: GateReader, failure: str | None) -> None:
        decision = await asyncio.to_thread(reader.decision)
        async with self._database.write() as session:
            if (gate := await self._locked(session, reader)) is None:
                return
            await store_evidence(session, gate.id, [*reader.unsaved.values()])
            if not failure:  # The advice has better figures.
                gate.warnings = [warning for warning in gate.warnings if not warning.startswith(OUT_OF_REACH)]
            gate.decision = decision.model_dump(mode="json")
            await end_gate(session, gate, "failed" if failure else "completed", failure)
            unplayed = [
                await count_never_begun(session, run_id) if run_id else 0 for run_id in reader.run_ids
            ]
            gate.explanation = reader.explanation(None if failure else unplayed).model_dump(mode="json")
        if not failure and gate.parent_id is None:
            VERDICTS.labels(decision.verdict).inc()

    async def _locked(self, session: Session, reader: GateReader) -> GateRow | None:
        """The gate, unless it has ended or been started again since the reader began."""
        gate = await fetch(session, GateRow, self.lane_id, lock=True)
        return gate if gate.status in ACTIVE and gate.epoch == reader.gate.epoch else None


def _run_ids(gate: GateRow) -> list[str]:
    return [*run_ids_of(gate), *judging_run_ids(gate)]
