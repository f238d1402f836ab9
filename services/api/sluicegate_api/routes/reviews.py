"""Second looks at a gate: rescoring, people's reviews, agreement and overrides."""

import asyncio
import io
from collections.abc import Sequence
from typing import Annotated

from fastapi import Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict, InvalidInput, NotFound
from sluicegate.gates import overrides
from sluicegate.gates.own_runs import fetch_callers_run
from sluicegate.gates.reviews import answers
from sluicegate.gates.reviews.agreeing import run_agreement
from sluicegate.gates.reviews.files import read_sheet
from sluicegate.resources import Gate, Page
from sluicegate.resources.reviews import (
    Review,
    ReviewClaim,
    ReviewProgress,
    ReviewState,
    ReviewUpload,
    RunAgreement,
)
from sluicegate.specs.reviews import (
    AnswerSpec,
    ClaimSpec,
    GateRescoreSpec,
    LabelsSpec,
    OverrideSpec,
    ReviewSpec,
)
from sluicegate_api.access.guard import Caller
from sluicegate_api.bodies import limited
from sluicegate_api.dependencies import GateId, Idempotency, Paging, ReadyBackend, RunId, api_router
from sluicegate_api.exports import CSV
from sluicegate_api.exports.reviews import sheet_rows
from sluicegate_api.reopening import rescoring, reviewing
from sluicegate_api.routes.gates import get_gate
from sluicegate_api.routes.suites import A_FILE

router = api_router("reviews")

ReviewId = Annotated[str, Path(description="The review's `id`.")]


class ReviewFilter(Paging):
    state: ReviewState | None = None
    """Only those in this state. `open` gives those that the gate may still need."""


@router.post("/gates/{gate_id}/rescore", status_code=202)
async def rescore_gate(
    gate_id: GateId,
    spec: GateRescoreSpec,
    backend: ReadyBackend,
    key: Idempotency,
    caller: Caller,
    response: Response,
) -> Gate:
    """Make a new gate from an ended one's plays, with other cases, another match or other scorers."""
    return await _made(backend, await rescoring.rescore_gate(backend, gate_id, spec, key, caller), response)


@router.post("/gates/{gate_id}/review", status_code=202)
async def review_gate(
    gate_id: GateId,
    backend: ReadyBackend,
    key: Idempotency,
    caller: Caller,
    response: Response,
    spec: ReviewSpec | None = None,
) -> Gate:
    """Make a new gate from an ended one's plays, in which people take the place of `task` and the judges."""
    made = await reviewing.review_gate(backend, gate_id, spec or ReviewSpec(), key, caller)
    return await _made(backend, made, response)


async def _made(backend: Backend, gate_id: str, response: Response) -> Gate:
    response.headers["Location"] = f"/gates/{gate_id}"
    return await get_gate(gate_id, backend)


@router.post("/gates/{gate_id}/override")
async def override_gate(gate_id: GateId, spec: OverrideSpec, backend: ReadyBackend, caller: Caller) -> Gate:
    """Let a gate be applied whatever its verdict, on the record. The verdict stays as it is."""
    async with backend.database.write() as session:
        await overrides.override_gate(session, gate_id, spec.reason, caller)
    return await get_gate(gate_id, backend)


@router.post("/runs/{run_id}/agreement")
async def get_run_agreement(run_id: RunId, spec: LabelsSpec, backend: ReadyBackend) -> RunAgreement:
    """Compare a run's scores with people's labels. Nothing is stored."""
    async with backend.database.read() as session:
        return await run_agreement(session, await fetch_callers_run(session, run_id), spec.labels)


@router.get("/gates/{gate_id}/reviews")
async def list_reviews(
    gate_id: GateId, query: Annotated[ReviewFilter, Query()], backend: ReadyBackend
) -> Page[Review]:
    """List the reviews, in the order in which the gate reads them."""
    async with backend.database.read() as session:
        reviewed = await answers.fetch_reviewed(session, gate_id)
        return await answers.list_reviews(session, reviewed, **query.model_dump())


@router.get("/gates/{gate_id}/reviews/progress")
async def get_review_progress(gate_id: GateId, backend: ReadyBackend) -> ReviewProgress:
    """The question, and about how many answers are still needed."""
    async with backend.database.read() as session:
        return await answers.progress_of(session, await answers.fetch_reviewed(session, gate_id))


@router.post("/gates/{gate_id}/reviews/claim")
async def claim_review(gate_id: GateId, spec: ClaimSpec, backend: ReadyBackend) -> ReviewClaim:
    """The next open review, which no other claim gets for 90 seconds. Claim again to keep it."""
    async with backend.database.write() as session:
        reviewed = await answers.fetch_reviewed(session, gate_id, lock=True)
        review = await answers.claim(session, reviewed, spec)
        return ReviewClaim(**dict(await answers.progress_of(session, reviewed)), review=review)


@router.get(
    "/gates/{gate_id}/reviews/export",
    response_class=StreamingResponse,
    responses={200: {"content": {CSV: {}}}},
)
async def export_reviews(gate_id: GateId, backend: ReadyBackend) -> StreamingResponse:
    """The open reviews as a spreadsheet, with empty columns for the answers."""
    async with backend.database.read() as session:
        reviewed = await answers.fetch_reviewed(session, gate_id)
    download = {"Content-Disposition": f'attachment; filename="{reviewed.gate.id}.csv"'}
    return StreamingResponse(sheet_rows(backend.database, reviewed), media_type=CSV, headers=download)


@router.post("/gates/{gate_id}/reviews/upload", openapi_extra={"requestBody": A_FILE})
async def upload_reviews(
    gate_id: GateId, request: Request, backend: ReadyBackend, caller: Caller
) -> ReviewUpload:
    """Take the answers of a spreadsheet, sent as the body: all of them, or none if a row is wrong."""
    body = io.BytesIO(b"".join([chunk async for chunk in limited(request)]))
    rows = await asyncio.to_thread(read_sheet, body, "the spreadsheet")
    async with backend.database.write() as session:
        reviewed, before = await answers.fetch_reviewed(session, gate_id, lock=True), []
        for place, review_id, answer in rows:
            try:
                before.append(await answers.store_answer(session, reviewed, review_id, answer, caller))
            except (InvalidInput, NotFound) as error:
                raise InvalidInput(f"the spreadsheet: {place}: {error}") from None
            except Conflict:
                _, state = await answers.fetch_review(session, reviewed, review_id)
                if state != "open" or not reviewed.is_going:  # Else its part has decided without it.
                    raise
        progress = await answers.progress_of(session, reviewed)
    await _notify(backend, [*reviewed.parts])
    taken = [state for state in before if state]
    return ReviewUpload(**dict(progress), taken=len(taken), replaced=len(taken) - taken.count("open"))


@router.put("/gates/{gate_id}/reviews/{review_id}")
async def answer_review(
    gate_id: GateId, review_id: ReviewId, spec: AnswerSpec, backend: ReadyBackend, caller: Caller
) -> Review:
    """Answer a review, or change its answer. 409 once the gate has ended."""
    return await _store(backend, gate_id, review_id, spec, caller)


@router.delete("/gates/{gate_id}/reviews/{review_id}")
async def withdraw_review_answer(
    gate_id: GateId, review_id: ReviewId, backend: ReadyBackend, caller: Caller
) -> Review:
    """Make a review open again. Its history keeps the answer."""
    return await _store(backend, gate_id, review_id, None, caller)


async def _store(
    backend: Backend, gate_id: str, review_id: str, answer: AnswerSpec | None, by: str | None
) -> Review:
    async with backend.database.write() as session:
        reviewed = await answers.fetch_reviewed(session, gate_id, lock=True)
        await answers.store_answer(session, reviewed, review_id, answer, by)
        row, state = await answers.fetch_review(session, reviewed, review_id)
    await _notify(backend, [row.gate_id])
    return answers.shown(row, state)


async def _notify(backend: Backend, gate_ids: Sequence[str]) -> None:
    for gate_id in gate_ids:
        await backend.coordinator.notify(gate_id)
