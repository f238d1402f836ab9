"""An earlier gate's baseline. It stands for the deployment that that one stood for, as it was then."""

from sluicegate.core.errors import NotFound
from sluicegate.gates.parts.rows import fetch_parts
from sluicegate.gates.sides.protocol import GateSide, Place
from sluicegate.lanes.lifecycle import fetch
from sluicegate.specs.requests import GateBaselineSide
from sluicegate.store.database import Session
from sluicegate.store.tables import DeploymentChangeRow, GateRow, RunRow


async def look_up(session: Session, given: GateBaselineSide, place: Place) -> GateSide:
    with place.naming("baseline_of"):
        gate = await fetch(session, GateRow, given.baseline_of)
        part = await _same_part(session, gate, place.part)
        if part.baseline_run_id is None:
            raise NotFound(f"the baseline of gate {gate.id} is a list of results, or its run was deleted")
        run = await fetch(session, RunRow, part.baseline_run_id)
    change = await session.get(DeploymentChangeRow, (gate.deployment or "", gate.deployment_revision or 0))
    return GateSide(
        place.role, run.model, {"run": run.id, "baseline_of": gate.id}, run=run, deployment=change
    )


async def _same_part(session: Session, gate: GateRow, name: str | None) -> GateRow:
    for part in await fetch_parts(session, gate):
        if part is gate or part.record.part_name == name:
            return part
    raise NotFound(f"gate {gate.id} has the parts {', '.join(gate.record.parts)}; give this gate the same")
