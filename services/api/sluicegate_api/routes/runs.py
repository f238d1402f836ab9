from typing import Annotated

from fastapi import Body, Query, Response

from sluicegate import retention
from sluicegate.backend import Backend
from sluicegate.core.causes import CANCELLED_ON_REQUEST
from sluicegate.lanes.lifecycle import halt_run
from sluicegate.resources import Estimate, Page, Run
from sluicegate.runs import rows as runs
from sluicegate.specs.requests import RescoreSpec, RetrySpec, RunSpec
from sluicegate_api import examples
from sluicegate_api.access.guard import Caller
from sluicegate_api.dependencies import (
    Idempotency,
    ReadyBackend,
    RunId,
    SubmittedFilter,
    Wait,
    api_router,
    once_ended,
)
from sluicegate_api.submitting import estimates, retries
from sluicegate_api.submitting import requests as submitting
from sluicegate_api.traces import with_trace_url
from sluicegate_api.waiting_for import with_waits

router = api_router("runs")

RunBody = Annotated[RunSpec, Body(openapi_examples=examples.RUNS)]


@router.post("/runs", status_code=202)
async def create_run(
    spec: RunBody, backend: ReadyBackend, key: Idempotency, caller: Caller, response: Response
) -> Run:
    """Queue a run. Once this answers, the run is committed and will be played."""
    return await _accepted(backend, await submitting.submit_run(backend, spec, key, caller), response)


@router.post("/runs/estimate")
async def estimate_run(spec: RunBody, backend: ReadyBackend) -> Estimate:
    """Check a run and tell the most that it could use. Nothing is stored or spent."""
    return await estimates.estimate_run(backend, spec)


@router.get("/runs")
async def list_runs(query: Annotated[SubmittedFilter, Query()], backend: ReadyBackend) -> Page[Run]:
    """List runs, newest first."""
    async with backend.database.read() as session:
        page = await runs.list_runs(session, labels=query.labels(), **query.model_dump(exclude={"label"}))
    page.items = [with_trace_url(backend.settings, run) for run in page.items]
    return page


@router.get("/runs/{run_id}")
async def get_run(run_id: RunId, backend: ReadyBackend, wait: Wait = 0) -> Run:
    """A run's progress, scores and usage."""
    run = await once_ended(lambda: runs.read_run(backend.database, run_id), wait)
    return with_trace_url(backend.settings, await with_waits(backend, run))


@router.post("/runs/{run_id}/cancel")
async def cancel_run(run_id: RunId, backend: ReadyBackend) -> Run:
    """Stop a run, and a gate that drives it. What was played is kept. An ended run stays as it is."""
    async with backend.database.write() as session:
        await halt_run(session, run_id, "cancelled", CANCELLED_ON_REQUEST)
    await backend.coordinator.notify(run_id)
    return await get_run(run_id, backend)


@router.post("/runs/{run_id}/retry", status_code=202)
async def retry_run(
    run_id: RunId, backend: ReadyBackend, response: Response, spec: RetrySpec | None = None
) -> Run:
    """Play again only what errored or never ran, from the last stored turn."""
    await retries.retry_run(backend, run_id, spec or RetrySpec())
    return await _accepted(backend, run_id, response)


@router.post("/runs/{run_id}/rescore", status_code=202)
async def rescore_run(
    run_id: RunId,
    spec: Annotated[RescoreSpec, Body(openapi_examples=examples.RESCORINGS)],
    backend: ReadyBackend,
    key: Idempotency,
    caller: Caller,
    response: Response,
) -> Run:
    """Score a run's stored trajectories with new scorers, as a new run. The agent isn't called."""
    return await _accepted(
        backend, await submitting.rescore_run(backend, run_id, spec, key, caller), response
    )


@router.delete("/runs/{run_id}", status_code=204)
async def delete_run(run_id: RunId, backend: ReadyBackend) -> None:
    """Delete an ended run with its episodes, unless a deployment's history rests on it."""
    async with backend.database.write() as session:
        await retention.delete_run(session, run_id)


async def _accepted(backend: Backend, run_id: str, response: Response) -> Run:
    response.headers["Location"] = f"/runs/{run_id}"
    return await get_run(run_id, backend)
