"""The trajectory metrics: what an episode's calls show without asking a judge."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from sluicegate.core.case import Case
from sluicegate.core.episode.action_check import action_problem, canonical
from sluicegate.core.episode.environment import Action, ActionSpec
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.scoring.paths import REFERENCE_PATH, edit_distance, listed_actions

__all__ = [
    "CALL_METRICS",
    "METRICS",
    "METRICS_VERSION",
    "PATH_METRICS",
    "TRAJECTORY",
    "action_problem",
    "call_metrics",
    "trajectory_caveat",
    "trajectory_metrics",
    "trajectory_score",
]

METRICS_VERSION = "2"
TRAJECTORY = "trajectory"
CALL_METRICS = ("valid_actions", "error_recovery", "repeated_actions", "loops", "distinct_results")
PATH_METRICS = ("path_distance", "path_efficiency")
METRICS = frozenset({TRAJECTORY, *CALL_METRICS, *PATH_METRICS})

_LOOP_LENGTH = 3


def trajectory_metrics(steps: Sequence[Step], actions: Sequence[ActionSpec], case: Case) -> dict[str, float]:
    """Empty without actions."""
    return call_metrics(steps, actions, case) if actions else {}


def call_metrics(steps: Sequence[Step], actions: Sequence[ActionSpec], case: Case) -> dict[str, float]:
    """`CALL_METRICS`, with `PATH_METRICS` if the case has a reference path. Replies in words don't count."""
    steps = [step for step in steps if not step.action.is_reply]
    count = len(steps)
    calls = [(step.action.name, _identity(step.action, place)) for place, step in enumerate(steps)]
    failed = [step.error is not None for step in steps]
    valid = sum(action_problem(step.action, actions) is None for step in steps)
    recovered = sum(this and not following for this, following in pairwise(failed))
    metrics = {
        "valid_actions": valid / count if count else 1.0,
        "error_recovery": recovered / sum(failed) if any(failed) else 1.0,
        "repeated_actions": (count - len(set(calls))) / count if count else 0.0,
        "loops": float(sum(len(list(streak)) >= _LOOP_LENGTH for _, streak in groupby(calls))),
        "distinct_results": len({canonical(step.observation) for step in steps}) / count if count else 0.0,
    }
    if reference := listed_actions(case, REFERENCE_PATH):
        metrics["path_distance"] = float(edit_distance([name for name, _ in calls], reference))
        metrics["path_efficiency"] = len(reference) / count if count else 0.0
    return metrics


def _identity(action: Action, place: int) -> object:
    """Malformed calls repeat each other only where the model is known to have written the same."""
    if action.name or action.arguments:
        return canonical(action.arguments)
    return place if action.written is None else action.written


def trajectory_caveat(scores: Mapping[str, float | None], whose: str = "") -> str | None:
    """For a high `trajectory` beside a failed task, which it must not seem to make up for."""
    task, trajectory = scores.get("task"), scores.get(TRAJECTORY)
    if task is None or trajectory is None or not task < 0.5 <= trajectory:
        return None
    return (
        f"{f'For the {whose}, trajectory' if whose else 'trajectory'} is {trajectory:.2f} while task is "
        f"{task:.2f}. It measures how cleanly an agent acts, not what it achieves: one that submits at once, "
        "having done nothing, gets 1."
    )


def trajectory_score(
    *,
    valid_actions: float,
    error_recovery: float,
    repeated_actions: float,
    loops: float,
    judged: Sequence[float] = (),
) -> float:
    """The composite in [0, 1]. `judged` holds the built-in rubric's `COMPOSITE_CRITERIA`."""
    mean = (valid_actions + error_recovery + sum(judged)) / (2 + len(judged))
    return min(1.0, max(0.0, mean - 0.2 * repeated_actions - 0.1 * loops))
