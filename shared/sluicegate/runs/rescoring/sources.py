"""The stored play that an episode takes over, with what was made of it there."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sqlmodel import select

from sluicegate.core.case import Case
from sluicegate.core.values import JsonObject
from sluicegate.store.database import Session
from sluicegate.store.plays.turns import Play, Turn, plays_of, read_turns
from sluicegate.store.tables import CaseRow, EpisodeRow, RunRow


class SourceEpisode(NamedTuple):
    play: Play
    case: Case
    score_sources: JsonObject
    is_scored: bool
    """If not, its free scores may be older than its case and its run's `score_sources`."""
    scores: dict[str, float]
    reasons: dict[str, str]
    played_at: datetime | None

    def copied_turns(self, judges: Collection[str]) -> list[Turn]:
        """They keep what they cost, and are marked so that no run counts it as spent a second time."""
        play = self.play
        turns = [
            play.opening,
            *play.app_calls,
            *play.replies,
            *play.turns_of("user"),
            *filter(None, [play.outcome]),
            *(turn for turn in play.turns_of("judge") if turn.detail("scorer") in judges),
        ]
        return [*map(_as_copy, turns)]

    def copied_judgements(self) -> list[Turn]:
        """For an episode that holds only a judge's calls."""
        return [*map(_as_copy, self.play.turns_of("judge"))]


def _as_copy(turn: Turn) -> Turn:
    return replace(turn, details={**(turn.details or {}), "copied": True})


async def source_episode(session: Session, episode_id: str) -> SourceEpisode | None:
    """A source that is a rescoring itself may have stopped before it came to this episode."""
    source_id = await session.scalar(select(EpisodeRow.source_id).where(EpisodeRow.id == episode_id))
    while source_id is not None and (row := await session.get(EpisodeRow, source_id)):
        if plays := plays_of((await read_turns(session, [row.id]))[row.id]):
            of_run = select(RunRow.suite_id, RunRow.score_sources).where(RunRow.id == row.run_id)
            suite_id, sources = (await session.exec(of_run)).one()
            stored = await session.get_one(CaseRow, (suite_id, row.case_id))
            case = Case(id=stored.id, tags=stored.tags, **stored.content)
            return SourceEpisode(
                plays[-1],
                case,
                dict(sources),
                row.status == "scored",
                row.scores or {},
                row.reasons or {},
                row.played_at,
            )
        source_id = row.source_id
    return None
