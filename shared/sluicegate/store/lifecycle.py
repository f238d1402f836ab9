"""How runs and gates end, and start again. Locks go in one order: gate, runs by id, episodes by id."""

from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeVar

from sqlalchemy import func, update
from sqlmodel import col, select

from sluicegate.core.errors import NotFound
from sluicegate.core.values import JsonObject
from sluicegate.store.app_usage import NEVER_CALLED, never_called
from sluicegate.store.clock import NOW, time_in
from sluicegate.store.database import Session
from sluicegate.store.events import record_event
from sluicegate.store.ids import is_gate
from sluicegate.store.tables import ACTIVE, UNFINISHED, EpisodeRow, GateCaseRow, GateRow, RunRow
from sluicegate.store.tallies import add_to_tally, fold_tally, read_tally

STOPPED_SECONDS = "stopped_seconds"
"""In a tally: the time between each end and the start that followed it."""

Halt = Literal["failed", "cancelled"]
Row = TypeVar("Row", RunRow, GateRow)


async def fetch(session: Session, table: type[Row], row_id: str, *, lock: bool = False) -> Row:
    locking = {"key_share": True} if lock else None
    row = await session.get(table, row_id, with_for_update=locking, populate_existing=True)
    if row is None:
        raise NotFound(f"there is no {'run' if table is RunRow else 'gate'} {row_id!r}")
    return row


def judging_run_ids(gate: GateRow) -> list[str]:
    """The runs that hold its pairwise judge's calls, if it has one."""
    return [run_id for kind in ("pairs", "controls") if (run_id := gate.spec.get("judging", {}).get(kind))]


async def active_lanes(session: Session) -> set[str]:
    gates = await session.exec(select(GateRow.id).where(col(GateRow.status).in_(ACTIVE)))
    runs = await session.exec(select(RunRow.lane_id).where(col(RunRow.status).in_(ACTIVE)))
    return {*gates, *runs}


async def mark_running(session: Session, lane_id: str) -> None:
    for table, key in ((GateRow, GateRow.id), (RunRow, RunRow.lane_id)):
        waiting = update(table).where(col(key) == lane_id, col(table.status) == "queued")
        await session.exec(waiting.values(status="running"))


async def settle_run(session: Session, run_id: str) -> None:
    """End a run if every episode has ended."""
    run = await fetch(session, RunRow, run_id, lock=True)
    if run.status in ACTIVE and not (await read_tally(session, run_id)).unfinished:
        await end_run(session, run, "failed", None)


async def end_run(session: Session, run: RunRow, status: Halt, cause: str | None) -> None:
    """Cancel what a locked, active run has left. With nothing left, its episodes say how it ended."""
    cancelled = await move_episodes(session, run.id, UNFINISHED, status="cancelled")
    await fold_tally(session, run.id)
    tally = await read_tally(session, run.id)
    if cancelled:
        run.status, run.error = status, cause
    elif never_called(tally) and not tally["errored"]:
        run.status, run.error = "failed", NEVER_CALLED
    elif tally["scored"] == run.episode_count:
        run.status, run.error = "completed", None
    elif not tally["errored"]:
        # Only a rescoring ends so. Like a run that its gate stopped, it is there for any gate to go on with.
        run.status, run.stopped_by_gate = "cancelled", True
        run.error = (
            f"stopped early: its source never finished {int(tally['cancelled']):,} of the episodes; "
            "a gate that has this run as a side plays those that it needs"
        )
    else:
        commonest = next(iter(await error_causes(session, run.id)), cause)
        run.status = "failed"
        run.error = f"{int(tally['errored'])} of {run.episode_count} episodes errored: {commonest}"
    run.finished_at, run.summary = await time_in(session), None
    data = {"id": run.id, "status": run.status, "error": run.error, "labels": run.labels}
    await record_event(session, "run.ended", data, run.spec.get("webhook"))


async def end_gate(session: Session, gate: GateRow, status: str, cause: str | None = None) -> None:
    """End a locked, active gate, and stop the runs that it drives."""
    gate.status, gate.error, gate.finished_at = status, cause, await time_in(session)
    gate.verdict = (gate.decision or {})["verdict"] if status == "completed" else None
    why = {"completed": "reached its verdict", "failed": "failed", "cancelled": "was cancelled"}[status]
    for run in await _lock_driven_runs(session, gate.id):
        run.stopped_by_gate = True
        await end_run(session, run, "cancelled", f"stopped early: gate {gate.id} {why}")
    await fold_tally(session, gate.id)
    reason = (gate.decision or {})["reason"] if gate.verdict else cause
    data: JsonObject = {
        "id": gate.id,
        "status": status,
        "verdict": gate.verdict,
        "reason": reason,
        "labels": gate.labels,
    }
    signals = (gate.decision or {}).get("signals", []) if gate.verdict else []
    data["signals"] = [{name: each[name] for name in each if name != "evidence"} for each in signals]
    data["rounds_used"] = (gate.decision or {}).get("rounds_used")
    if gate.parent_id is None:  # A receiver would take a part's approval for leave to ship.
        await record_event(session, "gate.ended", data, gate.spec.get("webhook"))


async def halt_run(
    session: Session,
    run_id: str,
    status: Halt,
    cause: str,
    *,
    epoch: int | None = None,
    culprit_id: str | None = None,
) -> None:
    """Stop a run, and the gate that drives it. With `epoch`, only if it hasn't been started again since."""
    lane_id = (await fetch(session, RunRow, run_id)).lane_id
    gate = (
        await session.get(GateRow, lane_id, with_for_update={"key_share": True}) if is_gate(lane_id) else None
    )
    driven = await _lock_driven_runs(session, lane_id)
    run = await fetch(session, RunRow, run_id, lock=True)
    if run.status not in ACTIVE or epoch not in (None, run.epoch):
        return
    # What follows moves them out of order, which would deadlock with a writer that holds some.
    for each in driven:
        await _lock_episodes(session, EpisodeRow.run_id == each.id, col(EpisodeRow.status).in_(UNFINISHED))
    if culprit_id is not None:
        only = col(EpisodeRow.id) == culprit_id
        await move_episodes(session, run_id, UNFINISHED, only, status="errored", error=cause, finished_at=NOW)
    await end_run(session, run, status, cause)
    if gate is not None and gate.status in ACTIVE and gate.id == run.lane_id:
        side = "judge" if run.judging else "baseline" if run_id == gate.baseline_run_id else "candidate"
        await end_gate(session, gate, status, f"{side}: {cause}" if culprit_id else cause)


async def reopen_run(session: Session, run: RunRow, lane_id: str, statuses: Collection[str]) -> None:
    """Make a locked, ended run's episodes in `statuses` pending again. They keep their turns and scores."""
    values = {"status": "pending", "error": None, "crashes": 0, "finished_at": None}
    if await move_episodes(session, run.id, statuses, **values):
        await count_time_stopped(session, run)
        restart_run(run, lane_id)


async def count_time_stopped(session: Session, row: RunRow | GateRow) -> None:
    """For one that is about to start again."""
    if row.finished_at is not None:
        seconds = (await time_in(session) - row.finished_at).total_seconds()
        await add_to_tally(session, row.id, {STOPPED_SECONDS: seconds})


def restart_run(run: RunRow, lane_id: str) -> None:
    """For a locked, ended run that has pending episodes again."""
    run.status, run.error, run.finished_at, run.summary = "queued", None, None, None
    run.lane_id, run.stopped_by_gate, run.epoch = lane_id, False, run.epoch + 1


async def reopen_gate(session: Session, gate: GateRow) -> None:
    await count_time_stopped(session, gate)
    gate.status, gate.error, gate.verdict, gate.decision, gate.explanation = "queued", None, None, None, None
    gate.epoch, gate.started_at, gate.finished_at = gate.epoch + 1, await time_in(session), None
    read = update(GateCaseRow).where(
        col(GateCaseRow.gate_id) == gate.id, col(GateCaseRow.change).is_not(None)
    )
    await session.exec(read.values(change=None, delta=None))
    for run_id in sorted(filter(None, {gate.baseline_run_id, gate.candidate_run_id, *judging_run_ids(gate)})):
        run = await fetch(session, RunRow, run_id, lock=True)
        if run.status not in ACTIVE:
            await reopen_run(session, run, gate.id, ("errored", "cancelled"))


async def error_causes(session: Session, run_id: str) -> dict[str, int]:
    """The commonest errors of a run's episodes, commonest first."""
    query = (
        select(EpisodeRow.error, func.count())
        .where(EpisodeRow.run_id == run_id, EpisodeRow.status == "errored")
        .group_by(col(EpisodeRow.error))
        .order_by(func.count().desc(), col(EpisodeRow.error))
    )
    return {error or "unknown": count for error, count in await session.exec(query.limit(10))}


async def _lock_driven_runs(session: Session, lane_id: str) -> Sequence[RunRow]:
    driven = select(RunRow).where(RunRow.lane_id == lane_id, col(RunRow.status).in_(ACTIVE))
    locking = driven.order_by(col(RunRow.id)).with_for_update(key_share=True)
    return (await session.exec(locking.execution_options(populate_existing=True))).all()


async def _lock_episodes(session: Session, *chosen: Any) -> None:
    locked = select(EpisodeRow.id).where(*chosen).order_by(col(EpisodeRow.id)).with_for_update(key_share=True)
    await session.exec(select(func.count()).select_from(locked.subquery()))


async def move_episodes(
    session: Session, run_id: str, statuses: Collection[str], *conditions: Any, **values: Any
) -> int:
    """Give a new status to the episodes in `statuses`, and keep the tally true."""
    chosen: tuple[Any, ...] = (EpisodeRow.run_id == run_id, col(EpisodeRow.status).in_(statuses), *conditions)
    # Once all are locked, no writer can move one from a status that is still to come to one already done.
    await _lock_episodes(session, *chosen)
    moved = {}
    for status in statuses:
        change = update(EpisodeRow).where(*chosen, col(EpisodeRow.status) == status).values(**values)
        moved[status] = -(await session.exec(change.execution_options(synchronize_session=False))).rowcount
    total = -sum(moved.values())
    if total:
        await add_to_tally(session, run_id, {**moved, values["status"]: total})
    return total
