"""A gate's parts. A plain gate is its own one part. Named parts are gates, and are locked after the whole."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlmodel import col, select

from sluicegate.core.causes import Cause, CauseCode, Failure
from sluicegate.deployments.history import apply_if_asked
from sluicegate.gates.decoys.rows import await_decoys
from sluicegate.gates.parts.verdict import PartState, combine
from sluicegate.lanes.lifecycle import end_gate, fetch
from sluicegate.specs.decisions import DecisionRecord
from sluicegate.store.database import Session, among
from sluicegate.store.tables import ACTIVE, GateRow

_NEEDLESS = Failure("stopped early: another part blocked", Cause(code=CauseCode.OTHER_PART_BLOCKED))


async def parts_by_gate(session: Session, gates: Collection[GateRow]) -> dict[str, list[GateRow]]:
    """What plays each gate's cases, in the request's order."""
    named: dict[str | None, list[GateRow]] = defaultdict(list)
    if whole_ids := [gate.id for gate in gates if gate.record.parts]:
        query = select(GateRow).where(among(session, GateRow.parent_id, whole_ids)).order_by(col(GateRow.id))
        for part in await session.exec(query.execution_options(populate_existing=True)):
            named[part.parent_id].append(part)
    return {gate.id: named.get(gate.id, [gate]) for gate in gates}


async def fetch_parts(session: Session, gate: GateRow) -> list[GateRow]:
    return (await parts_by_gate(session, [gate]))[gate.id]


def named_parts(gate: GateRow, parts: Iterable[GateRow]) -> dict[str, GateRow]:
    """Those of its parts that are gates of their own, by name."""
    return {name: part for part in parts if part is not gate and (name := part.record.part_name)}


async def was_cancelled(session: Session, gate_id: str) -> bool:
    """On request, that is, and not because another part blocked. One that was deleted counts too."""
    gate = await session.get(GateRow, gate_id)
    if gate is None:
        return True
    return gate.status == "cancelled" and _cause_of(gate).code is not CauseCode.OTHER_PART_BLOCKED


def _cause_of(gate: GateRow) -> Cause:
    return Cause.model_validate(gate.cause or {})


def state_of(part: GateRow) -> PartState:
    if part.verdict:
        return PartState(part.verdict, part.decided.reason, part.decided.advice, part.decided.remedies)
    return PartState(part.status, part.error, cause=_cause_of(part))


async def settle_parts(session: Session, gate_id: str) -> str | None:
    """End the gate if its parts have decided it. Returns its verdict if they just have."""
    gate = await fetch(session, GateRow, gate_id, lock=True)
    if gate.status not in ACTIVE or gate.awaits_decoys:
        return None
    parts = named_parts(gate, await fetch_parts(session, gate))
    states = {name: state_of(part) for name, part in parts.items()}
    whole = combine(states, early_stop=gate.record.policy.early_stop)
    if whole is None:
        return None
    gate.decision = DecisionRecord(
        verdict=whole.verdict, reason=whole.reason, advice=whole.advice, remedies=[*whole.remedies]
    ).model_dump(mode="json")
    if whole.verdict == "approve" and await await_decoys(session, gate, [*parts.values()]):
        return None
    await end_whole(
        session, gate, whole.status, None if whole.verdict else Failure(whole.reason, whole.cause)
    )
    await apply_if_asked(session, gate)
    return whole.verdict


async def end_whole(session: Session, gate: GateRow, status: str, failure: Failure | None) -> None:
    """End a locked, active gate, with any parts that are still going."""
    why = _NEEDLESS if status == "completed" else failure
    for part in named_parts(gate, await fetch_parts(session, gate)).values():
        if (await fetch(session, GateRow, part.id, lock=True)).status in ACTIVE:
            await end_gate(session, part, "cancelled", why)
    await end_gate(session, gate, status, failure)
