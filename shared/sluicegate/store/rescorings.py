"""Runs that take their trajectories from another run, their source."""

from dataclasses import replace
from typing import NamedTuple

from sqlmodel import col, select

from sluicegate.store.database import Session
from sluicegate.store.ids import counterpart_id
from sluicegate.store.lifecycle import move_episodes
from sluicegate.store.tables import EpisodeRow, RunRow
from sluicegate.store.turns import Play, Turn, plays_of, read_turns


class SourceEpisode(NamedTuple):
    play: Play
    scores: dict[str, float]
    reasons: dict[str, str]

    def copied_turns(self, *, with_judges: bool) -> list[Turn]:
        """They keep what they cost, and are marked so that no run counts it as spent a second time."""
        play = self.play
        turns = [
            play.opening,
            *play.app_calls,
            *play.replies,
            *play.turns_of("user"),
            *filter(None, [play.outcome]),
        ]
        turns += play.turns_of("judge") if with_judges else []
        return [replace(turn, details={**(turn.details or {}), "copied": True}) for turn in turns]


async def source_episode(session: Session, episode_id: str, source_id: str | None) -> SourceEpisode | None:
    """A source that is a rescoring itself may have stopped before it came to this episode."""
    while source_id is not None:
        counterpart = counterpart_id(episode_id, source_id)
        if plays := plays_of((await read_turns(session, [counterpart]))[counterpart]):
            row = await session.get_one(EpisodeRow, counterpart)
            return SourceEpisode(plays[-1], row.scores or {}, row.reasons or {})
        source_id = await session.scalar(select(RunRow.source_run_id).where(RunRow.id == source_id))
    return None


async def inherit_errors(session: Session, run_id: str, source_id: str) -> None:
    """What errored in the source stays so until a retry, since mending it may take a paid call."""
    errored = (EpisodeRow.run_id == source_id, EpisodeRow.status == "errored")
    source = select(EpisodeRow.position, EpisodeRow.error).where(*errored).subquery()
    error = select(source.c.error).where(source.c.position == EpisodeRow.position).scalar_subquery()
    chosen = col(EpisodeRow.position).in_(select(source.c.position))
    await move_episodes(session, run_id, ("pending",), chosen, status="errored", error=error)
