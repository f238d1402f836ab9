"""Deleting runs and gates, except those that something still rests on."""

from datetime import datetime

from sqlalchemy import delete, exists, func
from sqlmodel import col, select

from sluicegate.core.errors import Conflict, NotFound
from sluicegate.deployments.history import current_change
from sluicegate.deployments.watches import watching_with
from sluicegate.gates.own_runs import fetch_callers_run, own_run_ids
from sluicegate.gates.parts.rows import fetch_parts
from sluicegate.gates.showing.gates import gate_reading
from sluicegate.lanes.lifecycle import fetch, refuse_part
from sluicegate.resources import Pruned
from sluicegate.store.database import Database, Session
from sluicegate.store.images import delete_unused, images_of_suite
from sluicegate.store.tables import (
    ACTIVE,
    CanaryRow,
    DeploymentChangeRow,
    GateRow,
    IdempotencyKeyRow,
    RunRow,
    SuiteRow,
    TallyRow,
)


async def delete_run(session: Session, run_id: str) -> None:
    """Gates that compared it keep their verdicts and scores, and lose the trajectories."""
    await _delete_run(session, await _deletable_run(session, run_id))


async def delete_gate(session: Session, gate_id: str) -> None:
    """Its sides' runs stay."""
    gate = await _deletable_gate(session, gate_id)
    for row in {each.id: each for each in (*await fetch_parts(session, gate), gate)}.values():
        for run_id in own_run_ids(row):
            await _delete_run(session, await fetch(session, RunRow, run_id))
        await _delete(session, row)


async def prune(database: Database, ended_before: datetime, *, dry_run: bool) -> Pruned:
    """Each deletion is a transaction of its own, so that none holds up the workers for long."""
    deleted = {}
    actions = (
        (GateRow, _deletable_gate if dry_run else delete_gate),
        (RunRow, _deletable_run if dry_run else delete_run),
    )
    for table, action in actions:
        async with database.read() as session:
            old = (await session.exec(select(table.id).where(col(table.finished_at) < ended_before))).all()
        deleted[table] = len(old)
        for row_id in old:
            try:
                async with database.write() as session:
                    await action(session, row_id)
            except (Conflict, NotFound):
                deleted[table] -= 1
    return Pruned(runs=deleted[RunRow], gates=deleted[GateRow])


async def _deletable_run(session: Session, run_id: str) -> RunRow:
    # A full lock, so that no gate can take it as a side between the checks and the deletion.
    await session.get(RunRow, run_id, with_for_update=True)
    run = await fetch_callers_run(session, run_id)
    if run.status in ACTIVE:
        raise Conflict(f"run {run_id} hasn't ended; cancel it first")
    is_side = (col(GateRow.baseline_run_id) == run_id) | (col(GateRow.candidate_run_id) == run_id)
    applied = col(DeploymentChangeRow.gate_id) == func.coalesce(GateRow.parent_id, GateRow.id)
    if name := await session.scalar(select(DeploymentChangeRow.name).where(applied, is_side).limit(1)):
        raise Conflict(f"the history of deployment {name!r} rests on run {run_id}")
    if name := await watching_with(session, run_id):
        raise Conflict(f"run {run_id} is the reference that deployment {name!r} is checked against")
    rescorings = select(RunRow.id).where(RunRow.source_run_id == run_id, col(RunRow.status).in_(ACTIVE))
    if reader := await gate_reading(session, run_id) or await session.scalar(rescorings.limit(1)):
        raise Conflict(f"{reader} is still reading run {run_id}")
    return run


async def _deletable_gate(session: Session, gate_id: str) -> GateRow:
    await session.get(GateRow, gate_id, with_for_update=True)
    gate = await fetch(session, GateRow, gate_id)
    refuse_part(gate, "delete")
    if gate.status in ACTIVE:
        raise Conflict(f"gate {gate_id} hasn't ended; cancel it first")
    if name := await session.scalar(
        select(DeploymentChangeRow.name).where(DeploymentChangeRow.gate_id == gate_id)
    ):
        raise Conflict(f"the history of deployment {name!r} rests on gate {gate_id}")
    if await _answers_a_rollout(session, gate):
        raise Conflict(
            f"a rollout may still ask for the verdict of gate {gate_id}, "
            f"so it is kept until deployment {gate.deployment!r} changes"
        )
    return gate


async def _answers_a_rollout(session: Session, gate: GateRow) -> bool:
    """Without it, the controller's next request would start another."""
    canary = await session.get(CanaryRow, gate.id)
    if canary is None or gate.verdict is None or (canary.state == "replaced" and gate.verdict == "approve"):
        return False
    return (await current_change(session, gate.deployment or "")).revision == gate.deployment_revision


async def _delete_run(session: Session, run: RunRow) -> None:
    """With its cases, if they came with a request and no other run has them."""
    await _delete(session, run)
    unused = ~exists().where(col(RunRow.suite_id) == run.suite_id)
    images = await images_of_suite(session, run.suite_id)
    await session.exec(
        delete(SuiteRow).where(col(SuiteRow.id) == run.suite_id, col(SuiteRow.name).is_(None), unused)
    )
    await delete_unused(session, images)


async def _delete(session: Session, row: RunRow | GateRow) -> None:
    await session.delete(row)
    await session.flush()
    await session.exec(delete(TallyRow).where(col(TallyRow.owner_id) == row.id))
    await session.exec(delete(IdempotencyKeyRow).where(col(IdempotencyKeyRow.resource_id) == row.id))
