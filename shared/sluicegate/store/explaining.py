"""Why an episode scored what it did, where that isn't stored but follows from its case and steps."""

import asyncio
from collections.abc import Sequence

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ANSWER
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.errors import EpisodeError
from sluicegate.core.scoring.matching.matches import match_answer, missed
from sluicegate.envs.answer import AnswerEnvironment, AnswerOptions
from sluicegate.envs.chat import ChatEnvironment, ChatOptions
from sluicegate.envs.chat.pairing import CALLS, pair_episode
from sluicegate.resources import CallPair, Episode
from sluicegate.store.tables import RunRow

_CHECK = "check."


async def explain(episode: Episode, run: RunRow, steps: Sequence[Step]) -> None:
    """Adds `call_pairs`, and a reason for a failed `task` that has none, as those of 0.1.0 don't."""
    case, options = Case.model_validate(episode.case), run.spec["environment"].get("options", {})
    if run.environment == ChatEnvironment.name and CALLS in episode.scores:
        episode.call_pairs = [
            CallPair(
                tool=pair.tool,
                expected=pair.expected and pair.expected.model_dump(),
                step=pair.position,
                fault=pair.fault,
                wrong_arguments=[*dict.fromkeys(filter(None, (each.argument for each in pair.differences)))],
            )
            for pair in pair_episode(case, ChatOptions.model_validate(options), steps) or ()
        ]
    if episode.scores.get("task", 1) >= 1 or "task" in episode.reasons:
        return
    if run.environment == AnswerEnvironment.name:
        # In a thread, as `extract` can take seconds.
        reason = await asyncio.to_thread(_missed_answer, case, AnswerOptions.model_validate(options), steps)
    else:
        failed = [name for name, value in episode.scores.items() if name.startswith(_CHECK) and value < 1]
        names = ", ".join(name.removeprefix(_CHECK) for name in failed)
        reason = f"missed the checks of {names}" if failed else None
    if reason:
        episode.reasons = {"task": reason} | episode.reasons


def _missed_answer(case: Case, options: AnswerOptions, steps: Sequence[Step]) -> str | None:
    answer = next((step.action.arguments["text"] for step in steps if step.action.name == ANSWER), None)
    if answer is None or options.match == "none":
        return missed(case.target, "the agent gave no answer").reason
    try:
        today = match_answer(answer, case.target, options.match, options, case.metadata)
    except EpisodeError:
        return None
    earlier = "an earlier version's matching refused this answer; today's accepts it"
    return today.reason or missed(case.target, earlier).reason
