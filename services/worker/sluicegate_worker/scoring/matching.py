"""The misses that a more lenient match would accept."""

from collections.abc import Mapping
from functools import partial

from sluicegate.core.episode.trajectory import StopReason, Trajectory
from sluicegate.matching.matches import Extraction, Match, match_answer
from sluicegate_worker.runtime.threads import run_match


async def near_misses(
    trajectory: Trajectory, matches: Mapping[str, tuple[Match, Extraction]], scores: Mapping[str, float]
) -> list[str]:
    """The scores that `exact` made 0 and `text` would make 1."""
    if trajectory.stop_reason != StopReason.DONE:
        return []
    case, missed = trajectory.case, []
    for name, (match, extraction) in matches.items():
        if match == "exact" and scores.get(name) == 0:
            as_text = partial(match_answer, trajectory.answer, case.target, "text", extraction, case.metadata)
            if (await run_match("text", extraction, as_text)).value:
                missed.append(name)
    return missed
