from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from fastapi import Body, Path, Query, Request, Response

from sluicegate.core.errors import Conflict, InvalidInput
from sluicegate.core.values import Name
from sluicegate.deployments import history as deployments
from sluicegate.resources import Applied, Deployment, Gate, Page
from sluicegate.specs.deployments import CandidateSpec, DeploymentSpec
from sluicegate.store.database import Session
from sluicegate.store.idempotency import earlier_result, write_once
from sluicegate.store.suites import digest_of
from sluicegate_api import examples
from sluicegate_api.access.gate_keys import refuse_applying
from sluicegate_api.access.guard import Caller
from sluicegate_api.dependencies import GateId, Idempotency, Paging, ReadyBackend, api_router
from sluicegate_api.deploying import canaries, checks, own_gates, setting
from sluicegate_api.deploying.findings import settle_checks
from sluicegate_api.routes.gates import accepted

router = api_router("deployments")

_NAME = Path(description="The deployment's name.")


@router.get("/deployments")
async def list_deployments(query: Annotated[Paging, Query()], backend: ReadyBackend) -> Page[Deployment]:
    """List deployments by name."""
    await settle_checks(backend.database)
    async with backend.database.read() as session:
        return await deployments.list_deployments(session, **query.model_dump())


@router.get("/deployments/{name}")
async def get_deployment(name: Annotated[str, _NAME], backend: ReadyBackend) -> Deployment:
    """The agent in service, and every change so far."""
    await settle_checks(backend.database)
    async with backend.database.read() as session:
        return await deployments.read_deployment(session, name)


@router.put("/deployments/{name}")
async def set_deployment(
    name: Annotated[Name, _NAME],
    spec: Annotated[DeploymentSpec, Body(openapi_examples=examples.DEPLOYMENTS)],
    backend: ReadyBackend,
    caller: Caller,
) -> Deployment:
    """Set the agent in service without gating it, the gate that candidates must pass, or the watch."""
    await setting.set_deployment(backend, name, spec, caller)
    deployment = await get_deployment(name, backend)
    if deployment.drift is None or deployment.drift.reference_run_ids:
        return deployment
    with suppress(InvalidInput, Conflict):  # The change is made. The watch tries again, and shows the cause.
        await checks.play_reference(backend, name)
    return await get_deployment(name, backend)


@router.post("/deployments/{name}/gates", status_code=202)
async def create_deployment_gate(
    name: Annotated[str, _NAME],
    spec: CandidateSpec,
    backend: ReadyBackend,
    key: Idempotency,
    caller: Caller,
    request: Request,
    response: Response,
) -> Gate:
    """Compare a candidate with the agent in service, by the gate that the deployment carries."""
    if spec.apply:
        refuse_applying(request)
    change = await own_gates.in_service(backend, name)
    if key and not spec.apply:  # An earlier revision's verdict is no answer. `apply` makes a revision itself.
        key = replace(key, key=digest_of([key.key, change.revision]))
    gate_id = await own_gates.gate_candidate(backend, change, spec, key, caller)
    if spec.canary:
        await canaries.note_asking(backend, gate_id, canaries.LONGEST_SILENCE)
    gate = await accepted(backend, gate_id, response)
    own_gates.refuse_held_approval(gate)
    return gate


@router.post("/deployments/{name}/check", status_code=202)
async def check_deployment(
    name: Annotated[str, _NAME], backend: ReadyBackend, key: Idempotency, caller: Caller, response: Response
) -> Gate:
    """Check a watched deployment for drift now. If a check is under way, it is the answer."""
    gate_id = await earlier_result(backend.database, key) or await checks.check_now(
        backend, name, caller, key
    )
    return await accepted(backend, gate_id, response)


@router.post("/deployments/{name}/rollback")
async def roll_back_deployment(
    name: Annotated[str, _NAME], backend: ReadyBackend, key: Idempotency, caller: Caller
) -> Deployment:
    """Return to the previous agent. Each further rollback goes back one more."""

    async def write(session: Session) -> str:
        await deployments.roll_back(session, name, caller)
        return name

    return await get_deployment(await write_once(backend.database, key, write), backend)


@router.post("/gates/{gate_id}/apply")
async def apply_gate(gate_id: GateId, backend: ReadyBackend, caller: Caller) -> Applied:
    """Move the baseline's deployment to the candidate, if that was approved. 409 if it has moved."""
    name = await write_once(
        backend.database, None, lambda session: deployments.apply_gate(session, gate_id, caller)
    )
    deployment = await get_deployment(name, backend)
    deployed = any(change.gate_id == gate_id for change in deployment.history)
    return Applied(outcome="deployed" if deployed else "kept_old", deployment=deployment)
