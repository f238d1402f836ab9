from contextlib import suppress

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict
from sluicegate.gates.showing.classes import read_gate_classes
from sluicegate.gates.showing.tags import break_down
from sluicegate.lanes.lifecycle import fetch
from sluicegate.resources import Gate, Run
from sluicegate.resources.classes import GateClasses, RunClasses
from sluicegate.runs.classes import read_classes
from sluicegate.store.tables import RunRow
from sluicegate.wording.breakdowns import Table, regressions
from sluicegate_api.dependencies import GateId, ReadyBackend, RunId, api_router

router = api_router("classes")


@router.get("/runs/{run_id}/classes")
async def get_run_classes(run_id: RunId, backend: ReadyBackend) -> RunClasses:
    """Under the match `class`: each class's recall, precision and F1, and what was confused with what."""
    async with backend.database.read() as session:
        return await read_classes(session, await fetch(session, RunRow, run_id))


@router.get("/gates/{gate_id}/classes")
async def get_gate_classes(gate_id: GateId, backend: ReadyBackend) -> GateClasses:
    """Under the match `class`: both sides' figures on the cases read, and how each class changed."""
    async with backend.database.read() as session:
        return await read_gate_classes(session, gate_id)


async def classes_of_run(run: Run, backend: Backend) -> RunClasses | None:
    """`None` until it has ended, since a live page is asked for every two seconds."""
    with suppress(Conflict):
        return await get_run_classes(run.id, backend) if run.ended else None
    return None


async def classes_of_gate(gate: Gate, backend: Backend) -> GateClasses | None:
    with suppress(Conflict):
        return await get_gate_classes(gate.id, backend) if gate.ended else None
    return None


async def regressions_of(gate: Gate, backend: Backend) -> list[Table]:
    """The classes and tags that got worse or errored, for a report."""
    if gate.parts or not (gate.changes.get("worse") or gate.changes.get("errored")):
        return []
    async with backend.database.read() as session:
        tags = (await break_down(session, gate.id)).tags
    return regressions(gate, await classes_of_gate(gate, backend), tags)
