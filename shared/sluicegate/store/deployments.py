"""Deployments: a name for the agent in service, and how it got there."""

from collections.abc import Sequence

from sqlmodel import col, select

from sluicegate.core.errors import Conflict, NotFound, unknown_name
from sluicegate.core.values import JsonObject
from sluicegate.resources import Deployment, DeploymentChange, Page, Shipping
from sluicegate.store.database import Session, among
from sluicegate.store.events import record_event
from sluicegate.store.lifecycle import fetch
from sluicegate.store.paging import CHUNK, cut_page
from sluicegate.store.parts import refuse_part
from sluicegate.store.tables import ACTIVE, DeploymentChangeRow, GateRow


async def _latest_change(session: Session, name: str) -> DeploymentChangeRow | None:
    query = select(DeploymentChangeRow).where(DeploymentChangeRow.name == name)
    return (await session.exec(query.order_by(col(DeploymentChangeRow.revision).desc()).limit(1))).first()


async def current_change(session: Session, name: str) -> DeploymentChangeRow:
    latest = await _latest_change(session, name)
    if latest is None:
        names = await session.exec(select(DeploymentChangeRow.name).distinct().limit(CHUNK))
        raise NotFound(unknown_name("deployment", name, names))
    return latest


async def read_deployment(session: Session, name: str) -> Deployment:
    await current_change(session, name)
    return (await _with_history(session, [name]))[0]


async def list_deployments(session: Session, *, cursor: str | None, limit: int) -> Page[Deployment]:
    name = col(DeploymentChangeRow.name)
    query = select(name).where(name > (cursor or "")).distinct().order_by(name).limit(limit + 1)
    names, next_cursor = cut_page((await session.exec(query)).all(), limit, str)
    return Page(items=await _with_history(session, names), next_cursor=next_cursor)


async def set_deployment(session: Session, name: str, agent: JsonObject, by: str | None) -> None:
    latest = await _latest_change(session, name)
    if latest is None or latest.agent != agent:
        revision = latest.revision if latest else None
        change = DeploymentChangeRow(name=name, revision=(revision or 0) + 1, kind="set", agent=agent)
        change.rolls_back_to = revision
        await _record(session, change, by)


async def roll_back(session: Session, name: str, by: str | None) -> None:
    """Undo the latest change that hasn't been undone, so that rolling back twice goes back two agents."""
    latest = await current_change(session, name)
    target = await session.get(DeploymentChangeRow, (name, latest.rolls_back_to or 0))
    if target is None:
        raise Conflict(f"deployment {name!r} has no earlier agent to roll back to")
    change = DeploymentChangeRow(name=name, revision=latest.revision + 1, kind="rollback", agent=target.agent)
    change.rolls_back_to = target.rolls_back_to
    await _record(session, change, by)


async def apply_gate(session: Session, gate_id: str, by: str | None) -> str:
    """Move the gate's deployment to its candidate if that was approved. Returns the deployment's name."""
    gate = await fetch(session, GateRow, gate_id)
    refuse_part(gate, "apply")
    if gate.deployment is None:
        raise Conflict(f"gate {gate_id} can't be applied: its baseline isn't a deployment")
    if gate.candidate_agent is None:
        raise Conflict(f"gate {gate_id} can't be applied: its candidate is a list of results, not an agent")
    if "logged" in gate.candidate_agent:
        raise Conflict(f"gate {gate_id} can't be applied: its candidate is a log, not an agent")
    if gate.status in ACTIVE:
        raise Conflict(f"gate {gate_id} has no verdict yet")
    latest = await current_change(session, gate.deployment)
    if latest.gate_id == gate_id:
        return latest.name
    if latest.revision != gate.deployment_revision:
        raise Conflict(
            f"deployment {latest.name!r} has moved since gate {gate_id} began; gate against it again"
        )
    if gate.verdict == "approve":
        change = DeploymentChangeRow(
            name=latest.name, revision=latest.revision + 1, kind="apply", agent=gate.candidate_agent
        )
        change.rolls_back_to, change.gate_id = latest.revision, gate_id
        await _record(session, change, by)
    return latest.name


async def shipping_of(session: Session, gate: GateRow) -> Shipping | None:
    name, agent = gate.deployment, gate.candidate_agent
    if gate.verdict != "approve" or name is None or agent is None or "logged" in agent:
        return None
    latest = await current_change(session, name)
    # Only the revision that it began at can be moved by it, so it made the next or none.
    made = await session.get(DeploymentChangeRow, (name, (gate.deployment_revision or 0) + 1))
    if made is None or made.gate_id != gate.id:
        return Shipping(deployment=name, state="ready" if made is None else "outdated")
    return Shipping(
        deployment=name,
        state="in_service" if made.revision == latest.revision else "replaced",
        revision=made.revision,
        applied_by=made.created_by,
    )


async def decided_against(session: Session, name: str, most: int) -> Sequence[GateRow]:
    """The latest gates that reached a verdict with the deployment as their baseline, oldest first."""
    query = select(GateRow).where(GateRow.deployment == name, GateRow.status == "completed")
    return (await session.exec(query.order_by(col(GateRow.id).desc()).limit(most))).all()[::-1]


async def _record(session: Session, change: DeploymentChangeRow, by: str | None) -> None:
    change.created_by = by
    session.add(change)
    data = change.model_dump(include={"name", "revision", "kind", "agent", "gate_id", "created_by"})
    await record_event(session, "deployment.changed", data)


async def _with_history(session: Session, names: Sequence[str]) -> list[Deployment]:
    query = select(DeploymentChangeRow).where(among(session, DeploymentChangeRow.name, names))
    histories: dict[str, list[DeploymentChange]] = {name: [] for name in names}
    for row in await session.exec(query.order_by(col(DeploymentChangeRow.revision))):
        histories[row.name].append(DeploymentChange.model_validate(row, from_attributes=True))
    return [
        Deployment(name=name, agent=history[-1].agent, history=history) for name, history in histories.items()
    ]
