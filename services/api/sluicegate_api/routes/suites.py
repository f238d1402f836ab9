import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from tempfile import TemporaryFile
from typing import Annotated, BinaryIO, cast

from fastapi import Body, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from sluicegate.backend import Backend
from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import Name
from sluicegate.files.cases import read_cases
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.resources import Page, Suite
from sluicegate.resources.suites import SuiteChanges, SuiteRun
from sluicegate.specs.requests import SuiteSpec
from sluicegate.store import suite_history, suites
from sluicegate.store.database import Session
from sluicegate.store.idempotency import RequestKey, write_once
from sluicegate.store.images import case_with_images
from sluicegate.store.paging import CHUNK
from sluicegate_api import examples
from sluicegate_api.access.guard import Caller
from sluicegate_api.bodies import limited
from sluicegate_api.dependencies import (
    Idempotency,
    KeyHeader,
    Paging,
    QuerySpec,
    ReadyBackend,
    api_router,
    request_key,
)
from sluicegate_api.exports import JSON_LINES
from sluicegate_api.planning.validating import CaseSet
from sluicegate_api.suites import successful_cases

router = api_router("suites")

SuiteReference = Annotated[str, Path(description="`NAME` for the latest version, or `NAME@VERSION`.")]

A_FILE = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


class SuiteFilter(Paging):
    name: str | None = None
    """Only the versions of this suite."""


class Upload(ImportOptions, QuerySpec):
    name: Name
    """The suite's name. One that is taken gets its next version."""
    filename: str | None = None
    """For messages, and a hint where the content leaves the format open."""


@router.post("/suites", status_code=201)
async def create_suite(
    spec: Annotated[SuiteSpec, Body(openapi_examples=examples.SUITES)],
    backend: ReadyBackend,
    key: Idempotency,
    caller: Caller,
    response: Response,
) -> Suite:
    """Make a suite, or its next version, from cases or from a run's successful episodes."""
    cases = spec.cases or await successful_cases(backend, spec.run or "", spec.min_score)
    return await _store(backend, spec.name, cases, spec.report, key, caller, response)


@router.post("/suites/upload", status_code=201, openapi_extra={"requestBody": A_FILE})
async def upload_suite(
    query: Annotated[Upload, Query()],
    request: Request,
    backend: ReadyBackend,
    caller: Caller,
    response: Response,
    key: KeyHeader = None,
) -> Suite:
    """Make a suite, or its next version, from a case file or a log sent as the body."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidInput("send the file itself as the body (curl --data-binary @FILE), not a form")
    digest = hashlib.sha256()
    with TemporaryFile() as file:
        async for chunk in limited(request):
            file.write(chunk)
            digest.update(chunk)
        file.seek(0)
        read = await asyncio.to_thread(read_cases, cast(BinaryIO, file), query, filename=query.filename)
    once = request_key(request, caller, key, digest.hexdigest())
    return await _store(backend, query.name, read.cases, read.report, once, caller, response)


@router.get("/suites")
async def list_suites(query: Annotated[SuiteFilter, Query()], backend: ReadyBackend) -> Page[Suite]:
    """List every version of every suite, newest first."""
    async with backend.database.read() as session:
        return await suites.list_suites(session, **query.model_dump())


@router.get("/suites/{suite}")
async def get_suite(suite: SuiteReference, backend: ReadyBackend) -> Suite:
    """A suite's latest version by `NAME`, or another by `NAME@VERSION`."""
    async with backend.database.read() as session:
        return suites.suite_resource(await suites.find_suite(session, suite))


@router.get("/suites/{suite}/cases")
async def list_suite_cases(
    suite: SuiteReference, query: Annotated[Paging, Query()], backend: ReadyBackend
) -> Page[Case]:
    """List a suite's cases, in its order."""
    async with backend.database.read() as session:
        return await suites.list_cases(
            session, (await suites.find_suite(session, suite)).id, **query.model_dump()
        )


@router.get("/suites/{suite}/changes")
async def get_suite_changes(suite: SuiteReference, backend: ReadyBackend) -> SuiteChanges:
    """The cases that a suite's version edited, added or removed."""
    async with backend.database.read() as session:
        return await suite_history.changes_in(session, await suites.find_suite(session, suite))


@router.get("/suites/{suite}/runs")
async def list_suite_runs(
    suite: SuiteReference, query: Annotated[Paging, Query()], backend: ReadyBackend
) -> Page[SuiteRun]:
    """List the runs that used a suite's version, newest first."""
    async with backend.database.read() as session:
        return await suite_history.runs_of(
            session, await suites.find_suite(session, suite), **query.model_dump()
        )


@router.get(
    "/suites/{suite}/export", response_class=StreamingResponse, responses={200: {"content": {JSON_LINES: {}}}}
)
async def export_suite(suite: SuiteReference, backend: ReadyBackend) -> StreamingResponse:
    """The cases as JSON Lines, which import again unchanged."""
    async with backend.database.read() as session:
        suite_id = (await suites.find_suite(session, suite)).id

    async def lines() -> AsyncIterator[str]:
        cursor = None
        while True:
            async with backend.database.read() as session:
                page = await suites.list_cases(session, suite_id, cursor=cursor, limit=CHUNK)
            cases = [await case_with_images(backend.database, case) for case in page.items]
            yield "".join(f"{case.model_dump_json()}\n" for case in cases)
            if (cursor := page.next_cursor) is None:
                return

    return StreamingResponse(lines(), media_type=JSON_LINES)


async def _store(
    backend: Backend,
    name: str,
    cases: Sequence[Case],
    report: ImportReport | None,
    key: RequestKey | None,
    by: str | None,
    response: Response,
) -> Suite:
    case_set = await asyncio.to_thread(CaseSet.new, cases)
    stored_report = report.model_dump(mode="json") if report else None

    async def write(session: Session) -> str:
        row = await suites.add_suite(
            session,
            case_set.cases,
            case_set.digest,
            images=case_set.images,
            name=name,
            report=stored_report,
            created_by=by,
        )
        return f"{name}@{row.version}"

    reference = await write_once(backend.database, key, write)
    response.headers["Location"] = f"/suites/{reference}"
    return await get_suite(reference, backend)
