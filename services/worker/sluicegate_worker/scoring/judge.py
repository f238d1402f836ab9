"""Asks a judge for its grades, and never makes one up."""

from collections.abc import Sequence
from statistics import fmean
from typing import Protocol

from sluicegate.core.episode.trajectory import Score, StopReason, Trajectory
from sluicegate.core.errors import EpisodeError
from sluicegate.core.scoring.rubrics import MOST_CALLS_PER_JUDGE
from sluicegate.specs.agent import Agent
from sluicegate.specs.scorers import JudgeSpec
from sluicegate_worker.models.types import ChatRequest, Reply
from sluicegate_worker.scoring.grades import UnreadableGrades, instructions, read_grades, reply_schema
from sluicegate_worker.scoring.transcript import transcript_of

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


async def judge(spec: JudgeSpec, trajectory: Trajectory, calls: JudgeCalls) -> dict[str, Score]:
    """The rubric's score under the scorer's name, and each criterion's under `NAME.criterion`."""
    if not trajectory.steps and trajectory.stop_reason != StopReason.DONE:
        # The model's own failure. A judge might find nothing wrong with an answer that isn't there.
        nothing = Score(0.0, f"not judged: the agent gave no answer ({trajectory.stop_reason})")
        return {spec.name: nothing} | {
            f"{spec.name}.{item.name}": nothing for item in spec.full_rubric.criteria
        }
    stored = list(calls.stored(spec.name))
    halvings, problem, last_text = 0, None, ""
    for turn in range(len(stored) + MOST_CALLS_PER_JUDGE):
        if turn < len(stored):
            reply = stored[turn]
        else:
            reply = await calls.ask(spec.name, spec.agent, _request(spec, trajectory, halvings, problem))
        if reply.failure == StopReason.CONTEXT_OVERFLOW:
            if halvings == _MOST_HALVINGS and turn >= len(stored):
                raise EpisodeError("the transcript doesn't fit the judge's context, even when shortened")
            halvings = min(halvings + 1, _MOST_HALVINGS)
            continue
        try:
            return _scores(spec, _grades(reply, spec, trajectory), trajectory, halvings)
        except UnreadableGrades as error:
            problem, last_text = str(error), reply.text[:_QUOTED_LENGTH]
    raise EpisodeError(
        f"no readable grades in {MOST_CALLS_PER_JUDGE} calls; the last reply was {last_text!r}: {problem}"
    )


def _request(spec: JudgeSpec, trajectory: Trajectory, halvings: int, problem: str | None) -> ChatRequest:
    rubric = spec.full_rubric
    correction = problem and f"Your last reply couldn't be used: {problem}."
    system = "\n\n".join(filter(None, [spec.agent.system_prompt, instructions(rubric), correction]))
    messages = [
        {"role": "system", "content": system},
        {"role": "user", "content": transcript_of(trajectory, halvings).text},
    ]
    schema = reply_schema(rubric) if spec.agent.json_schema else None
    return ChatRequest(messages, schema=schema, occasion="judging")


def _grades(reply: Reply, spec: JudgeSpec, trajectory: Trajectory) -> dict[str, Score]:
    if reply.failure is not None:
        raise UnreadableGrades(f"it ended as {reply.failure}")
    return read_grades(reply.text, spec.full_rubric, trajectory.messages)


def _scores(
    spec: JudgeSpec, grades: dict[str, Score], trajectory: Trajectory, halvings: int
) -> dict[str, Score]:
    value = grades["overall"].value if spec.is_built_in else fmean(grade.value for grade in grades.values())
    lines = [f"{name}: {grade.reason}" for name, grade in grades.items()]
    if halvings and (shortening := transcript_of(trajectory, halvings).shortening):
        lines.insert(0, shortening)
    by_criterion = {f"{spec.name}.{name}": Score(grade.value) for name, grade in grades.items()}
    return {spec.name: Score(value, "\n".join(lines)), **by_criterion}
