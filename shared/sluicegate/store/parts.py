"""A gate of several parts. Each part is a gate of its own, and is locked after the whole."""

from collections.abc import Collection

from sqlmodel import col, select

from sluicegate.core.errors import Conflict
from sluicegate.core.gate.parts import PartState, combine
from sluicegate.store.database import Session, among
from sluicegate.store.lifecycle import end_gate, fetch
from sluicegate.store.tables import ACTIVE, GateRow

_NEEDLESS = "stopped early: another part blocked"


async def parts_of(session: Session, gates: Collection[GateRow]) -> dict[str, dict[str, GateRow]]:
    """Each gate's parts by name, in the request's order."""
    parts: dict[str, dict[str, GateRow]] = {gate.id: {} for gate in gates}
    if whole_ids := [gate.id for gate in gates if "parts" in gate.spec]:
        query = select(GateRow).where(among(session, GateRow.parent_id, whole_ids)).order_by(col(GateRow.id))
        for part in await session.exec(query.execution_options(populate_existing=True)):
            parts[part.parent_id or ""][part.spec["part_of"]["name"]] = part
    return parts


async def was_cancelled(session: Session, gate_id: str) -> bool:
    """On request, that is, and not because another part blocked. One that was deleted counts too."""
    gate = await session.get(GateRow, gate_id)
    return gate is None or (gate.status == "cancelled" and gate.error != _NEEDLESS)


def state_of(part: GateRow) -> PartState:
    if part.verdict and part.decision:
        return PartState(part.verdict, part.decision["reason"], part.decision["advice"])
    return PartState(part.status, part.error, None)


def refuse_part(gate: GateRow, verb: str) -> None:
    if gate.parent_id is not None:
        raise Conflict(f"gate {gate.id} is one part of gate {gate.parent_id}; {verb} that one")


async def settle_parts(session: Session, gate_id: str) -> str | None:
    """End the gate if its parts have decided it. Returns its verdict if they just have."""
    gate = await fetch(session, GateRow, gate_id, lock=True)
    if gate.status not in ACTIVE:
        return None
    states = {name: state_of(part) for name, part in (await parts_of(session, [gate]))[gate_id].items()}
    whole = combine(states, early_stop=gate.policy["early_stop"])
    if whole is None:
        return None
    gate.decision = whole._asdict() | {"candidate_is_better": None, "signals": []}
    await end_whole(session, gate, whole.status, None if whole.verdict else whole.reason)
    return whole.verdict


async def end_whole(session: Session, gate: GateRow, status: str, cause: str | None) -> None:
    """End a locked, active gate, with any parts that are still going."""
    why = _NEEDLESS if status == "completed" else cause
    for part in (await parts_of(session, [gate]))[gate.id].values():
        if (await fetch(session, GateRow, part.id, lock=True)).status in ACTIVE:
            await end_gate(session, part, "cancelled", why)
    await end_gate(session, gate, status, cause)
