"""Why an episode scored what it did, where that isn't stored but follows from its case and steps."""

from collections.abc import Sequence

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import CHECK
from sluicegate.core.episode.trajectory import Step, StopReason
from sluicegate.core.scoring.metrics import TRAJECTORY
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.resources import CallPair, Episode
from sluicegate.stats.pairs import lacks_answer
from sluicegate.store.tables import RunRow
from sluicegate.wording.episodes import ending_of


def tell_ending(episode: Episode, run: RunRow) -> None:
    """Adds `ending`, also as the reason for each 0 that it caused: a scorer saw only a missing answer."""
    episode.ending = ending_of(episode, run.record)
    if episode.ending and lacks_answer(episode.stop_reason):
        caused = [name for name in _scores_of_the_answer(episode, run) if episode.scores.get(name) == 0]
        episode.reasons = episode.reasons | dict.fromkeys(caused, episode.ending)


def _scores_of_the_answer(episode: Episode, run: RunRow) -> set[str]:
    """What a plugin said stays, as it may have read a part of a reply."""
    profile = BUILT_IN.get(run.environment)
    names = {"task", profile.answer_score} if profile and profile.scores_any_steps else set()
    if not episode.steps or episode.stop_reason == StopReason.APP_ERROR:
        sources = {name: run.score_sources.get(name, {}).get("scorer") for name in episode.reasons}
        names |= {name for name, scorer in sources.items() if profile and scorer != "python"}
    return names - {TRAJECTORY}


def explain(episode: Episode, run: RunRow, steps: Sequence[Step]) -> None:
    """Adds `call_pairs`, and a reason for a failed `task` whose environment gave none."""
    case, profile = Case.model_validate(episode.case), BUILT_IN.get(run.environment)
    pairs = (
        profile.call_pairs(run.record.environment.options, case, steps, episode.scores) if profile else None
    )
    if pairs is not None:
        episode.call_pairs = [CallPair(**pair) for pair in pairs]
    if episode.scores.get("task", 1) >= 1 or "task" in episode.reasons:
        return
    if failed := [name for name, value in episode.scores.items() if name.startswith(CHECK) and value < 1]:
        reason = f"missed the checks of {', '.join(name.removeprefix(CHECK) for name in failed)}"
        episode.reasons = {"task": reason} | episode.reasons
