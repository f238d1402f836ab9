"""The match scorer, and the misses that a more lenient match would accept."""

from collections.abc import Mapping
from functools import partial

from sluicegate.core.episode.trajectory import Score, StopReason, Trajectory
from sluicegate.core.scoring.matching.matches import Extraction, Match, match_answer
from sluicegate_worker.runtime.threads import run_match


async def match_trajectory(trajectory: Trajectory, match: Match, extraction: Extraction) -> Score:
    if trajectory.stop_reason != StopReason.DONE:
        return Score(0.0, f"the agent gave no final answer ({trajectory.stop_reason})")
    case = trajectory.case
    compare = partial(match_answer, trajectory.answer, case.target, match, extraction, case.metadata)
    return await run_match(match, extraction, compare)


async def near_misses(
    trajectory: Trajectory, matches: Mapping[str, tuple[Match, Extraction]], scores: Mapping[str, float]
) -> list[str]:
    """The scores that `exact` made 0 and `text` would make 1."""
    return [
        name
        for name, (match, extraction) in matches.items()
        if match == "exact"
        and scores.get(name) == 0
        and (await match_trajectory(trajectory, "text", extraction)).value
    ]
