"""Takes a gate a step further: reads what has finished, and then ends it or queues more."""

from collections.abc import Mapping
from typing import NamedTuple

from sluicegate.gates.playing.asking import GateAsking
from sluicegate.gates.playing.offers import GateOffers
from sluicegate.gates.playing.progress import GateProgress
from sluicegate.gates.playing.reader import GateReader
from sluicegate.gates.reuse.holding_back import HoldBack
from sluicegate.gates.reuse.starting_over import start_over
from sluicegate.gates.showing.gates import run_ids_of
from sluicegate.lanes.scheduler import WINDOW, Progress, Scheduler
from sluicegate.lanes.state import RunState, count_cases, gate_state, run_states
from sluicegate.store.database import Session
from sluicegate.store.tables import ACTIVE
from sluicegate.store.tallies import Tally, read_tallies


class _Epoch(NamedTuple):
    """What is known of a gate since it was last started."""

    reader: GateReader
    offers: GateOffers
    saving: GateProgress
    asking: GateAsking


class GateScheduler(Scheduler):
    _epoch: _Epoch | None = None
    _read_at: object = None
    """How its runs stood when all that had finished was read."""

    async def advance(self, *, requeue_lost: bool) -> Progress:
        async with self._database.read() as session:
            status, epoch, awaits_decoys = await gate_state(session, self.lane_id)
            if status not in ACTIVE:
                return Progress.ENDED
            if awaits_decoys:
                return Progress.HANDED_ON
            if self._epoch is None or self._epoch.reader.gate.epoch != epoch:
                self._epoch, self._read_at, requeue_lost = await self._begin(session), None, True
            reader, offers, saving, asking = self._epoch
            runs = await run_states(
                session,
                [*run_ids_of(reader.gate), *(id_ for scorer in reader.scorers for id_ in scorer.run_ids)],
            )
            tallies = await read_tallies(session, [self.lane_id, *runs])
            first_jobs = {scorer: await scorer.prepare(session) for scorer in reader.scorers}
            # Taken before the pairs are read, so that one that ends meanwhile shows the next time.
            standing = _standing(runs, tallies), [scorer.news for scorer in reader.scorers]
            has_news = standing != self._read_at and all(
                _has_results(tallies[id_]) for id_ in run_ids_of(reader.gate)
            )
            more = has_news and await reader.read_on(session)
            self._read_at = None if more else standing
        if change := reader.reused.change:
            async with self._database.write() as session:
                if gate := await reader.locked_gate(session):
                    await start_over(session, gate, change)
            return Progress.MORE
        if reader.failure or reader.comparison.verdict:
            return await self._conclude(self._epoch, standing)
        await offers.withdraw_needless()
        await saving.save(force=more)
        if more:
            return Progress.MORE
        driven = [run for run in runs.values() if run.is_driven_by(self.lane_id)]
        # Between two rounds a run is through, but not over.
        await self._keep_books([] if reader.plan.replays else driven, tallies)
        depth = await self._look_at_queue(driven, tallies, requeue_lost=requeue_lost)
        if requeue_lost and not depth.ready:
            offers.forget()
        progress, has_judge = Progress.WAITING, any(scorer.run_ids for scorer in reader.scorers)
        # Most small gates were queued whole as they were submitted.
        is_plain = len(driven) == len(runs) and not (reader.plan.replays or has_judge)
        is_queued = is_plain and depth.ready + depth.leased >= sum(tallies[id_].unfinished for id_ in runs)
        if depth.ready <= WINDOW // 2 and not is_queued:
            paired = {id_: runs[id_] for id_ in reader.paired_run_ids}
            progress = await offers.to_sides(paired, WINDOW - depth.ready)
        for scorer, jobs in first_jobs.items():
            await offers.to_scorer(scorer, jobs)
        await asking.ask(standing, has_more=progress is Progress.MORE)
        # A pair that ends may give a scorer work at once.
        if not (has_judge or asking.scorers):
            await self._rest(offers.enough_ready)
        return progress

    async def _conclude(self, epoch: _Epoch, standing: object) -> Progress:
        if epoch.reader.comparison.verdict == "approve" and not await epoch.asking.confirm(standing):
            await self._queue.withdraw(self.lane_id)
            return Progress.WAITING
        return Progress.ENDED if await epoch.saving.end(epoch.reader.failure) else Progress.MORE

    async def _read_concurrency(self) -> int | None:
        """Its limits change only as a new epoch begins."""
        assert self._epoch is not None
        return self._epoch.reader.gate.record.limits.concurrency

    async def _begin(self, session: Session) -> _Epoch:
        reader = await GateReader.open(session, self.lane_id)
        run_ids = run_ids_of(reader.gate)
        run_cases = await count_cases(session, run_ids[0]) if run_ids else 0
        offers = GateOffers(
            reader, self._database, self._queue, run_cases, await HoldBack.open(session, reader)
        )
        return _Epoch(
            reader,
            offers,
            GateProgress(reader, self._database),
            GateAsking(reader, self._database, self._queue),
        )


def _has_results(tally: Tally) -> bool:
    return bool(tally["scored"] or tally["errored"])


def _standing(runs: Mapping[str, RunState], tallies: Mapping[str, Tally]) -> object:
    """Differs whenever an episode of these runs has ended."""
    return {id_: (run.epoch, tallies[id_]["scored"], tallies[id_]["errored"]) for id_, run in runs.items()}
