"""Runs an episode's scorers side by side, and keeps each one's failure to itself."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.errors import EpisodeError
from sluicegate.core.scoring.metrics import TRAJECTORY, trajectory_score
from sluicegate.core.scoring.paths import check_path
from sluicegate.core.scoring.rubrics import COMPOSITE_CRITERIA
from sluicegate.core.scoring.usage import check_within
from sluicegate.core.values import clean_text
from sluicegate.specs.agent import Agent
from sluicegate.specs.scorers import JudgeSpec, MatchSpec, PathSpec, PythonScorerSpec, ScorerSpec, WithinSpec
from sluicegate.telemetry.spans import scorer_span
from sluicegate_worker.models.types import ChatRequest, Reply
from sluicegate_worker.runtime.slots import Interrupted
from sluicegate_worker.scoring.asking import JudgeCalls
from sluicegate_worker.scoring.judge import judge
from sluicegate_worker.scoring.matching import match_trajectory

__all__ = ["JudgeCalls", "RunPython", "Scoring", "score_episode"]

RunPython = Callable[[PythonScorerSpec, Trajectory], Awaitable[Score]]


@dataclass(slots=True)
class Scoring:
    """All of an episode's scores. `reasons` and `failures` are by scorer name."""

    scores: dict[str, float]
    reasons: dict[str, str] = field(default_factory=dict)
    failures: dict[str, EpisodeError] = field(default_factory=dict)


class _OneAtATime:
    """So that a kill loses at most one call of an episode, however many judges it has."""

    def __init__(self, calls: JudgeCalls) -> None:
        self._calls, self._turn = calls, asyncio.Lock()

    def stored(self, scorer_name: str) -> Sequence[Reply]:
        return self._calls.stored(scorer_name)

    async def ask(self, scorer_name: str, agent: Agent, request: ChatRequest) -> Reply:
        async with self._turn:
            return await self._calls.ask(scorer_name, agent, request)


async def score_episode(
    trajectory: Trajectory,
    scorers: Sequence[ScorerSpec],
    *,
    kept: Mapping[str, float],
    calls: JudgeCalls,
    run_python: RunPython,
) -> Scoring:
    """Run the scorers that have no score in `kept`. `Interrupted` is raised once all of them have ended."""
    scoring = Scoring({**kept, **trajectory.scores})
    if due := [spec for spec in scorers if spec.name not in kept]:
        in_turn = _OneAtATime(calls)
        outcomes = await asyncio.gather(
            *(_traced(spec, trajectory, in_turn, run_python) for spec in due), return_exceptions=True
        )
        for spec, outcome in zip(due, outcomes, strict=True):
            _record(scoring, spec.name, outcome)
    _add_composite(scoring.scores, scorers)
    return scoring


def _record(scoring: Scoring, name: str, outcome: dict[str, Score] | BaseException) -> None:
    if isinstance(outcome, dict):
        scoring.scores |= {key: float(score.value) for key, score in outcome.items()}
        if reason := outcome[name].reason:
            scoring.reasons[name] = clean_text(reason)
    elif isinstance(outcome, EpisodeError):
        scoring.failures[name] = outcome
    elif isinstance(outcome, Interrupted) or not isinstance(outcome, Exception):
        raise outcome
    else:
        failure = EpisodeError(clean_text(" ".join(f"{type(outcome).__name__}: {outcome}".split())))
        failure.__cause__ = outcome
        scoring.failures[name] = failure


async def _traced(
    spec: ScorerSpec, trajectory: Trajectory, calls: JudgeCalls, run_python: RunPython
) -> dict[str, Score]:
    with scorer_span(spec.name) as span:
        if isinstance(spec, JudgeSpec):
            scores = await judge(spec, trajectory, calls)
        elif isinstance(spec, PathSpec):
            scores = {spec.name: _path(spec, trajectory)}
        elif isinstance(spec, WithinSpec):
            scores = {spec.name: check_within(trajectory.usage, spec.limits, trajectory.stop_reason)}
        elif isinstance(spec, MatchSpec):
            scores = {spec.name: await match_trajectory(trajectory, spec.match, spec)}
        else:
            assert isinstance(spec, PythonScorerSpec)
            scores = {spec.name: await run_python(spec, trajectory)}
        value = scores[spec.name].value
        if not 0 <= value <= 1:
            raise EpisodeError(f"a score must lie in [0, 1], but the scorer gave {value}")
        span.scored(value)
        return scores


def _path(spec: PathSpec, trajectory: Trajectory) -> Score:
    return check_path(
        trajectory.steps,
        trajectory.case,
        required=spec.required,
        forbidden=spec.forbidden,
        ordered=spec.ordered,
    )


def _add_composite(scores: dict[str, float], scorers: Sequence[ScorerSpec]) -> None:
    scores.pop(TRAJECTORY, None)  # one that came in with the scores may rest on another judge
    judge_name = next(
        (spec.name for spec in scorers if isinstance(spec, JudgeSpec) and spec.is_built_in), None
    )
    judged = [f"{judge_name}.{criterion}" for criterion in COMPOSITE_CRITERIA] if judge_name else []
    if all(name in scores for name in judged or ["valid_actions"]):
        # An environment without actions has no metrics, and counts as an episode with no calls.
        scores[TRAJECTORY] = trajectory_score(
            valid_actions=scores.get("valid_actions", 1.0),
            error_recovery=scores.get("error_recovery", 1.0),
            repeated_actions=scores.get("repeated_actions", 0.0),
            loops=scores.get("loops", 0.0),
            judged=[scores[name] for name in judged],
        )
