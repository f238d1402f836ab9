"""Reading episodes."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from pydantic import Field
from sqlalchemy import func
from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from sluicegate.core.case import Case
from sluicegate.core.described import Described
from sluicegate.core.episode.environment import CHECK
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import InvalidInput, NotFound, unknown_name
from sluicegate.core.scoring.metrics import TRAJECTORY, trajectory_caveat
from sluicegate.core.scoring.summary import NOISE
from sluicegate.core.text.terminal_codes import without_terminal_codes
from sluicegate.core.values import JsonObject
from sluicegate.lanes.episode_rows import create_missing_episodes, lacks_episodes
from sluicegate.lanes.lifecycle import fetch
from sluicegate.resources import (
    Episode,
    EpisodeStatus,
    EpisodeSummary,
    Page,
)
from sluicegate.runs.explaining import explain, tell_ending
from sluicegate.runs.rows import score_order
from sluicegate.runs.totals import usage_from
from sluicegate.runs.transcripts import transcript_of
from sluicegate.store.database import Database, Session, among
from sluicegate.store.episode_tags import tag_digest
from sluicegate.store.paging import cut_page, position_in
from sluicegate.store.plays.turns import Play, Turn, plays_of, read_turns, usage_of
from sluicegate.store.served import SERVED, commonest
from sluicegate.store.tables import CaseRow, EpisodeRow, EpisodeTagRow, RunRow

_TRANSCRIPTS_AT_ONCE = 100


class EpisodeFilter(Described, allow_inf_nan=False):
    status: EpisodeStatus | None = None
    """Only episodes with this status."""
    case_id: str | None = None
    """Only the tries at this case."""
    tag: str | None = Field(default=None, min_length=1)
    """Only the tries at cases with this tag, in any letter case."""
    stop_reason: StopReason | None = None
    """Only episodes whose play ended for this reason."""
    score: str = Field(default="task", pattern=r'^[^"\\]+$')
    """The score that `min_score` and `max_score` apply to."""
    min_score: float | None = None
    """Only episodes whose `score` is at least this."""
    max_score: float | None = None
    """Only episodes whose `score` is at most this."""

    def check(self, run: RunRow) -> None:
        """Refuse a range on a score that the run can't have, which would match nothing."""
        has_range = self.min_score is not None or self.max_score is not None
        if has_range and self.score not in run.score_sources and not self.score.startswith(CHECK):
            raise InvalidInput(unknown_name("score", self.score, run.score_sources), field="score")

    @property
    def admits_pending(self) -> bool:
        of_a_result = (self.stop_reason, self.min_score, self.max_score)
        return self.status in (None, "pending") and all(value is None for value in of_a_result)


async def create_unreached(database: Database, run_id: str, wanted: EpisodeFilter) -> bool:
    """Before a list ends, create the episodes that a gate hasn't neared. Returns whether there were any."""
    if not wanted.admits_pending:
        return False
    async with database.read() as session:
        if not await lacks_episodes(session, await fetch(session, RunRow, run_id)):
            return False
    async with database.write() as session:
        await create_missing_episodes(session, await fetch(session, RunRow, run_id, lock=True))
    return True


async def list_episodes(
    session: Session, run_id: str, wanted: EpisodeFilter, *, cursor: str | None, limit: int
) -> Page[EpisodeSummary]:
    rows, next_cursor = await _page_of_rows(session, run_id, wanted, cursor, limit)
    suite_id = select(RunRow.suite_id).where(RunRow.id == run_id).scalar_subquery()
    played = CaseRow.suite_id == suite_id, among(session, CaseRow.id, {row.case_id for row in rows})
    tags = dict((await session.exec(select(CaseRow.id, CaseRow.tags).where(*played))).all())
    items = [EpisodeSummary(**_summary_fields(row), tags=tags.get(row.case_id, [])) for row in rows]
    return Page(items=items, next_cursor=next_cursor)


async def count_episodes(session: Session, run_id: str, wanted: EpisodeFilter) -> int:
    query, _ = _matching(run_id, wanted)
    return await session.scalar(query.with_only_columns(func.count(col(EpisodeRow.id)))) or 0


async def read_episode(session: Session, episode_id: str) -> Episode:
    row = await session.get(EpisodeRow, episode_id)
    if row is None:
        raise NotFound(f"there is no episode {episode_id!r}")
    return (await _in_full(session, [row], explained=True))[0]


async def episodes_in_full(database: Database, run_id: str, wanted: EpisodeFilter) -> AsyncIterator[Episode]:
    """A run's episodes with their transcripts. No connection is held while the reader is slow."""
    cursor = None
    while True:
        async with database.read() as session:
            rows, cursor = await _page_of_rows(session, run_id, wanted, cursor, _TRANSCRIPTS_AT_ONCE)
            episodes = await _in_full(session, rows) if rows else []
        for episode in episodes:
            yield episode
        if cursor is None:
            return


async def _page_of_rows(
    session: Session, run_id: str, wanted: EpisodeFilter, cursor: str | None, limit: int
) -> tuple[list[EpisodeRow], str | None]:
    query, position = _matching(run_id, wanted)
    query = query.where(position > position_in(cursor)).order_by(position)
    return cut_page((await session.exec(query.limit(limit + 1))).all(), limit, lambda row: row.position)


def _matching(run_id: str, wanted: EpisodeFilter) -> tuple[SelectOfScalar[EpisodeRow], Any]:
    """The query, and the column to order it by."""
    query, position = select(EpisodeRow).where(EpisodeRow.run_id == run_id), col(EpisodeRow.position)
    if wanted.tag is not None:
        tagged = EpisodeTagRow.run_id == run_id, EpisodeTagRow.tag_digest == tag_digest(wanted.tag)
        query = query.join(EpisodeTagRow, col(EpisodeTagRow.position) == position).where(*tagged)
        position = col(EpisodeTagRow.position)  # So that the tag's index leads.
    for name in ("status", "case_id", "stop_reason"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(getattr(EpisodeRow, name) == str(value))
    score = col(EpisodeRow.scores)[wanted.score].as_float()
    if wanted.min_score is not None:
        query = query.where(score >= wanted.min_score - abs(wanted.min_score) * NOISE)
    if wanted.max_score is not None:
        query = query.where(score <= wanted.max_score + abs(wanted.max_score) * NOISE)
    return query, position


async def _in_full(session: Session, rows: Sequence[EpisodeRow], *, explained: bool = False) -> list[Episode]:
    run = await fetch(session, RunRow, rows[0].run_id)
    turns = await read_turns(session, [row.id for row in rows])
    wanted = among(session, CaseRow.id, {row.case_id for row in rows})
    found = await session.exec(select(CaseRow).where(CaseRow.suite_id == run.suite_id, wanted))
    cases = {case.id: Case(id=case.id, tags=case.tags, **case.content).model_dump() for case in found}
    episodes = []
    for row in rows:
        *abandoned, current = plays_of(turns[row.id]) or [Play(Turn("opening", []))]
        used = usage_of(turns[row.id])
        fields = (
            _summary_fields(row)
            | {"usage": usage_from(used), "served_models": commonest(used, SERVED)}
            | dict(transcript_of(current, run))
        )
        given_up = [transcript_of(play, run) for play in abandoned]
        caveat = trajectory_caveat(row.scores or {})
        stored = {name: without_terminal_codes(reason) for name, reason in (row.reasons or {}).items()}
        reasons = ({TRAJECTORY: caveat} if caveat else {}) | stored
        case = cases[row.case_id]
        episodes.append(Episode(**fields, case=case, tags=case["tags"], reasons=reasons, abandoned=given_up))
        tell_ending(episodes[-1], run)
        if explained:
            explain(episodes[-1], run, current.steps)
    return episodes


def _summary_fields(row: EpisodeRow) -> JsonObject:
    copied = (
        "id",
        "run_id",
        "case_id",
        "repeat",
        "status",
        "stop_reason",
        "error",
        "cause",
        "total_reward",
        "trace_id",
    )
    scores = row.scores or {}
    return {
        **{name: getattr(row, name) for name in (*copied, "started_at", "finished_at")},
        "scores": {name: scores[name] for name in sorted(scores, key=score_order)},
        "attempts": row.attempt,
        "usage": None if row.usage is None else usage_from(row.usage),
        "served_models": commonest(row.usage or {}, SERVED),
    }
