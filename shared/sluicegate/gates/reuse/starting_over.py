"""Starts a gate over without those of its plays whose model is gone."""

from collections.abc import Sequence

from sqlmodel import col, select

from sluicegate.core.causes import Cause, CauseCode, Failure
from sluicegate.core.errors import Conflict
from sluicegate.gates.reuse.reading import ModelChange
from sluicegate.lanes.lifecycle import end_run, fetch, read_again, reopen_gate
from sluicegate.runs.rows import add_run, case_order_of, driven_by
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session
from sluicegate.store.ids import id_at
from sluicegate.store.tables import ACTIVE, EpisodeRow, GateRow, RunRow

_CARRIED_OVER = {
    *("model", "environment", "labels", "warnings"),
    *("suite_id", "episode_count", "score_sources", "judging"),
}


async def start_over(session: Session, gate: GateRow, change: ModelChange) -> None:
    """For a locked gate. Those sides get new runs that reuse nothing, so it can happen to each only once."""
    await _replace_sides(session, gate, change.roles, keeps_fresh=True)
    gate.warnings = [
        *gate.warnings,
        f"The served model changed from {change.before} to {change.now}, so the stored plays of the "
        f"{' and the '.join(change.roles)} were dropped, and the gate started over.",
    ]
    await read_again(session, gate)


async def play_candidate_again(session: Session, gate: GateRow, parts: Sequence[GateRow]) -> None:
    """For a locked, ended gate whose candidate's plays may be another model's."""
    for each in parts:
        part = await fetch(session, GateRow, each.id, lock=True)
        if not (part.baseline_run_id and part.candidate_run_id):
            raise Conflict(f"gate {gate.id} must start over, but its runs were deleted; delete it too")
        await _replace_sides(session, part, ["candidate"], keeps_fresh=False)
        await reopen_gate(session, part)
    old_runs = [*gate.record.replaced_judging, *filter(None, [gate.decoy_run_id])]
    gate.spec = gate.record.replacing(needs_override=None, replaced_judging=old_runs).stored()
    gate.decoy_run_id = None
    told = "The canary may have been replaced in between, so the candidate was played again from the start."
    gate.warnings = [*dict.fromkeys([*gate.warnings, told])]
    if gate.status not in ACTIVE:  # A plain gate has been reopened as its own part.
        await reopen_gate(session, gate)


async def _replace_sides(session: Session, gate: GateRow, roles: Sequence[str], *, keeps_fresh: bool) -> None:
    record = gate.record
    replaced = {getattr(gate, f"{role}_run_id") for role in roles} | set(record.pairwise_run_ids)
    successors = {
        id_: await _replace(session, gate, id_, keeps_fresh=keeps_fresh) for id_ in sorted(replaced)
    }
    for role in roles:
        setattr(gate, f"{role}_run_id", successors[getattr(gate, f"{role}_run_id")])
    if judge := record.pairwise:
        runs = {
            "pairs_run_id": successors[judge.pairs_run_id],
            "controls_run_id": successors.get(judge.controls_run_id),
        }
        record = record.replacing(
            judging=judge.model_copy(update=runs),
            replaced_judging=[*record.replaced_judging, *record.pairwise_run_ids],
        )
    gate.spec = record.stored()


async def _replace(session: Session, gate: GateRow, run_id: str, *, keeps_fresh: bool) -> str:
    """With `keeps_fresh`, the new run keeps what the old one's agent played afresh."""
    old = await fetch(session, RunRow, run_id, lock=True)
    if old.status in ACTIVE and old.lane_id == gate.id:
        old.stopped_by_gate = True
        cause = Cause.of(CauseCode.GATE_STOPPED, gate_id=gate.id)
        await end_run(
            session, old, "cancelled", Failure(f"stopped early: gate {gate.id} started over", cause)
        )
    new = RunRow(
        **old.model_dump(include=_CARRIED_OVER),
        id=id_at("run", await time_in(session)),
        **driven_by(gate),
        spec=old.record.replacing(reuse=None, webhook=None).stored(),
    )
    fresh = select(EpisodeRow.case_id, EpisodeRow.repeat, EpisodeRow.id).where(
        EpisodeRow.run_id == old.id, col(EpisodeRow.source_id).is_(None)
    )
    plays = await session.exec(fresh) if keeps_fresh and not old.judging else ()
    kept = {(case_id, n): id_ for case_id, n, id_ in plays}
    await add_run(session, new, await case_order_of(session, old.id), kept)
    return new.id
