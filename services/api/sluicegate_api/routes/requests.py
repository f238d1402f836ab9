"""The request that would make a stored run or gate again."""

from sluicegate.core.errors import Conflict
from sluicegate.core.values import JsonObject
from sluicegate.specs.requests import PartSpec, RescoreSpec, RunSpec, SpendingLimits, Workload
from sluicegate.store.database import Session
from sluicegate.store.gates import run_ids_of
from sluicegate.store.judging import refuse_judging
from sluicegate.store.lifecycle import fetch
from sluicegate.store.parts import parts_of, refuse_part
from sluicegate.store.suites import all_cases
from sluicegate.store.tables import GateRow, RunRow
from sluicegate_api.dependencies import GateId, ReadyBackend, RunId, api_router

router = api_router("requests")

_SIDES = ("baseline", "candidate")


@router.get("/runs/{run_id}/request")
async def get_run_request(run_id: RunId, backend: ReadyBackend) -> JsonObject:
    """A body for `POST /runs` that makes this run again. A rescoring's is for its source's `rescore`."""
    async with backend.database.read() as session:
        run = await fetch(session, RunRow, run_id)
        refuse_judging(run)
        if run.source_run_id:
            limits = {name: run.spec["limits"][name] for name in SpendingLimits.model_fields}
            return _only(run.spec, *RescoreSpec.model_fields) | {"limits": limits}
        request = _only(run.spec, *RunSpec.model_fields) | {"agent": _as_requested(run.spec["agent"])}
        return request | await _cases(session, run)


@router.get("/gates/{gate_id}/request")
async def get_gate_request(gate_id: GateId, backend: ReadyBackend) -> JsonObject:
    """A body for `POST /gates` that makes this gate again, with its cases and its whole policy."""
    async with backend.database.read() as session:
        gate = await fetch(session, GateRow, gate_id)
        refuse_part(gate, "ask for")
        request = {role: _side(gate, role) for role in _SIDES}
        if not (parts := (await parts_of(session, [gate]))[gate.id]):
            return request | await _workload(session, gate)
        request |= _only(gate.spec, *Workload.model_fields, "policy")
        return request | {"parts": {name: await _part(session, row, gate) for name, row in parts.items()}}


def _only(spec: JsonObject, *names: str) -> JsonObject:
    return {name: spec[name] for name in names if spec.get(name) is not None}


def _as_requested(agent: JsonObject) -> JsonObject:
    """Without its app's identity, as the app may have been mended since."""
    return {name: value for name, value in agent.items() if name != "app_identity"}


def _side(gate: GateRow, role: str) -> JsonObject:
    side = gate.spec[role]
    if "results" in side:
        raise Conflict(f"the {role} of gate {gate.id} was given as results; gate again with their file")
    return _only(side, "run") or _only(side, "deployment") or _as_requested(side)


async def _workload(session: Session, gate: GateRow) -> JsonObject:
    if not (run_ids := run_ids_of(gate)):
        raise Conflict(f"the runs of gate {gate.id} were deleted, and its cases with them")
    cases = await _cases(session, await fetch(session, RunRow, run_ids[0]))
    return _only(gate.spec, *Workload.model_fields, "policy") | ({} if gate.spec.get("suite") else cases)


async def _part(session: Session, part: GateRow, whole: GateRow) -> JsonObject:
    own = _only(await _workload(session, part), *PartSpec.model_fields)
    policy = {name: value for name, value in own["policy"].items() if value != whole.spec["policy"].get(name)}
    return own | {"policy": policy, "limits": _only(own["limits"], "max_turns")}


async def _cases(session: Session, run: RunRow) -> JsonObject:
    if run.spec.get("suite"):
        return {"suite": run.spec["suite"]}
    cases = await all_cases(session, run.suite_id)
    return {"cases": [case.model_dump(mode="json", exclude_defaults=True) for case in cases]}
