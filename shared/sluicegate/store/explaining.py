"""Why an episode scored what it did, where that isn't stored but follows from its case and steps."""

import asyncio
from collections.abc import Sequence

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Step
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.resources import CallPair, Episode
from sluicegate.store.tables import RunRow

_CHECK = "check."


async def explain(episode: Episode, run: RunRow, steps: Sequence[Step]) -> None:
    """Adds `call_pairs`, and a reason for a failed `task` that has none, as those of 0.1.0 don't."""
    case, options = Case.model_validate(episode.case), run.spec["environment"].get("options", {})
    profile = BUILT_IN.get(run.environment)
    if profile and (pairs := profile.call_pairs(options, case, steps, episode.scores)) is not None:
        episode.call_pairs = [CallPair(**pair) for pair in pairs]
    if episode.scores.get("task", 1) >= 1 or "task" in episode.reasons:
        return
    # In a thread, as `extract` can take seconds.
    reason = await asyncio.to_thread(profile.why_missed, options, case, steps) if profile else None
    failed = [name for name, value in episode.scores.items() if name.startswith(_CHECK) and value < 1]
    if failed and not reason:
        reason = f"missed the checks of {', '.join(name.removeprefix(_CHECK) for name in failed)}"
    if reason:
        episode.reasons = {"task": reason} | episode.reasons
