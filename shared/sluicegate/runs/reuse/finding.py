"""Chooses, for each episode of a run that is about to be stored, a stored play that can stand for it."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlmodel import col, select

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.registry import Registry
from sluicegate.runs.rescoring.keys import play_keys, serving_cases
from sluicegate.runs.reuse.served import Served, last_served
from sluicegate.scorers.versions import free_scores, scores_of_environment
from sluicegate.specs.records import RunRecord
from sluicegate.store.database import Session
from sluicegate.store.suites import all_cases, digest_of
from sluicegate.store.tables import UNFINISHED, EpisodeRow, RunRow, SuiteRow


class Wanted(NamedTuple):
    """The run that is about to be stored."""

    record: RunRecord
    score_sources: Mapping[str, JsonObject]
    cases: Sequence[Case]
    cases_digest: str
    most_repeats: int
    """More than its record's, if it may be played in rounds."""


class StoredPlay(NamedTuple):
    episode_id: str
    played_at: datetime | None
    is_scored: bool
    """If not, it was cut short or its scorer failed, and it is carried on as a retry would."""
    served: Served | None


@dataclass(slots=True)
class FoundPlays:
    plays: dict[tuple[str, int], StoredPlay] = field(default_factory=dict)
    """By the wanted case and repeat."""
    superseded_by: Served | None = None
    """Set if plays were left out because this model answers now."""

    @property
    def source_ids(self) -> dict[tuple[str, int], str]:
        """For `add_run`."""
        return {place: play.episode_id for place, play in self.plays.items()}

    @property
    def repeats(self) -> int:
        return max((repeat + 1 for _, repeat in self.plays), default=0)

    @property
    def whole(self) -> int:
        """How many need no call to the agent."""
        return sum(play.is_scored for play in self.plays.values())


_Offer = dict[tuple[str, int], StoredPlay]


async def find_plays(
    session: Session, registry: Registry, wanted: Wanted, runs: Sequence[RunRow], since: datetime | None
) -> FoundPlays:
    """`runs` are of the wanted agent, and where several have a play, the first is preferred.

    With `since`, only plays that were made since then, and by the model that was last seen to answer.
    """
    cases = _ServingCases(registry, wanted, await asyncio.to_thread(_keys, registry, wanted, wanted.record))
    offers = [
        await _offer_of(session, run, await cases.of(session, run), wanted.most_repeats, since)
        for run in runs
        if _plays_alike(run, wanted)
    ]
    found = FoundPlays()
    if since and any(offers) and (now := await last_served(session, wanted.record.agent_json, since)):
        current = _answered_by(now, offers)
        if sum(map(len, current)) < sum(map(len, offers)):
            offers, found.superseded_by = current, now
    found.plays = _best_of(offers, cases.keys)
    return found


def _plays_alike(run: RunRow, wanted: Wanted) -> bool:
    """Scores that only play can tell must be the work of the same version, and calls must have been seen."""
    ours, theirs = wanted.score_sources, run.score_sources
    from_play = scores_of_environment(ours, wanted.record) - free_scores(ours, wanted.record)
    return (
        run.environment == wanted.record.environment.name
        and all(theirs.get(name) == ours[name] for name in from_play)
        and ("valid_actions" in theirs) == ("valid_actions" in ours)
    )


def _keys(
    registry: Registry, wanted: Wanted, record: RunRecord, cases: Sequence[Case] | None = None
) -> dict[str, str]:
    """Under the wanted agent's name, as the same code may have had another."""
    return play_keys(registry, record.replacing(agent=wanted.record.agent_json), cases or wanted.cases)


@dataclass(slots=True)
class _ServingCases:
    """For each case of a stored run, the wanted case that it serves. Most runs share their cases."""

    registry: Registry
    wanted: Wanted
    keys: dict[str, str]
    _known: dict[str, dict[str, str]] = field(default_factory=dict)

    async def of(self, session: Session, run: RunRow) -> dict[str, str]:
        record, digest = run.record, (await session.get_one(SuiteRow, run.suite_id)).digest
        setting = digest_of([digest, record.environment.options, record.limits.max_turns, record.paired_seed])
        if setting not in self._known:
            cases = None if digest == self.wanted.cases_digest else await all_cases(session, run.suite_id)
            try:
                stored = await asyncio.to_thread(_keys, self.registry, self.wanted, record, cases)
            except InvalidInput:  # Today's environment refuses that run's options.
                stored = {}
            self._known[setting] = {own: served for served, own in serving_cases(self.keys, stored).items()}
        return self._known[setting]


async def _offer_of(
    session: Session, run: RunRow, serves: Mapping[str, str], most_repeats: int, since: datetime | None
) -> _Offer:
    played_at, status = col(EpisodeRow.played_at), col(EpisodeRow.status)
    episodes = select(EpisodeRow.id, EpisodeRow.case_id, EpisodeRow.repeat).where(
        EpisodeRow.run_id == run.id,
        EpisodeRow.repeat < most_repeats,
        status.not_in(UNFINISHED),
        played_at >= since if since else played_at.is_not(None) | (status == "scored"),
    )
    rows = await (await session.connection()).execute(
        episodes.add_columns(played_at, status, col(EpisodeRow.usage))
    )
    return {
        (serves[row.case_id], row.repeat): StoredPlay(
            row.id, row.played_at, row.status == "scored", Served.of(row.usage)
        )
        for row in rows
        if row.case_id in serves
    }


def _answered_by(now: Served, offers: list[_Offer]) -> list[_Offer]:
    """After a change, a play that names no model counts only if it is later than one by today's."""
    named = [(play.served, play.played_at) for offer in offers for play in offer.values() if play.served]
    if not any(served.differs_from(now) for served, _ in named):
        return offers
    first = min((time for served, time in named if time and not served.differs_from(now)), default=None)

    def is_current(play: StoredPlay) -> bool:
        if play.served:
            return not play.served.differs_from(now)
        return bool(first and play.played_at and play.played_at >= first)

    return [{place: play for place, play in offer.items() if is_current(play)} for offer in offers]


def _best_of(offers: Sequence[_Offer], keys: Mapping[str, str]) -> _Offer:
    """Cases that look the same to the agent all take from one run, or copies of a play could count twice."""
    best: dict[tuple[str, int], _Offer] = {}
    for offer in offers:
        alike: dict[tuple[str, int], _Offer] = defaultdict(dict)
        for (case_id, repeat), play in offer.items():
            alike[keys[case_id], repeat][case_id, repeat] = play
        for group, plays in alike.items():
            if group not in best or _worth(plays) > _worth(best[group]):
                best[group] = plays
    return {place: play for plays in best.values() for place, play in plays.items()}


def _worth(plays: _Offer) -> tuple[int, int]:
    return sum(play.is_scored for play in plays.values()), len(plays)
