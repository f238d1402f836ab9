"""The request that would make a stored run or gate again."""

from sluicegate.core.errors import Conflict
from sluicegate.core.values import JsonObject
from sluicegate.gates.own_runs import fetch_callers_run
from sluicegate.gates.parts.rows import fetch_parts, named_parts
from sluicegate.gates.showing.gates import run_ids_of
from sluicegate.lanes.lifecycle import fetch, refuse_part
from sluicegate.resources.callers import as_caller_sees
from sluicegate.specs.requests import PartSpec, RescoreSpec, RunSpec, SpendingLimits, Workload
from sluicegate.store.database import Session
from sluicegate.store.suites import all_cases
from sluicegate.store.tables import GateRow, RunRow
from sluicegate_api.dependencies import GateId, ReadyBackend, RunId, api_router

router = api_router("requests")

_SIDES = ("baseline", "candidate")


@router.get("/runs/{run_id}/request")
async def get_run_request(run_id: RunId, backend: ReadyBackend) -> JsonObject:
    """A body for `POST /runs` that makes this run again. A rescoring's is for its source's `rescore`."""
    async with backend.database.read() as session:
        run = await fetch_callers_run(session, run_id)
        if run.source_run_id:
            limits = run.record.limits.model_dump(include=set(SpendingLimits.model_fields))
            request = _only(run.spec, *RescoreSpec.model_fields.keys() - {"suite"}) | {"limits": limits}
            source = await session.get(RunRow, run.source_run_id)
            has_own_cases = source is not None and source.suite_id != run.suite_id
            return request | (await _cases(session, run) if has_own_cases else {})
        request = _only(run.spec, *RunSpec.model_fields) | {"agent": _as_requested(run.record.agent_json)}
        return request | await _cases(session, run)


@router.get("/gates/{gate_id}/request")
async def get_gate_request(gate_id: GateId, backend: ReadyBackend) -> JsonObject:
    """A body for `POST /gates` that makes this gate again, with its cases and its whole policy."""
    async with backend.database.read() as session:
        gate = await fetch(session, GateRow, gate_id)
        refuse_part(gate, "ask for")
        request = {role: _side(gate, role) for role in _SIDES}
        if not (parts := named_parts(gate, await fetch_parts(session, gate))):
            return request | await _workload(session, gate)
        request |= _only(gate.spec, *Workload.model_fields, "policy")
        return request | {"parts": {name: await _part(session, row, gate) for name, row in parts.items()}}


def _only(stored: JsonObject, *names: str) -> JsonObject:
    return as_caller_sees({name: value for name in names if (value := stored.get(name)) is not None})


def _as_requested(agent: JsonObject) -> JsonObject:
    """Without its app's identity, as the app may have been mended since."""
    return {name: value for name, value in agent.items() if name != "app_identity"}


def _side(gate: GateRow, role: str) -> JsonObject:
    side = gate.record.sides[role]
    if side.is_results:
        raise Conflict(f"the {role} of gate {gate.id} was given as results; gate again with their file")
    return _only(side.root, "run") or _only(side.root, "deployment") or _as_requested(side.root)


async def _workload(session: Session, gate: GateRow) -> JsonObject:
    if not (run_ids := run_ids_of(gate)):
        raise Conflict(f"the runs of gate {gate.id} were deleted, and its cases with them")
    cases = await _cases(session, await fetch(session, RunRow, run_ids[0]))
    settings = _only(gate.spec, *Workload.model_fields, "policy", "baseline_options")
    return settings | ({} if gate.record.suite else cases)


async def _part(session: Session, part: GateRow, whole: GateRow) -> JsonObject:
    own = _only(await _workload(session, part), *PartSpec.model_fields)
    inherited = whole.record.policy.model_dump(mode="json")
    settings = part.record.policy.model_dump(mode="json").items()
    policy = {name: value for name, value in settings if value != inherited[name]}
    return own | {"policy": policy, "limits": {"max_turns": part.record.limits.max_turns}}


async def _cases(session: Session, run: RunRow) -> JsonObject:
    if run.record.suite:
        return {"suite": run.record.suite}
    cases = await all_cases(session, run.suite_id)
    return {"cases": [case.model_dump(mode="json", exclude_defaults=True) for case in cases]}
