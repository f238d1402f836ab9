"""The index from a tag to a run's episodes. SQL can't fold letter case as `tag_key` does."""

import hashlib
from collections.abc import Iterable
from functools import cache

from sqlalchemy import Text, cast
from sqlmodel import col, select

from sluicegate.core.case import tag_key
from sluicegate.store.bulk import insert_rows
from sluicegate.store.database import Session
from sluicegate.store.paging import CHUNK
from sluicegate.store.tables import CaseRow, EpisodeTagRow, RunRow


def tag_digest(tag: str) -> int:
    """A tag may be longer than an index allows."""
    return int.from_bytes(hashlib.blake2b(tag_key(tag).encode(), digest_size=8).digest(), signed=True)


async def index_tags(session: Session, run: RunRow, episodes: Iterable[tuple[int, str]]) -> None:
    """`episodes` are the positions and case ids of a run's new episodes."""
    tagged = select(CaseRow.id, CaseRow.tags).where(
        CaseRow.suite_id == run.suite_id, cast(col(CaseRow.tags), Text) != "[]"
    )
    digest, digests = cache(tag_digest), dict[str, tuple[int, ...]]()
    async for cases in (await session.stream(tagged)).partitions(CHUNK):
        digests |= {case_id: tuple(set(map(digest, tags))) for case_id, tags in cases}
    rows = (
        {"run_id": run.id, "tag_digest": each, "position": position}
        for position, case_id in episodes
        for each in digests.get(case_id, ())
    )
    if digests:
        await insert_rows(session, EpisodeTagRow, rows)
