"""What a run's replies were taken for under the match `class`, and the figures that follow."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from sqlalchemy import select, true
from sqlmodel import col

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import Conflict, EpisodeError
from sluicegate.core.text.json_text import as_text
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.matching.classes import class_key, distinct_classes
from sluicegate.matching.expected import alternatives, expected
from sluicegate.matching.matches import Extraction, answered_class
from sluicegate.resources.classes import ClassFigures, Confusion, RunClasses
from sluicegate.store.database import Session, among
from sluicegate.store.paging import CHUNK
from sluicegate.store.tables import CaseRow, EpisodeRow, RunRow, TurnRow, table_of


class ClassMatch(NamedTuple):
    score: str
    extraction: Extraction


class Outcome(NamedTuple):
    case_id: str
    expected: str
    answered: str | None


def class_match_of(run: RunRow) -> ClassMatch:
    """The environment's, or else the first scorer's."""
    record, profile = run.record, BUILT_IN.get(run.environment)
    matches = [(scorer.name, scorer.comparison) for scorer in record.scorers]
    if profile:
        options = profile.read_options(record.environment.options)
        matches.insert(0, (profile.answer_score, profile.task_match(options)))
    for score, comparison in matches:
        if comparison and comparison[0] == "class":
            return ClassMatch(score, comparison[1])
    raise Conflict(f"run {run.id} has no classes, as it isn't scored with the match 'class'")


async def read_classes(session: Session, run: RunRow, case_ids: Any = None) -> RunClasses:
    """`case_ids` is a query that narrows it. Only the replies that missed are read."""
    match = class_match_of(run)
    score = col(EpisodeRow.scores)[match.score].as_float()
    episodes, cases = table_of(EpisodeRow).c, table_of(CaseRow).c
    played = episodes.id, episodes.case_id, episodes.stop_reason
    query = (
        select(*played, score.label("score"), cases.content)
        .where(cases.suite_id == run.suite_id, cases.id == episodes.case_id)
        .where(episodes.run_id == run.id, episodes.status == "scored", score.is_not(None))
        .where(true() if case_ids is None else episodes.case_id.in_(case_ids))
    )
    reader, outcomes = _Reader(match.extraction), list[Outcome]()
    connection = await session.connection()
    async for rows in (await connection.stream(query)).partitions(CHUNK):
        misses = [row.id for row in rows if not row.score and row.stop_reason == StopReason.DONE]
        outcomes += await asyncio.to_thread(reader.outcomes, rows, await _last_replies(session, misses))
    return await asyncio.to_thread(figures_of, outcomes)


async def _last_replies(session: Session, episode_ids: Sequence[str]) -> dict[str, str]:
    turns = table_of(TurnRow).c
    replies = among(session, turns.episode_id, episode_ids), turns.kind == "reply"
    query = select(turns.episode_id, turns.messages).where(*replies).order_by(turns.number)
    found = await (await session.connection()).execute(query)
    return {each: as_text(messages[0].get("content") or "") if messages else "" for each, messages in found}


class _Reader:
    """A classifier gives few different replies, so each is read once."""

    def __init__(self, extraction: Extraction) -> None:
        self._extraction = extraction
        self._spellings = distinct_classes(extraction.classes or ())
        self._answered, self._spelled = cache(self._class_in), cache(self._spelling_of)

    def outcomes(self, rows: Sequence[Any], replies: Mapping[str, str]) -> list[Outcome]:
        outcomes = []
        for row in rows:
            accepted = alternatives(expected(row.content["target"], self._extraction.field))
            wanted = self._spelled(as_text(accepted[0]))
            given = self._answered(replies[row.id]) if row.id in replies else None
            miss = None if given == wanted else given  # The stored score has the last word.
            outcomes.append(Outcome(row.case_id, wanted, wanted if row.score else miss))
        return outcomes

    def _spelling_of(self, name: str) -> str:
        return self._spellings.setdefault(class_key(name), name.strip())

    def _class_in(self, reply: str) -> str | None:
        try:
            name = answered_class(reply, self._extraction)
        except EpisodeError:  # `extract` took too long this time.
            return None
        return name and self._spelled(name)


def figures_of(outcomes: Sequence[Outcome]) -> RunClasses:
    pairs = Counter((outcome.expected, outcome.answered) for outcome in outcomes)
    targets = Counter(outcome.expected for outcome in outcomes)
    answers = Counter(outcome.answered for outcome in outcomes if outcome.answered is not None)
    cases = defaultdict[str, set[str]](set)
    for outcome in outcomes:
        cases[outcome.expected].add(outcome.case_id)
    classes = [
        class_figures(name, len(cases[name]), targets[name], answers[name], pairs[name, name])
        for name in targets.keys() | answers.keys()
    ]
    confusions = [
        Confusion(expected=wanted, answered=given, episodes=episodes)
        for (wanted, given), episodes in pairs.items()
        if wanted != given
    ]
    return RunClasses(
        macro_f1=fmean(each.f1 for each in classes) if classes else None,
        classes=sorted(classes, key=lambda each: (each.f1, -each.episodes, each.name)),
        confusions=sorted(confusions, key=lambda each: (-each.episodes, each.expected, each.answered or "")),
    )


def class_figures(
    name: str, cases: int = 0, episodes: int = 0, given: int = 0, right: int = 0
) -> ClassFigures:
    """`given` counts the episodes that answered with it, rightly or not."""
    return ClassFigures(
        name=name,
        cases=cases,
        episodes=episodes,
        right=right,
        recall=right / episodes if right else 0.0,
        precision=right / given if right else 0.0,
        f1=2 * right / (episodes + given) if right else 0.0,
    )
