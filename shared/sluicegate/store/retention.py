"""Deleting runs and gates, except those that something still rests on."""

from datetime import datetime

from sqlalchemy import delete, exists, func
from sqlmodel import col, select

from sluicegate.core.errors import Conflict, NotFound
from sluicegate.resources import Pruned
from sluicegate.store.database import Database, Session
from sluicegate.store.gates import gate_reading
from sluicegate.store.judging import refuse_judging
from sluicegate.store.lifecycle import fetch, judging_run_ids
from sluicegate.store.parts import parts_of, refuse_part
from sluicegate.store.tables import (
    ACTIVE,
    DeploymentChangeRow,
    GateRow,
    IdempotencyKeyRow,
    RunRow,
    SuiteRow,
    TallyRow,
)


async def delete_run(session: Session, run_id: str) -> None:
    """Gates that compared it keep their verdicts and scores, and lose the trajectories."""
    run = await _deletable_run(session, run_id)
    await _delete(session, run)
    unused = ~exists().where(col(RunRow.suite_id) == run.suite_id)
    await session.exec(
        delete(SuiteRow).where(col(SuiteRow.id) == run.suite_id, col(SuiteRow.name).is_(None), unused)
    )


async def delete_gate(session: Session, gate_id: str) -> None:
    """Its sides' runs stay."""
    gate = await _deletable_gate(session, gate_id)
    for row in (*(await parts_of(session, [gate]))[gate.id].values(), gate):
        for run_id in judging_run_ids(row):
            await _delete(session, await fetch(session, RunRow, run_id))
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
    run = await fetch(session, RunRow, run_id)
    refuse_judging(run)
    if run.status in ACTIVE:
        raise Conflict(f"run {run_id} hasn't ended; cancel it first")
    is_side = (col(GateRow.baseline_run_id) == run_id) | (col(GateRow.candidate_run_id) == run_id)
    applied = col(DeploymentChangeRow.gate_id) == func.coalesce(GateRow.parent_id, GateRow.id)
    if name := await session.scalar(select(DeploymentChangeRow.name).where(applied, is_side).limit(1)):
        raise Conflict(f"the history of deployment {name!r} rests on run {run_id}")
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
    return gate


async def _delete(session: Session, row: RunRow | GateRow) -> None:
    await session.delete(row)
    await session.flush()
    await session.exec(delete(TallyRow).where(col(TallyRow.owner_id) == row.id))
    await session.exec(delete(IdempotencyKeyRow).where(col(IdempotencyKeyRow.resource_id) == row.id))
