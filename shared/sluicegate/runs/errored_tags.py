"""The tags that a ranking by score would lose, as their episodes errored."""

from collections import Counter, defaultdict
from typing import Any

import orjson
from sqlalchemy import Text, cast, func, update
from sqlmodel import col, select

from sluicegate.core.case import tag_key
from sluicegate.core.values import JsonObject
from sluicegate.store.database import Database, Session
from sluicegate.store.tables import CaseRow, EpisodeRow, RunRow

_MOST_TAGS = 100


async def with_errored_tags(database: Database, run: RunRow, summary: JsonObject) -> JsonObject:
    """An ended run's summary. They are worked out at the first asking, and kept in it."""
    if "errored_tags" in summary or not (summary.get("errors") and summary.get("by_tag")):
        return summary
    async with database.read() as session:
        summary = summary | {"errored_tags": await _errored_tags(session, run)}
    async with database.write() as session:
        unchanged = update(RunRow).where(col(RunRow.id) == run.id, col(RunRow.epoch) == run.epoch)
        await session.exec(unchanged.values(summary=summary))
    return summary


async def _errored_tags(session: Session, run: RunRow) -> dict[str, int]:
    alike: tuple[Any, Any] = cast(col(CaseRow.tags), Text), col(EpisodeRow.status)
    query = select(*alike, func.count()).group_by(*alike)
    query = query.where(
        EpisodeRow.run_id == run.id, CaseRow.suite_id == run.suite_id, CaseRow.id == EpisodeRow.case_id
    )
    episodes, spellings = defaultdict[str, Counter[str]](Counter), dict[str, str]()
    for listed, status, number in await session.exec(query):
        for key, tag in {tag_key(tag): tag for tag in orjson.loads(listed)}.items():
            episodes[status][key] += number
            spellings[key] = max(tag, spellings.get(key, tag))
    lost = [(spellings[key], n) for key, n in episodes["errored"].items() if key not in episodes["scored"]]
    return dict(sorted(lost, key=lambda each: (-each[1], each[0]))[:_MOST_TAGS])
