"""Suites and their cases."""

import hashlib
from collections.abc import Mapping, Sequence

import orjson
from sqlalchemy import func
from sqlmodel import col, select

from sluicegate.core.case import Case
from sluicegate.core.errors import NotFound, unknown_name
from sluicegate.core.images import Image
from sluicegate.core.values import JsonObject
from sluicegate.resources import Page, Suite
from sluicegate.store.bulk import insert_rows
from sluicegate.store.clock import id_in
from sluicegate.store.database import Session
from sluicegate.store.images import add_images
from sluicegate.store.paging import CHUNK, bad_cursor, cut_page, position_in
from sluicegate.store.tables import CaseRow, SuiteRow


def digest_of(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()


def cases_digest(cases: Sequence[Case]) -> str:
    """The same for the same cases in any order. Metadata counts, as templates and scorers read it."""
    return digest_of(sorted((case.id, digest_of(_content(case))) for case in cases))


async def add_suite(
    session: Session,
    cases: Sequence[Case],
    digest: str,
    *,
    images: Mapping[str, Image] | None = None,
    name: str | None = None,
    report: JsonObject | None = None,
    created_by: str | None = None,
) -> SuiteRow:
    suite = SuiteRow(
        id=await id_in(session, "suite"),
        name=name,
        digest=digest,
        case_count=len(cases),
        report=report,
        created_by=created_by,
    )
    if name is not None:
        latest = await session.scalar(select(func.max(SuiteRow.version)).where(SuiteRow.name == name))
        suite.version = (latest or 0) + 1
    session.add(suite)
    rows = (
        {"suite_id": suite.id, "id": case.id, "position": n, "tags": case.tags, "content": _content(case)}
        for n, case in enumerate(cases)
    )
    await insert_rows(session, CaseRow, rows)
    await add_images(session, suite.id, cases, images or {})
    return suite


def _content(case: Case) -> JsonObject:
    given = (
        ("input", case.input),
        ("target", case.target),
        ("params", case.params or None),
        ("metadata", case.metadata or None),
    )
    return {name: value for name, value in given if value is not None}


async def find_suite(session: Session, reference: str) -> SuiteRow:
    """By `NAME`, for its latest version, or by `NAME@VERSION`."""
    name, _, version = reference.partition("@")
    query = select(SuiteRow).where(SuiteRow.name == name).order_by(col(SuiteRow.version).desc())
    latest = (await session.exec(query.limit(1))).first()
    if latest is None:
        names = await session.exec(select(SuiteRow.name).distinct().limit(CHUNK))
        raise NotFound(unknown_name("suite", name, filter(None, names)))
    if "@" not in reference:
        return latest
    number = int(version) if version.isascii() and version.isdigit() and len(version) < 10 else 0
    found = (await session.exec(query.where(SuiteRow.version == number))).first()
    if found is None:
        raise NotFound(f"suite {name!r} has no version {version!r}; its latest is {latest.version}")
    return found


def suite_resource(row: SuiteRow) -> Suite:
    return Suite.model_validate(row, from_attributes=True)


async def list_suites(session: Session, *, name: str | None, cursor: str | None, limit: int) -> Page[Suite]:
    """Every version, newest first."""
    query = select(SuiteRow).where(col(SuiteRow.name).is_not(None) if name is None else SuiteRow.name == name)
    if cursor is not None:
        if not cursor.startswith("suite_"):
            raise bad_cursor()
        query = query.where(col(SuiteRow.id) < cursor)
    found = (await session.exec(query.order_by(col(SuiteRow.id).desc()).limit(limit + 1))).all()
    rows, next_cursor = cut_page(found, limit, lambda row: row.id)
    return Page(items=[suite_resource(row) for row in rows], next_cursor=next_cursor)


async def list_cases(session: Session, suite_id: str, *, cursor: str | None, limit: int) -> Page[Case]:
    query = (
        select(CaseRow.position, CaseRow.id, CaseRow.tags, CaseRow.content)
        .where(CaseRow.suite_id == suite_id, CaseRow.position > position_in(cursor))
        .order_by(col(CaseRow.position))
    )
    rows, next_cursor = cut_page(
        (await session.exec(query.limit(limit + 1))).all(), limit, lambda row: row[0]
    )
    cases = [Case(id=case_id, tags=tags, **content) for _, case_id, tags, content in rows]
    return Page(items=cases, next_cursor=next_cursor)


async def all_cases(session: Session, suite_id: str) -> list[Case]:
    page = await list_cases(session, suite_id, cursor=None, limit=CHUNK)
    cases = page.items
    while page.next_cursor is not None:
        page = await list_cases(session, suite_id, cursor=page.next_cursor, limit=CHUNK)
        cases += page.items
    return cases
