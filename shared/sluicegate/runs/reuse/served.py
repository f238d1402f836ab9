"""Which model answered a play. A provider can put another behind the same name."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple, Self

from sqlmodel import col, select

from sluicegate.core.values import JsonObject
from sluicegate.runs.reuse.agents import asking_same_model
from sluicegate.store.database import Session
from sluicegate.store.served import ONLY_MODEL, SERVED, commonest
from sluicegate.store.tables import EpisodeRow, RunRow

_LAST_PLAYS = 20
"""A play that the provider refused names no model, so a few are read."""


class Served(NamedTuple):
    named: tuple[str, ...]
    """By the replies."""
    listed: tuple[str, ...]
    """By a server whose replies only echo the request, if it was asked."""

    @classmethod
    def of(cls, usage: Mapping[str, float] | None) -> Self | None:
        """From an episode's usage. `None` if no reply named a model."""
        named, listed = (tuple(sorted(commonest(usage or {}, prefix))) for prefix in (SERVED, ONLY_MODEL))
        return cls(named, listed) if named else None

    def differs_from(self, other: Self) -> bool:
        return self.named != other.named or bool(self.listed and other.listed and self.listed != other.listed)

    def __str__(self) -> str:
        return ", ".join(map(repr, self.listed or self.named))


async def last_served(session: Session, agent: JsonObject, since: datetime) -> Served | None:
    """In the latest play of any agent that asks for the same model, whatever its prompt."""
    if not agent.get("model"):
        return None
    ended, played_at = col(RunRow.finished_at), col(EpisodeRow.played_at)
    runs = select(RunRow.id, ended).where(*asking_same_model(agent, since))
    latest = None
    for run_id, finished_at in (await session.exec(runs.order_by(ended.desc().nulls_first()))).all():
        if finished_at is not None and finished_at < since:
            break
        plays = select(played_at, EpisodeRow.usage).where(
            EpisodeRow.run_id == run_id, EpisodeRow.status == "scored", played_at >= since
        )
        for time, usage in await session.exec(plays.order_by(played_at.desc()).limit(_LAST_PLAYS)):
            if time and time >= since and (served := Served.of(usage)):
                latest, since = served, time
                break
    return latest
