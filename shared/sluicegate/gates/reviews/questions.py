"""What people are asked of a pair. A mark is kept under a digest of all that it rests on."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from sqlmodel import select

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ANSWER, REPLY
from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject
from sluicegate.gates.reviews.material import context_of, images_of
from sluicegate.gates.side_guards.protocol import Sides
from sluicegate.lanes.state import EpisodeState
from sluicegate.specs.requests import EnvironmentSpec
from sluicegate.specs.reviews import ReviewRecord
from sluicegate.store.database import Session, among
from sluicegate.store.plays.turns import Play, plays_of, read_turns
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import CaseRow, RunRow


class Reply(NamedTuple):
    episode: EpisodeState
    text: str
    key: str


class Mark(NamedTuple):
    value: float | None
    """`None` where the answer was to skip."""
    answer: tuple[float | None, float | None]
    """The whole answer that it came in, in the order in which the replies were shown."""


class Question(NamedTuple):
    """One repeat of each side."""

    input: Any
    target: Any
    baseline: Reply
    candidate: Reply
    context: str | None
    images: list[str]

    @property
    def replies(self) -> tuple[Reply, Reply]:
        return self.baseline, self.candidate

    @property
    def is_tie(self) -> bool:
        return self.baseline.text == self.candidate.text


async def questions_of(
    session: Session, review: ReviewRecord, pairs: Sequence[Sides]
) -> list[list[Question]]:
    """For each pair. There are none where a side has only errored episodes."""
    scored = [[[each for each in side if each.status == "scored"] for side in sides] for sides in pairs]
    episodes = [episode for sides in scored for side in sides for episode in side]
    if not episodes:
        return [[] for _ in pairs]
    turns = await read_turns(session, [episode.id for episode in episodes])
    plays = {episode_id: plays_of(stored)[-1] for episode_id, stored in turns.items()}
    run = await session.get_one(RunRow, episodes[0].run_id)
    environment = run.record.environment
    wanted = among(session, CaseRow.id, {episode.case_id for episode in episodes})
    rows = await session.exec(select(CaseRow).where(CaseRow.suite_id == run.suite_id, wanted))
    cases = {row.id: row.content for row in rows}
    return [
        [_question(review, cases[old.case_id], environment, plays, old, new) for old, new in _matched(*sides)]
        for sides in scored
    ]


def _matched(
    baseline: Sequence[EpisodeState], candidate: Sequence[EpisodeState]
) -> Iterator[tuple[EpisodeState, EpisodeState]]:
    """Every repeat is in one at least, though a side may have fewer."""
    if len(baseline) < len(candidate):
        return zip(cycle(baseline), candidate, strict=False)
    return zip(baseline, cycle(candidate), strict=False)


def _question(
    review: ReviewRecord,
    case: JsonObject,
    environment: EnvironmentSpec,
    plays: dict[str, Play],
    old: EpisodeState,
    new: EpisodeState,
) -> Question:
    asked = case.get("input")
    if asked is None:
        asked = plays[old.id].first_observation
    whole = Case(id=old.case_id, **case)
    context = context_of(whole, environment)
    old_text, new_text = _text_of(plays[old.id]), _text_of(plays[new.id])

    def reply(episode: EpisodeState, text: str, other: str) -> Reply:
        against = other if review.mode == "pairwise" else None
        return Reply(episode, text, digest_of([review.question, asked, context, case, text, against]))

    replies = reply(old, old_text, new_text), reply(new, new_text, old_text)
    return Question(asked, case.get("target"), *replies, context, images_of(whole))


def _text_of(play: Play) -> str:
    """All that the agent said and did, without the ids of calls, which could tell its provider."""
    lines = []
    for turn in play.replies:
        if said := turn.messages[0].get("content"):
            lines.append(as_text(said).strip())
        for step in turn.full_steps():
            if step.action.name not in (ANSWER, REPLY):
                call = f"{step.action.name} {as_text(step.action.arguments)}"
                lines.append(f"[calls {call}]\n[gets {as_text(step.observation)}]")
            elif step.action.name == REPLY and step.observation and turn is not play.replies[-1]:
                lines.append(f"[the user says {as_text(step.observation)}]")
    lines += [f"[returns {as_text(reply)}]" for reply in play.app_replies if not isinstance(reply, str)]
    return "\n\n".join(lines)
