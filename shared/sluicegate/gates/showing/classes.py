"""How a gate's sides did, class by class."""

from sqlmodel import col, select

from sluicegate.core.errors import Conflict
from sluicegate.gates.showing.cases import gate_with_cases
from sluicegate.lanes.lifecycle import fetch
from sluicegate.matching.classes import class_key
from sluicegate.resources.classes import ClassChange, GateClasses, RunClasses
from sluicegate.runs.classes import class_figures, read_classes
from sluicegate.store.database import Session
from sluicegate.store.tables import GateCaseRow, RunRow


async def read_gate_classes(session: Session, gate_id: str) -> GateClasses:
    gate = await gate_with_cases(session, gate_id)
    if not (gate.baseline_run_id and gate.candidate_run_id):
        raise Conflict(
            f"gate {gate_id} has no classes, as a side was given as results or its run was deleted"
        )
    read = select(GateCaseRow.case_id).where(
        GateCaseRow.gate_id == gate_id, col(GateCaseRow.delta).is_not(None), GateCaseRow.change != "errored"
    )
    baseline, candidate = [
        await read_classes(session, await fetch(session, RunRow, run_id), read)
        for run_id in (gate.baseline_run_id, gate.candidate_run_id)
    ]
    return GateClasses(baseline=baseline, candidate=candidate, changes=_changes(baseline, candidate))


def _changes(baseline: RunClasses, candidate: RunClasses) -> list[ClassChange]:
    before, after = ({class_key(each.name): each for each in side.classes} for side in (baseline, candidate))
    changes = []
    for key, named in (before | after).items():
        old, new = (side.get(key) or class_figures(named.name) for side in (before, after))
        delta = round(new.f1 - old.f1, 9) + 0.0
        changes.append(ClassChange(name=named.name, baseline=old, candidate=new, delta=delta))
    return sorted(changes, key=lambda change: (change.delta, -change.candidate.episodes, change.name))
