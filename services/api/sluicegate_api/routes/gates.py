from typing import Annotated

from fastapi import Body, Query, Response
from pydantic import Field

from sluicegate import retention
from sluicegate.backend import Backend
from sluicegate.core.causes import CANCELLED_ON_REQUEST
from sluicegate.gates.parts.rows import end_whole
from sluicegate.gates.showing import cases as gate_cases
from sluicegate.gates.showing import gates
from sluicegate.gates.showing.tags import break_down
from sluicegate.lanes.lifecycle import fetch, refuse_part
from sluicegate.resources import Change, Estimate, Gate, GateCase, Page
from sluicegate.resources.tags import GateTag
from sluicegate.specs.requests import GateRetrySpec, GateSpec
from sluicegate.stats.policy import Verdict
from sluicegate.store.tables import ACTIVE, GateRow
from sluicegate_api import examples
from sluicegate_api.access.guard import Caller
from sluicegate_api.dependencies import (
    GateId,
    Idempotency,
    Paging,
    ReadyBackend,
    SubmittedFilter,
    Wait,
    api_router,
    once_ended,
)
from sluicegate_api.submitting import estimates, retries
from sluicegate_api.submitting import requests as submitting
from sluicegate_api.traces import with_trace_url
from sluicegate_api.waiting_for import with_waits

router = api_router("gates")

GateBody = Annotated[GateSpec, Body(openapi_examples=examples.GATES)]


class GateFilter(SubmittedFilter):
    verdict: Verdict | None = None
    """Only gates with this verdict."""


class GateCaseFilter(Paging):
    change: Change | None = None
    """Only cases that changed in this way."""
    case_id: str | None = None
    """Only the case with this id."""
    tag: str | None = Field(default=None, min_length=1)
    """Only cases with this tag, in any letter case."""


@router.post("/gates", status_code=202)
async def create_gate(
    spec: GateBody, backend: ReadyBackend, key: Idempotency, caller: Caller, response: Response
) -> Gate:
    """Compare a candidate with a baseline."""
    return await accepted(backend, await submitting.submit_gate(backend, spec, key, caller), response)


@router.post("/gates/estimate")
async def estimate_gate(spec: GateBody, backend: ReadyBackend) -> Estimate:
    """Check a gate, and tell the most that it could use and whether it could approve. Nothing is spent."""
    return await estimates.estimate_gate(backend, spec)


@router.get("/gates")
async def list_gates(query: Annotated[GateFilter, Query()], backend: ReadyBackend) -> Page[Gate]:
    """List gates, newest first, without their `earlier_gates`."""
    async with backend.database.read() as session:
        page = await gates.list_gates(session, labels=query.labels(), **query.model_dump(exclude={"label"}))
    page.items = [with_trace_url(backend.settings, gate) for gate in page.items]
    return page


@router.get("/gates/{gate_id}")
async def get_gate(gate_id: GateId, backend: ReadyBackend, wait: Wait = 0) -> Gate:
    """A gate's progress and, once it has one, its verdict."""

    async def read() -> Gate:
        async with backend.database.read() as session:
            return await gates.read_gate(session, gate_id)

    return with_trace_url(backend.settings, await with_waits(backend, await once_ended(read, wait)))


@router.get("/gates/{gate_id}/cases")
async def list_gate_cases(
    gate_id: GateId, query: Annotated[GateCaseFilter, Query()], backend: ReadyBackend
) -> Page[GateCase]:
    """The cases that the gate read, from the largest drop to the largest gain."""
    async with backend.database.read() as session:
        return await gate_cases.list_gate_cases(session, gate_id, **query.model_dump())


@router.get("/gates/{gate_id}/tags")
async def list_gate_tags(
    gate_id: GateId, query: Annotated[Paging, Query()], backend: ReadyBackend
) -> Page[GateTag]:
    """How the cases that the gate read changed, tag by tag, from the largest mean drop."""
    async with backend.database.read() as session:
        return (await break_down(session, gate_id)).page(query.cursor, query.limit)


@router.post("/gates/{gate_id}/cancel")
async def cancel_gate(gate_id: GateId, backend: ReadyBackend) -> Gate:
    """Stop a gate and the runs that it drives. One that has ended stays as it is."""
    async with backend.database.write() as session:
        gate = await fetch(session, GateRow, gate_id, lock=True)
        refuse_part(gate, "cancel")
        if gate.status in ACTIVE:
            await end_whole(session, gate, "cancelled", CANCELLED_ON_REQUEST)
    await backend.coordinator.notify(gate_id)
    return await get_gate(gate_id, backend)


@router.post("/gates/{gate_id}/retry", status_code=202)
async def retry_gate(
    gate_id: GateId, backend: ReadyBackend, response: Response, spec: GateRetrySpec | None = None
) -> Gate:
    """Go on with a gate that failed, was cancelled, or was left inconclusive by errors or `max_rounds`."""
    await retries.retry_gate(backend, gate_id, spec or GateRetrySpec())
    return await accepted(backend, gate_id, response)


@router.delete("/gates/{gate_id}", status_code=204)
async def delete_gate(gate_id: GateId, backend: ReadyBackend) -> None:
    """Delete an ended gate, unless a deployment's history rests on it. Its runs stay."""
    async with backend.database.write() as session:
        await retention.delete_gate(session, gate_id)


async def accepted(backend: Backend, gate_id: str, response: Response) -> Gate:
    response.headers["Location"] = f"/gates/{gate_id}"
    return await get_gate(gate_id, backend)
