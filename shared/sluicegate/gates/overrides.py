"""Leave to ship against a verdict, on the record. The verdict itself never changes."""

from sluicegate.core.errors import Conflict
from sluicegate.lanes.lifecycle import fetch, refuse_part
from sluicegate.resources.reviews import Override
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session
from sluicegate.store.events import record_event
from sluicegate.store.tables import GateRow


async def override_gate(session: Session, gate_id: str, reason: str, by: str | None) -> None:
    """The same caller may repeat the same reason, which changes nothing."""
    gate = await fetch(session, GateRow, gate_id, lock=True)
    refuse_part(gate, "override")
    if gate.override is not None:
        earlier = Override.model_validate(gate.override)
        if (earlier.by, earlier.reason) != (by, reason):
            raise Conflict(f"gate {gate_id} has an override already, which stays as it is")
        return
    if gate.verdict is None:
        raise Conflict(f"gate {gate_id} is {gate.status} and has no verdict to override")
    if gate.may_ship:
        raise Conflict(f"gate {gate_id} approved, and needs no override")
    gate.override = Override(by=by, at=await time_in(session), reason=reason).model_dump(mode="json")
    data = {"id": gate.id, "verdict": gate.verdict, "labels": gate.labels, "override": gate.override}
    await record_event(session, "gate.overridden", data | {"may_ship": True}, gate.record.webhook)
