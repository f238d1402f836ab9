"""Asks a judge until its reply can be read, and never makes one up."""

from collections.abc import Sequence
from typing import Protocol

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import EpisodeError
from sluicegate.core.images import image_part
from sluicegate.core.scoring.rubrics import MOST_CALLS_PER_JUDGE
from sluicegate.core.values import Message
from sluicegate.scorers.judging.grades import UnreadableGrades
from sluicegate.scorers.judging.question import Answer, Question
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.types import ChatRequest, Reply

_MOST_HALVINGS = 3
_QUOTED_LENGTH = 200


class JudgeCalls(Protocol):
    """One episode's calls to its judges."""

    def stored(self, scorer_name: str) -> Sequence[Reply]:
        """The replies of earlier attempts at this trajectory, oldest first.

        Context overflows belong here too: they tell how far the transcript was shortened afterwards.
        """

    async def ask(self, scorer_name: str, agent: Agent, request: ChatRequest) -> Reply:
        """Call the judge and store its reply. The request already holds the agent's system prompt."""


async def ask(question: Question[Answer], calls: JudgeCalls) -> tuple[Answer, int]:
    """The answer, and how often the material was halved to get it."""
    stored = list(calls.stored(question.name))
    halvings, problem, last_text = 0, None, ""
    for turn in range(len(stored) + MOST_CALLS_PER_JUDGE):
        if turn < len(stored):
            reply = stored[turn]
        else:
            reply = await calls.ask(question.name, question.agent, _request(question, halvings, problem))
        if reply.failure == StopReason.CONTEXT_OVERFLOW:
            if halvings == _MOST_HALVINGS and turn >= len(stored):
                raise EpisodeError("the transcript doesn't fit the judge's context, even when shortened")
            halvings = min(halvings + 1, _MOST_HALVINGS)
            continue
        try:
            if reply.failure is not None:
                raise UnreadableGrades(f"it ended as {reply.failure}")
            return question.read(reply.text), halvings
        except UnreadableGrades as error:
            problem, last_text = str(error), reply.text[:_QUOTED_LENGTH]
    raise EpisodeError(
        f"no readable {question.wanted} in {MOST_CALLS_PER_JUDGE} calls; "
        f"the last reply was {last_text!r}: {problem}"
    )


def _request(question: Question[Answer], halvings: int, problem: str | None) -> ChatRequest:
    correction = problem and f"Your last reply couldn't be used: {problem}."
    system = "\n\n".join(filter(None, [question.agent.system_prompt, question.instructions, correction]))
    text = question.material(halvings)
    parts = [{"type": "text", "text": text}, *map(image_part, question.images)]
    messages: list[Message] = [
        {"role": "system", "content": system},
        {"role": "user", "content": parts if question.images else text},
    ]
    schema = question.schema if question.agent.json_schema else None
    return ChatRequest(messages, schema=schema, occasion="judging")
