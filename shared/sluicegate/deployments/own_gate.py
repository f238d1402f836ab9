"""The gate that a deployment carries. Its cases are stored once, however many revisions keep it."""

from sluicegate.core.errors import Conflict
from sluicegate.core.values import JsonObject
from sluicegate.store.database import Session
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import DeploymentChangeRow, GateSpecRow


async def carry(session: Session, change: DeploymentChangeRow, spec: JsonObject | None) -> None:
    if spec is None:
        change.gate = change.gate_digest = None
        return
    change.gate, change.gate_digest = _without_cases(spec), digest_of(spec)
    if await session.get(GateSpecRow, change.gate_digest) is None:
        session.add(GateSpecRow(digest=change.gate_digest, spec=spec))


async def carried_by(session: Session, change: DeploymentChangeRow) -> JsonObject:
    if change.gate_digest is None:
        raise Conflict(f"deployment {change.name!r} has no gate of its own; set it again, with a `gate`")
    return (await session.get_one(GateSpecRow, change.gate_digest)).spec


def _without_cases(spec: JsonObject) -> JsonObject:
    shown = {name: value for name, value in spec.items() if name != "cases"}
    if spec.get("cases"):
        shown["case_count"] = len(spec["cases"])
    if spec.get("parts"):
        shown["parts"] = {name: _without_cases(part) for name, part in spec["parts"].items()}
    return shown
