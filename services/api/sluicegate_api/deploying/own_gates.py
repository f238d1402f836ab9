"""Starts the gate that a deployment carries."""

from asyncio import to_thread

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict, InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.deployments.history import current_change
from sluicegate.deployments.own_gate import carried_by
from sluicegate.lanes.tries import add_try
from sluicegate.resources import Gate
from sluicegate.specs.agent import Agent
from sluicegate.specs.deployments import CandidateSpec, OwnGateSpec
from sluicegate.specs.requests import GateSpec
from sluicegate.store.database import Session
from sluicegate.store.idempotency import RequestKey, earlier_result
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import CanaryRow, DeploymentChangeRow, DeploymentGateRow
from sluicegate_api.submitting.parts import plan_parts
from sluicegate_api.submitting.requests import submit_planned

_DEFAULTS = {"reuse": OwnGateSpec.model_fields["reuse"].default}


async def with_sides(gate: JsonObject, **given: object) -> GateSpec:
    """In a thread, as the gate may hold its cases."""
    return await to_thread(GateSpec.model_validate, _DEFAULTS | gate | given)


async def gate_of(backend: Backend, change: DeploymentChangeRow) -> JsonObject:
    async with backend.database.read() as session:
        return await carried_by(session, change)


async def in_service(backend: Backend, name: str) -> DeploymentChangeRow:
    async with backend.database.read() as session:
        return await current_change(session, name)


async def gate_candidate(
    backend: Backend,
    change: DeploymentChangeRow,
    asked: CandidateSpec,
    key: RequestKey | None,
    by: str | None,
) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    if asked.candidate.logged:
        raise InvalidInput(
            "logged replies can't serve new requests; name a model or an app", field="candidate"
        )
    gate = await gate_of(backend, change)
    if _shares_a_name(change.agent, asked.candidate) or _is_a_url_app(change.agent):
        gate = {"reuse": None} | gate
    spec = await with_sides(
        gate,
        baseline={"deployment": change.name},
        candidate=asked.candidate,
        labels=gate.get("labels", {}) | asked.labels,
        webhook=asked.webhook or gate.get("webhook"),
    )
    plans = await plan_parts(backend, spec)
    baselines = (plan.sides[0].deployment for plan in plans)
    if any(baseline is None or baseline.revision != change.revision for baseline in baselines):
        raise Conflict("the deployment changed while the gate was being checked; send it again")

    async def mark(session: Session, gate_id: str) -> None:
        purpose = "apply" if asked.apply else "verdict"
        session.add(DeploymentGateRow(gate_id=gate_id, deployment=change.name, purpose=purpose))
        question = [change.name, change.agent, change.gate_digest, plans[0].sides[1].agent, asked.version]
        add_try(session, gate_id, digest_of(question))
        if asked.canary and asked.version:
            session.add(
                CanaryRow(gate_id=gate_id, name=f"{change.name}/{asked.canary}", version=asked.version)
            )

    return await submit_planned(backend, spec, plans, key, by, mark)


def refuse_held_approval(gate: Gate) -> None:
    """A controller reads only the verdict, so it isn't shown an approval that may not ship."""
    if gate.verdict == "approve" and not gate.may_ship:
        raise Conflict(f"gate {gate.id} approved, but ships only with an override: {gate.needs_override}")


def _shares_a_name(serving: JsonObject, candidate: Agent) -> bool:
    """Then the name doesn't tell models apart, and stored plays may be an earlier release's."""
    is_elsewhere = (serving.get("base_url"), serving.get("endpoint")) != (
        candidate.base_url,
        candidate.endpoint,
    )
    return is_elsewhere and bool(candidate.model) and serving.get("model") == candidate.model


def _is_a_url_app(serving: JsonObject) -> bool:
    """The code behind its address may have changed since the stored plays."""
    return "app" in serving and not serving.get("app_identity", {}).get("runs_on_worker")
