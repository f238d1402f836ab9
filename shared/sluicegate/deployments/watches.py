"""A watched deployment's state. It starts anew whenever the agent or the gate changes."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Text, cast, delete
from sqlmodel import col, select

from sluicegate.resources.watches import Drift
from sluicegate.specs.deployments import WatchSpec
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session, among
from sluicegate.store.tables import DeploymentChangeRow, DeploymentGateRow, GateRow, RunRow, WatchRow

_GRACE = timedelta(minutes=10)


async def follow_change(
    session: Session, change: DeploymentChangeRow, before: DeploymentChangeRow | None
) -> None:
    """Another period keeps the reference: playing it again would hide the drift so far."""
    is_same = before is not None and (before.agent, before.gate_digest) == (change.agent, change.gate_digest)
    has_moved = change.kind != "set"  # Even to another model of the same name.
    if change.watch is None or has_moved or not is_same:
        await session.exec(delete(WatchRow).where(col(WatchRow.name) == change.name))
    if change.watch is None:
        return
    now, spec = await time_in(session), WatchSpec.model_validate(change.watch)
    if watch := await locked_watch(session, change.name):
        watch.every, watch.due_at = spec.every, min(watch.due_at, now + spec.period)
    else:
        session.add(WatchRow(name=change.name, revision=change.revision, every=spec.every, due_at=now))


async def locked_watch(session: Session, name: str) -> WatchRow | None:
    return await session.get(WatchRow, name, with_for_update=True, populate_existing=True)


def period_of(watch: WatchRow) -> timedelta:
    return WatchSpec(every=watch.every).period


async def watching_with(session: Session, run_id: str) -> str | None:
    """The deployment that has this run as a reference."""
    holds = cast(col(WatchRow.reference_runs), Text).contains(f'"{run_id}"', autoescape=True)
    return (await session.exec(select(WatchRow.name).where(holds).limit(1))).first()


async def latest_checks(session: Session, name: str, most: int) -> Sequence[tuple[GateRow, str | None]]:
    """Each with its outcome, oldest first."""
    outcome = col(DeploymentGateRow.outcome)
    query = select(GateRow, outcome).where(
        DeploymentGateRow.gate_id == GateRow.id, DeploymentGateRow.deployment == name, outcome.is_not(None)
    )
    return (await session.exec(query.order_by(col(GateRow.id).desc()).limit(most))).all()[::-1]


async def drift_by_name(session: Session, names: Sequence[str] | None = None) -> dict[str, Drift]:
    """Of those that are watched."""
    query = (
        select(WatchRow) if names is None else select(WatchRow).where(among(session, WatchRow.name, names))
    )
    watches = (await session.exec(query)).all()
    now = await time_in(session)
    return {watch.name: await _drift(session, watch, now) for watch in watches}


async def _drift(session: Session, watch: WatchRow, now: datetime) -> Drift:
    status, reason = watch.status, watch.reason
    run_ids = [*(watch.reference_runs or {}).values()]
    if status == "pending":
        stopped = among(session, RunRow.id, run_ids), col(RunRow.status).in_(("failed", "cancelled"))
        if run := (await session.exec(select(RunRow).where(*stopped))).first():
            status, reason = "failed", f"The reference, run {run.id}, is incomplete: {run.error}"
    silent_for = now - (watch.checked_at or watch.created_at)
    if status in ("pending", "healthy") and silent_for > 2 * period_of(watch) + _GRACE:
        status, reason = "overdue", "No check has ended in two periods. Are the API and a worker running?"
    return Drift(
        status=status,
        reason=reason,
        causes=watch.causes,
        gate_id=watch.checked_gate_id,
        checked_at=watch.checked_at,
        next_check_at=watch.due_at,
        reference_run_ids=run_ids,
    )
