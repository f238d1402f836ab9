"""How runs and gates end, and start again. Locks go in one order: gate, runs by id, episodes by id."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeVar

from sqlalchemy import Text, cast, func, update
from sqlmodel import col, select

from sluicegate.agents.places import located
from sluicegate.core.causes import Cause, CauseCode, Failure
from sluicegate.core.errors import Conflict, NotFound
from sluicegate.core.values import JsonObject
from sluicegate.lanes.changed_models import change_of_candidate
from sluicegate.lanes.episode_rows import create_missing_episodes
from sluicegate.lanes.tries import hold, settle_try
from sluicegate.store.clock import NOW, time_in
from sluicegate.store.database import Session
from sluicegate.store.events import record_event
from sluicegate.store.ids import is_gate
from sluicegate.store.plays.app_usage import NEVER_CALLED, never_called
from sluicegate.store.tables import ACTIVE, UNFINISHED, EpisodeRow, GateCaseRow, GateRow, RunRow
from sluicegate.store.tallies import add_to_tally, fold_tally, read_tally

STOPPED_SECONDS = "stopped_seconds"
"""In a tally: the time between each end and the start that followed it."""

Halt = Literal["failed", "cancelled"]
Row = TypeVar("Row", RunRow, GateRow)

APP_NEVER_CALLED = Failure(NEVER_CALLED, Cause(code=CauseCode.APP_NEVER_CALLED))
_GATE_ENDINGS = {
    "completed": (CauseCode.GATE_DECIDED, "reached its verdict"),
    "failed": (CauseCode.GATE_STOPPED, "failed"),
    "cancelled": (CauseCode.GATE_STOPPED, "was cancelled"),
}
MOST_CAUSES = 10


async def fetch(session: Session, table: type[Row], row_id: str, *, lock: bool = False) -> Row:
    locking = {"key_share": True} if lock else None
    row = await session.get(table, row_id, with_for_update=locking, populate_existing=True)
    if row is None:
        raise NotFound(f"there is no {'run' if table is RunRow else 'gate'} {row_id!r}")
    return row


def refuse_part(gate: GateRow, verb: str) -> None:
    if gate.parent_id is not None:
        raise Conflict(f"gate {gate.id} is one part of gate {gate.parent_id}; {verb} that one")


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


async def end_run(session: Session, run: RunRow, status: Halt, failure: Failure | None) -> None:
    """Cancel what a locked, active run has left. With nothing left, its episodes say how it ended."""
    tally, cancelled = await read_tally(session, run.id), 0
    if tally.unfinished:  # Once none is, no writer changes its counts.
        cancelled = await _cancel_the_rest(session, run)
        tally = await read_tally(session, run.id)
    await fold_tally(session, run.id)
    if cancelled:
        _set_status(run, status, failure)
    elif never_called(tally) and not tally["errored"]:
        _set_status(run, "failed", APP_NEVER_CALLED)
    elif tally["scored"] == run.episode_count:
        _set_status(run, "completed")
    elif not tally["errored"]:
        # Only a rescoring ends so. Like a run that its gate stopped, it is there for any gate to go on with.
        run.stopped_by_gate = True
        message = (
            f"stopped early: its source never finished {int(tally['cancelled']):,} of the episodes; "
            "a gate that has this run as a side plays those that it needs"
        )
        _set_status(run, "cancelled", Failure(message, Cause(code=CauseCode.SOURCE_UNFINISHED)))
    else:
        [(commonest, alike), *_] = await _commonest_failures(session, run.id)
        how_many = f"{int(tally['errored']):,} of {run.episode_count:,} episodes errored"
        if alike < tally["errored"]:
            how_many += f", {alike:,} of them with this cause"
        _set_status(run, "failed", commonest.after(how_many))
    run.finished_at, run.summary = await time_in(session), None
    data = {"id": run.id, "status": run.status, "error": run.error, "cause": run.cause, "labels": run.labels}
    if not run.judging:  # Nobody asked for a run that only holds a gate's own work.
        await record_event(session, "run.ended", data, run.record.webhook)


async def _cancel_the_rest(session: Session, run: RunRow) -> int:
    cancelled = await move_episodes(session, run.id, UNFINISHED, status="cancelled")
    if unreached := await create_missing_episodes(session, run, status="cancelled"):
        await add_to_tally(session, run.id, {"pending": -unreached, "cancelled": unreached})
    return cancelled + unreached


async def end_gate(session: Session, gate: GateRow, status: str, failure: Failure | None = None) -> None:
    """End a locked, active gate, and stop the runs that it drives."""
    _set_status(gate, status, failure)
    decision = gate.decided
    gate.verdict = decision.verdict if status == "completed" else None
    gate.finished_at = await time_in(session)
    await stop_driven_runs(session, gate.id, status)
    await fold_tally(session, gate.id)
    if gate.verdict == "approve" and (change := await change_of_candidate(session, gate)):
        hold(gate, change)
    await settle_try(session, gate)
    signals = decision.signals if gate.verdict else []
    data: JsonObject = {
        "id": gate.id,
        "status": status,
        "verdict": gate.verdict,
        "reason": decision.reason if gate.verdict else gate.error,
        "cause": gate.cause,
        "labels": gate.labels,
        "signals": [signal.model_dump(mode="json", exclude={"evidence"}) for signal in signals],
        "rounds_used": decision.rounds_used,
        "may_ship": gate.may_ship,
        "needs_override": gate.record.needs_override,
    }
    if gate.parent_id is None:  # A receiver would take a part's approval for leave to ship.
        await record_event(session, "gate.ended", data, gate.record.webhook)


def _set_status(row: RunRow | GateRow, status: str, failure: Failure | None = None) -> None:
    row.status = status
    row.error, row.cause = (failure.message, failure.cause.stored()) if failure else (None, None)


async def stop_driven_runs(session: Session, gate_id: str, gate_status: str) -> None:
    code, words = _GATE_ENDINGS[gate_status]
    failure = Failure(f"stopped early: gate {gate_id} {words}", Cause.of(code, gate_id=gate_id))
    for run in await _lock_driven_runs(session, gate_id):
        run.stopped_by_gate = True
        await end_run(session, run, "cancelled", failure)


async def halt_run(
    session: Session,
    run_id: str,
    status: Halt,
    failure: Failure,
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
        only, columns = col(EpisodeRow.id) == culprit_id, failure.episode_columns()
        await move_episodes(session, run_id, UNFINISHED, only, status="errored", finished_at=NOW, **columns)
    await end_run(session, run, status, failure)
    if gate is not None and gate.status in ACTIVE and gate.id == run.lane_id:
        if culprit_id is not None:
            role = "judge" if run.judging else "baseline" if run_id == gate.baseline_run_id else "candidate"
            failure = failure_of_role(gate, role, failure)
        await end_gate(session, gate, status, failure)


def failure_of_role(gate: GateRow, role: str, failure: Failure) -> Failure:
    """The failure of a side's run or the judge's, as the gate's own."""
    sides, cause = gate.record.sides, failure.cause
    if cause.path == "agent" and role in sides:
        deployment = sides[role].deployment
        who = f"{role} (the deployment {deployment})" if deployment else role
        return Failure(failure.message, cause.at(role).knowing(deployment=deployment)).after(who)
    without_sides = {name: value for name, value in gate.spec.items() if name not in sides}
    return Failure(failure.message, located(cause, without_sides)).after(role)


def failure_of_run(gate: GateRow, run: RunRow) -> Failure:
    """For a gate that was waiting for a run which something else has stopped."""
    message, cause = Failure.from_stored(run.error, run.cause).after(f"run {run.id} is {run.status}")
    return Failure(message, located(cause, gate.spec))


async def reopen_run(session: Session, run: RunRow, lane_id: str, statuses: Collection[str]) -> None:
    """Make a locked, ended run's episodes in `statuses` pending again. They keep their turns and scores."""
    values = {"status": "pending", "error": None, "cause": None, "crashes": 0, "finished_at": None}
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
    _set_status(run, "queued")
    run.finished_at, run.summary = None, None
    run.lane_id, run.stopped_by_gate, run.epoch = lane_id, False, run.epoch + 1


async def read_again(session: Session, gate: GateRow) -> None:
    """Make a locked gate forget what it has read."""
    gate.epoch, gate.decision, gate.explanation = gate.epoch + 1, None, None
    read = update(GateCaseRow).where(
        col(GateCaseRow.gate_id) == gate.id, col(GateCaseRow.change).is_not(None)
    )
    await session.exec(read.values(change=None, delta=None))


async def reopen_gate(session: Session, gate: GateRow) -> None:
    await count_time_stopped(session, gate)
    _set_status(gate, "queued")
    gate.verdict = gate.awaits_decoys = None
    gate.awaits_people = False if gate.record.review else None
    gate.started_at, gate.finished_at = await time_in(session), None
    await read_again(session, gate)
    for run_id in sorted(
        filter(None, {gate.baseline_run_id, gate.candidate_run_id, *gate.record.pairwise_run_ids})
    ):
        run = await fetch(session, RunRow, run_id, lock=True)
        if run.status not in ACTIVE:
            await reopen_run(session, run, gate.id, ("errored", "cancelled"))


async def error_causes(session: Session, run_id: str) -> dict[str, int]:
    """One message for each of the commonest causes, with how many of the run's episodes it errored."""
    counts = Counter[str]()
    for failure, episodes in await _commonest_failures(session, run_id):
        counts[failure.message] += episodes
    return dict(counts)


async def _commonest_failures(session: Session, run_id: str) -> list[tuple[Failure, int]]:
    cause, message = cast(col(EpisodeRow.cause), Text), func.min(col(EpisodeRow.error))
    query = (
        select(message, func.min(cause), func.count())
        .where(EpisodeRow.run_id == run_id, EpisodeRow.status == "errored")
        .group_by(func.coalesce(cause, col(EpisodeRow.error)))
        .order_by(func.count().desc(), message)
    )
    return [
        (Failure.from_stored(error, json.loads(stored or "{}")), episodes)
        for error, stored, episodes in await session.exec(query.limit(MOST_CAUSES))
    ]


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
