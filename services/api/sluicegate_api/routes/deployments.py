from typing import Annotated

from fastapi import Body, Path, Query

from sluicegate.core.values import Name
from sluicegate.resources import Applied, Deployment, Page
from sluicegate.specs.requests import DeploymentSpec, agent_json
from sluicegate.store import deployments
from sluicegate.store.database import Session
from sluicegate.store.idempotency import write_once
from sluicegate_api import examples
from sluicegate_api.access import Caller
from sluicegate_api.dependencies import GateId, Idempotency, Paging, ReadyBackend, api_router
from sluicegate_api.planning.spending import check_callable

router = api_router("deployments")

_NAME = Path(description="The deployment's name.")


@router.get("/deployments")
async def list_deployments(query: Annotated[Paging, Query()], backend: ReadyBackend) -> Page[Deployment]:
    """In the order of their names."""
    async with backend.database.read() as session:
        return await deployments.list_deployments(session, **query.model_dump())


@router.get("/deployments/{name}")
async def get_deployment(name: Annotated[str, _NAME], backend: ReadyBackend) -> Deployment:
    """The agent in service, and every change so far."""
    async with backend.database.read() as session:
        return await deployments.read_deployment(session, name)


@router.put("/deployments/{name}")
async def set_deployment(
    name: Annotated[Name, _NAME],
    spec: Annotated[DeploymentSpec, Body(openapi_examples=examples.DEPLOYMENTS)],
    backend: ReadyBackend,
    caller: Caller,
) -> Deployment:
    """Name the agent in service, with no gate."""
    await check_callable(backend, spec.agent, "agent")

    async def write(session: Session) -> str:
        await deployments.set_deployment(session, name, agent_json(spec.agent), caller)
        return name

    return await get_deployment(await write_once(backend.database, None, write), backend)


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
    """ShownStep the baseline's deployment to the candidate, if that was approved. 409 if it has moved."""
    name = await write_once(
        backend.database, None, lambda session: deployments.apply_gate(session, gate_id, caller)
    )
    deployment = await get_deployment(name, backend)
    deployed = any(change.gate_id == gate_id for change in deployment.history)
    return Applied(outcome="deployed" if deployed else "kept_old", deployment=deployment)
