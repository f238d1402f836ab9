"""Runs matches, and keeps those that can take long off the event loop."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from sluicegate.core.episode.trajectory import Score, StopReason, Trajectory
from sluicegate.core.scoring.matching.matches import Extraction, Match, match_answer
from sluicegate.core.values import Spec
from sluicegate.envs.answer import AnswerOptions
from sluicegate.specs.scorers import MatchSpec, ScorerSpec

_Result = TypeVar("_Result")

# Each of these threads waits for a process. In the loop's own pool they would hold up all its other work.
_MATH_THREADS = ThreadPoolExecutor(min(4, os.cpu_count() or 1), thread_name_prefix="math")


async def run_match(match: str, extraction: Extraction, compare: Callable[[], _Result]) -> _Result:
    """Call `compare`, which makes this match, where it holds up nothing else."""
    if match == "math":
        return await asyncio.get_running_loop().run_in_executor(_MATH_THREADS, compare)
    # A user's regular expression may run until its time limit.
    return await asyncio.to_thread(compare) if extraction.extract else compare()


async def match_trajectory(trajectory: Trajectory, match: Match, extraction: Extraction) -> Score:
    if trajectory.stop_reason != StopReason.DONE:
        return Score(0.0, f"the agent gave no final answer ({trajectory.stop_reason})")
    case = trajectory.case
    compare = partial(match_answer, trajectory.answer, case.target, match, extraction, case.metadata)
    return await run_match(match, extraction, compare)


async def near_misses(
    trajectory: Trajectory, options: Spec, scorers: Sequence[ScorerSpec], scores: Mapping[str, float]
) -> list[str]:
    """The scores that `exact` made 0 and `text` would make 1. `options` are the environment's."""
    matches: dict[str, MatchSpec | AnswerOptions] = {
        spec.name: spec for spec in scorers if isinstance(spec, MatchSpec)
    }
    if isinstance(options, AnswerOptions):
        matches["task"] = options
    return [
        name
        for name, spec in matches.items()
        if spec.match == "exact"
        and scores.get(name) == 0
        and (await match_trajectory(trajectory, "text", spec)).value
    ]
