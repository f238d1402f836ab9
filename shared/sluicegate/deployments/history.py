"""Deployments: a name for the agent in service, and how it got there."""

from collections.abc import Sequence
from contextlib import suppress

from sqlmodel import col, select

from sluicegate.agents.traits import traits_of
from sluicegate.core.errors import Conflict, NotFound, unknown_name
from sluicegate.core.values import JsonObject
from sluicegate.deployments.arrivals import arrivals
from sluicegate.deployments.own_gate import carry
from sluicegate.deployments.watches import drift_by_name, follow_change
from sluicegate.lanes.lifecycle import fetch, refuse_part
from sluicegate.resources import Deployment, DeploymentChange, Page, Shipping
from sluicegate.store.database import Session, among
from sluicegate.store.events import record_event
from sluicegate.store.paging import CHUNK, cut_page
from sluicegate.store.tables import ACTIVE, DeploymentChangeRow, DeploymentGateRow, GateRow

_SETTINGS = ("agent", "gate_digest", "watch")


async def latest_change(session: Session, name: str) -> DeploymentChangeRow | None:
    query = select(DeploymentChangeRow).where(DeploymentChangeRow.name == name)
    return (await session.exec(query.order_by(col(DeploymentChangeRow.revision).desc()).limit(1))).first()


async def current_change(session: Session, name: str) -> DeploymentChangeRow:
    latest = await latest_change(session, name)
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


async def set_deployment(session: Session, name: str, changes: JsonObject, by: str | None) -> None:
    """`changes` has any of `agent`, `gate` and `watch`. A new deployment's has the first."""
    await _lock(session, name)
    latest = await latest_change(session, name)
    if latest is None:
        change = DeploymentChangeRow(name=name, revision=1, kind="set", agent=changes["agent"])
    else:
        change = _following(latest, "set", changes.get("agent", latest.agent))
        if change.agent == latest.agent:  # A rollback goes back an agent, not a setting.
            change.rolls_back_to = latest.rolls_back_to
    change.watch = changes.get("watch", change.watch)
    if "gate" in changes:
        await carry(session, change, changes["gate"])
    if latest is None or any(getattr(change, each) != getattr(latest, each) for each in _SETTINGS):
        await _record(session, change, latest, by)


async def roll_back(session: Session, name: str, by: str | None) -> None:
    """Undo the latest move that hasn't been undone, so that rolling back twice goes back two agents."""
    await _lock(session, name)
    latest = await current_change(session, name)
    target = await session.get(DeploymentChangeRow, (name, latest.rolls_back_to or 0))
    if target is None:
        raise Conflict(f"deployment {name!r} has no earlier agent to roll back to")
    change = _following(latest, "rollback", target.agent)
    change.rolls_back_to = target.rolls_back_to
    await _record(session, change, latest, by)


async def apply_if_asked(session: Session, gate: GateRow) -> None:
    """For a gate that is ending. In the same transaction, so it happens once, and before anyone looks."""
    if gate.verdict != "approve" or gate.deployment is None:
        return
    own = await session.get(DeploymentGateRow, gate.id)
    if own is not None and own.purpose == "apply":
        with suppress(Conflict):  # The deployment has changed, and the gate's `shipping` says so.
            await apply_gate(session, gate.id, gate.created_by)


async def apply_gate(session: Session, gate_id: str, by: str | None) -> str:
    """Move the gate's deployment to its candidate if that was approved. Returns the deployment's name."""
    gate = await fetch(session, GateRow, gate_id)
    refuse_part(gate, "apply")
    if gate.deployment is None:
        raise Conflict(f"gate {gate_id} can't be applied: its baseline isn't a deployment")
    if gate.candidate_agent is None:
        raise Conflict(f"gate {gate_id} can't be applied: its candidate is a list of results, not an agent")
    if not traits_of(gate.candidate_agent).can_ship:
        raise Conflict(f"gate {gate_id} can't be applied: its candidate is a log, not an agent")
    if gate.status in ACTIVE:
        raise Conflict(f"gate {gate_id} has no verdict yet")
    await _lock(session, gate.deployment)
    latest = await current_change(session, gate.deployment)
    if latest.gate_id == gate_id:
        return latest.name
    if latest.revision != gate.deployment_revision:
        raise Conflict(
            f"deployment {latest.name!r} has moved since gate {gate_id} began; gate against it again"
        )
    if gate.may_ship:
        change = _following(latest, "apply", gate.candidate_agent)
        change.gate_id, change.override = gate_id, gate.override
        await _record(session, change, latest, by)
    return latest.name


async def shipping_of(session: Session, gate: GateRow) -> Shipping | None:
    name = gate.deployment
    if (
        not (gate.verdict == "approve" or gate.may_ship)
        or name is None
        or not traits_of(gate.candidate_agent).can_ship
    ):
        return None
    latest = await current_change(session, name)
    # Only the revision that it began at can be moved by it, so it made the next or none.
    made = await session.get(DeploymentChangeRow, (name, (gate.deployment_revision or 0) + 1))
    if made is None or made.gate_id != gate.id:
        return Shipping(deployment=name, state="outdated" if made else "ready") if gate.may_ship else None
    return Shipping(
        deployment=name,
        state="in_service" if await _is_in_service(session, made, latest) else "replaced",
        revision=made.revision,
        applied_by=made.created_by,
    )


async def _is_in_service(session: Session, made: DeploymentChangeRow, latest: DeploymentChangeRow) -> bool:
    if made.agent != latest.agent or made.revision == latest.revision:
        return made.agent == latest.agent
    [deployment] = await _with_history(session, [made.name])
    return arrivals(deployment.history)[latest.revision] == made.revision


async def decided_against(session: Session, name: str, most: int) -> Sequence[GateRow]:
    """The latest gates that reached a verdict with the deployment as their baseline, oldest first."""
    query = select(GateRow).where(GateRow.deployment == name, GateRow.status == "completed")
    return (await session.exec(query.order_by(col(GateRow.id).desc()).limit(most))).all()[::-1]


async def _lock(session: Session, name: str) -> None:
    """Changes take turns, so that a race can't undo the ending of a gate that applies itself."""
    await session.get(DeploymentChangeRow, (name, 1), with_for_update=True)


def _following(latest: DeploymentChangeRow, kind: str, agent: JsonObject) -> DeploymentChangeRow:
    kept = latest.model_dump(include={"name", "gate", "gate_digest", "watch"})
    return DeploymentChangeRow(
        **kept, revision=latest.revision + 1, kind=kind, agent=agent, rolls_back_to=latest.revision
    )


async def _record(
    session: Session, change: DeploymentChangeRow, before: DeploymentChangeRow | None, by: str | None
) -> None:
    change.created_by = by
    session.add(change)
    await follow_change(session, change, before)
    data = change.model_dump(
        include={"name", "revision", "kind", "agent", "gate_id", "override", "created_by"}
    )
    await record_event(session, "deployment.changed", data)


async def _with_history(session: Session, names: Sequence[str]) -> list[Deployment]:
    query = select(DeploymentChangeRow).where(among(session, DeploymentChangeRow.name, names))
    histories: dict[str, list[DeploymentChange]] = {name: [] for name in names}
    for row in await session.exec(query.order_by(col(DeploymentChangeRow.revision))):
        histories[row.name].append(DeploymentChange.model_validate(row, from_attributes=True))
    drift = await drift_by_name(session, names)
    return [
        Deployment(
            name=name,
            agent=history[-1].agent,
            gate=history[-1].gate,
            watch=history[-1].watch,
            drift=drift.get(name),
            history=history,
        )
        for name, history in histories.items()
    ]
