"""What changed from one version of a suite to the next, and which runs used one."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

import orjson
from sqlalchemy import Text, and_, cast
from sqlalchemy.orm import aliased
from sqlmodel import col, select

from sluicegate.core.case import Case
from sluicegate.resources import Page
from sluicegate.resources.suites import CaseChange, ChangeKind, SuiteChanges, SuiteRun
from sluicegate.store.database import Session
from sluicegate.store.paging import CHUNK, cut_page, newest_first
from sluicegate.store.tables import CaseRow, RunRow, SuiteRow

_EXAMPLES = 10
_CASES_AT_ONCE = 5 * CHUNK


class _Outline(NamedTuple):
    """Hashes in place of a case's texts, which may be long."""

    id: str
    whole: int
    asked: int


_Pair = tuple[_Outline | None, _Outline | None]


async def changes_in(session: Session, suite: SuiteRow) -> SuiteChanges:
    earlier = select(SuiteRow).where(SuiteRow.name == suite.name, col(SuiteRow.version) < suite.version)
    before = (await session.exec(earlier.order_by(col(SuiteRow.version).desc()).limit(1))).first()
    if before is None:
        return SuiteChanges(since=None)
    old, new = await _not_in(session, before, suite), await _not_in(session, suite, before)
    # Ids come last, as they may be only positions.
    renamed = _take_alike(old, new, lambda case: case.whole)
    edited = _take_alike(old, new, lambda case: case.asked) + _take_alike(old, new, lambda case: case.id)
    found: dict[ChangeKind, list[_Pair]] = {
        "edited": edited,
        "added": [(None, case) for case in new],
        "removed": [(case, None) for case in old],
        "renamed": [(was, now) for was, now in renamed if was and now and was.id != now.id],
    }
    examples = [
        CaseChange(
            kind=kind, before=await _case(session, before, was), after=await _case(session, suite, now)
        )
        for kind, pairs in found.items()
        if kind != "renamed"
        for was, now in pairs[:_EXAMPLES]
    ]
    counts = {kind: len(pairs) for kind, pairs in found.items() if pairs}
    return SuiteChanges(since=before.version, counts=counts, examples=examples)


async def _not_in(session: Session, suite: SuiteRow, other: SuiteRow) -> list[_Outline]:
    """The database leaves out those that stand unchanged in the other, which is usually nearly all."""
    twin = aliased(CaseRow)
    tags, content = cast(col(CaseRow.tags), Text), cast(col(CaseRow.content), Text)
    is_same = and_(cast(col(twin.tags), Text) == tags, cast(col(twin.content), Text) == content)
    unchanged = select(twin.id).where(twin.suite_id == other.id, twin.id == CaseRow.id, is_same).exists()
    query = select(CaseRow.id, tags, content).where(CaseRow.suite_id == suite.id, ~unchanged)
    outlines = []
    for start in range(0, suite.case_count, _CASES_AT_ONCE):
        within = col(CaseRow.position).between(start, start + _CASES_AT_ONCE - 1)
        for case_id, its_tags, text in await session.exec(
            query.where(within).order_by(col(CaseRow.position))
        ):
            fields = orjson.loads(text)
            asked = orjson.dumps([fields.get("input"), fields.get("params")])
            whole = orjson.dumps([orjson.loads(its_tags), fields], option=orjson.OPT_SORT_KEYS)
            outlines.append(_Outline(case_id, hash(whole), hash(asked)))
    return outlines


def _take_alike(old: list[_Outline], new: list[_Outline], key: Callable[[_Outline], Hashable]) -> list[_Pair]:
    """Pairs them off in order, and leaves the rest in the lists."""
    waiting: dict[Hashable, deque[_Outline]] = defaultdict(deque)
    for case in old:
        waiting[key(case)].append(case)
    pairs = [(alike.popleft(), case) for case in new if (alike := waiting.get(key(case)))]
    for cases, taken in ((old, {was for was, _ in pairs}), (new, {now for _, now in pairs})):
        cases[:] = [case for case in cases if case not in taken]
    return [*pairs]


async def _case(session: Session, suite: SuiteRow, outline: _Outline | None) -> Case | None:
    if outline is None:
        return None
    row = await session.get_one(CaseRow, (suite.id, outline.id))
    return Case(id=row.id, tags=row.tags, **row.content)


async def runs_of(session: Session, suite: SuiteRow, *, cursor: str | None, limit: int) -> Page[SuiteRun]:
    """Newest first, without those that only hold a gate's own work."""
    query = select(RunRow).where(RunRow.suite_id == suite.id, col(RunRow.judging).is_(None))
    found = (await session.exec(newest_first(query, RunRow, labels={}, cursor=cursor, limit=limit))).all()
    rows, next_cursor = cut_page(found, limit, lambda row: row.id)
    items = [SuiteRun.model_validate(row, from_attributes=True) for row in rows]
    return Page(items=items, next_cursor=next_cursor)
