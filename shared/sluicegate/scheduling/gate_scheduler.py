"""Takes a gate a step further: reads what has finished, and then ends it or queues more."""

from collections.abc import Mapping
from typing import NamedTuple

from sluicegate.scheduling.gate_offers import GateOffers
from sluicegate.scheduling.gate_reader import GateReader
from sluicegate.scheduling.gate_record import GateRecord
from sluicegate.scheduling.scheduler import WINDOW, Progress, Scheduler
from sluicegate.store.database import Session
from sluicegate.store.gates import run_ids_of
from sluicegate.store.lanes import RunState, gate_state, planned_tags, run_states
from sluicegate.store.lifecycle import fetch, judging_run_ids
from sluicegate.store.tables import ACTIVE, GateRow, RunRow
from sluicegate.store.tallies import Tally, read_tallies


class _Epoch(NamedTuple):
    """What is known of a gate since it was last started."""

    reader: GateReader
    offers: GateOffers
    record: GateRecord


class GateScheduler(Scheduler):
    _epoch: _Epoch | None = None
    _read_at: object = None
    """How its runs stood when all that had finished was read."""

    async def advance(self, *, requeue_lost: bool) -> Progress:
        async with self._database.read() as session:
            status, epoch = await gate_state(session, self.lane_id)
            if status not in ACTIVE:
                return Progress.ENDED
            if self._epoch is None or self._epoch.reader.gate.epoch != epoch:
                self._epoch, self._read_at, requeue_lost = await self._begin(session), None, True
            reader, offers, record = self._epoch
            runs = await run_states(session, _run_ids(reader.gate))
            tallies = await read_tallies(session, [self.lane_id, *runs])
            judging = reader.judging
            controls = await judging.check_controls(session) if judging else []
            # Taken before the pairs are read, so that one that ends meanwhile shows the next time.
            standing = _standing(runs, tallies)
            more = standing != self._read_at and await reader.read_on(session)
            self._read_at = None if more else standing
        failure = reader.failure or (judging.failure if judging else None)
        if failure or reader.comparison.finished:
            await record.end(failure)
            return Progress.MORE
        await record.save(force=more)
        if more:
            return Progress.MORE
        driven = [run for run in runs.values() if run.is_driven_by(self.lane_id)]
        # Between two rounds a run is through, but not over.
        await self._keep_books([] if reader.plan.replays else driven, tallies)
        depth = await self._look_at_queue(driven, tallies, requeue_lost=requeue_lost)
        if requeue_lost and not depth.ready:
            offers.forget()
        progress = Progress.WAITING
        if depth.ready <= WINDOW // 2:
            paired = {
                id_: run for id_, run in runs.items() if not (judging and id_ == judging.controls_run_id)
            }
            progress = await offers.to_sides(paired, WINDOW - depth.ready)
        if judging:
            await offers.to_judge(judging, controls)
        else:
            await self._rest(offers.enough_ready)
        return progress

    async def _begin(self, session: Session) -> _Epoch:
        gate = await fetch(session, GateRow, self.lane_id)
        specs = {id_: (await fetch(session, RunRow, id_)).spec for id_ in _run_ids(gate)}
        reader = GateReader(gate, await planned_tags(session, gate.id), specs)
        return _Epoch(
            reader, GateOffers(reader, self._database, self._queue), GateRecord(reader, self._database)
        )


def _standing(runs: Mapping[str, RunState], tallies: Mapping[str, Tally]) -> object:
    """Differs whenever an episode of these runs has ended."""
    return {id_: (run.epoch, tallies[id_]["scored"], tallies[id_]["errored"]) for id_, run in runs.items()}


def _run_ids(gate: GateRow) -> list[str]:
    return [*run_ids_of(gate), *judging_run_ids(gate)]
