"""Runs an episode's scorers side by side, and keeps each one's failure to itself."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sluicegate.config import Config
from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.errors import EpisodeError
from sluicegate.core.scoring.metrics import TRAJECTORY, trajectory_score
from sluicegate.core.values import clean_text
from sluicegate.scorers.kind import ScorerKind, Tools
from sluicegate.telemetry.spans import scorer_span
from sluicegate_worker.runtime.slots import Interrupted
from sluicegate_worker.scoring.asking import JudgeCalls
from sluicegate_worker.scoring.tools import RunPython, WorkerTools

__all__ = ["JudgeCalls", "RunPython", "Scoring", "score_episode"]


@dataclass(slots=True)
class Scoring:
    """All of an episode's scores. `reasons` are by score, and `failures` by scorer."""

    scores: dict[str, float]
    reasons: dict[str, str] = field(default_factory=dict)
    failures: dict[str, EpisodeError] = field(default_factory=dict)


async def score_episode(
    trajectory: Trajectory,
    scorers: Sequence[ScorerKind],
    *,
    kept: Mapping[str, float],
    calls: JudgeCalls,
    run_python: RunPython,
    config: Config | None = None,
) -> Scoring:
    """Run the scorers that have no score in `kept`. `Interrupted` is raised once all of them have ended."""
    scoring = Scoring({**kept, **trajectory.scores})
    if due := [spec for spec in scorers if spec.name not in kept]:
        tools = WorkerTools(calls, run_python, config or Config())
        outcomes = await asyncio.gather(
            *(_traced(spec, trajectory, tools) for spec in due), return_exceptions=True
        )
        for spec, outcome in zip(due, outcomes, strict=True):
            _record(scoring, spec.name, outcome)
    _add_composite(scoring.scores, scorers)
    return scoring


def _record(scoring: Scoring, name: str, outcome: dict[str, Score] | BaseException) -> None:
    if isinstance(outcome, dict):
        scoring.scores |= {key: float(score.value) for key, score in outcome.items()}
        scoring.reasons |= {key: clean_text(score.reason) for key, score in outcome.items() if score.reason}
    elif isinstance(outcome, EpisodeError):
        scoring.failures[name] = outcome
    elif isinstance(outcome, Interrupted) or not isinstance(outcome, Exception):
        raise outcome
    else:
        failure = EpisodeError(clean_text(" ".join(f"{type(outcome).__name__}: {outcome}".split())))
        failure.__cause__ = outcome
        scoring.failures[name] = failure


async def _traced(spec: ScorerKind, trajectory: Trajectory, tools: Tools) -> dict[str, Score]:
    with scorer_span(spec.name) as span:
        scores = dict(await spec.score(trajectory, tools))
        value = scores[spec.name].value
        if not 0 <= value <= 1:
            raise EpisodeError(f"a score must lie in [0, 1], but the scorer gave {value}")
        span.scored(value)
        return scores


def _add_composite(scores: dict[str, float], scorers: Sequence[ScorerKind]) -> None:
    scores.pop(TRAJECTORY, None)  # one that came in with the scores may rest on another judge
    judged = [name for scorer in scorers for name in scorer.composite_scores]
    if all(name in scores for name in judged or ["valid_actions"]):
        # An environment without actions has no metrics, and counts as an episode with no calls.
        scores[TRAJECTORY] = trajectory_score(
            valid_actions=scores.get("valid_actions", 1.0),
            error_recovery=scores.get("error_recovery", 1.0),
            repeated_actions=scores.get("repeated_actions", 0.0),
            loops=scores.get("loops", 0.0),
            judged=[scores[name] for name in judged],
        )
