"""The index from a tag to a run's episodes. SQL can't fold letter case as `tag_key` does."""

import hashlib
from collections.abc import Iterable
from functools import cache
from itertools import islice

from sqlalchemy import Text, cast
from sqlmodel import col, select

from sluicegate.core.case import tag_key
from sluicegate.store.bulk import insert_rows
from sluicegate.store.database import Session, among
from sluicegate.store.paging import CHUNK
from sluicegate.store.tables import CaseRow, EpisodeTagRow, RunRow


def tag_digest(tag: str) -> int:
    """A tag may be longer than an index allows."""
    return int.from_bytes(hashlib.blake2b(tag_key(tag).encode(), digest_size=8).digest(), signed=True)


async def index_tags(session: Session, run: RunRow, episodes: Iterable[tuple[int, str]]) -> None:
    """`episodes` are the positions and case ids of a run's new episodes."""
    digest, remaining = cache(tag_digest), iter(episodes)
    rows: list[tuple[int, int]] = []
    while chunk := list(islice(remaining, CHUNK)):
        tagged = select(CaseRow.id, CaseRow.tags).where(
            CaseRow.suite_id == run.suite_id,
            among(session, CaseRow.id, {case_id for _, case_id in chunk}),
            cast(col(CaseRow.tags), Text) != "[]",
        )
        digests = {case_id: set(map(digest, tags)) for case_id, tags in await session.exec(tagged)}
        rows += [(each, position) for position, case_id in chunk for each in digests.get(case_id, ())]
    indexed = ({"run_id": run.id, "tag_digest": each, "position": position} for each, position in rows)
    await insert_rows(session, EpisodeTagRow, indexed)
