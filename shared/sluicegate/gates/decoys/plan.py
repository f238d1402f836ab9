"""Which of a gate's deciding scores are tried on decoys."""

from collections.abc import Sequence
from typing import NamedTuple

from sluicegate.envs.catalog import BUILT_IN
from sluicegate.gates.decoys.choosing import DECOY, MOST_JUDGED_DECOYS
from sluicegate.specs.requests import Workload
from sluicegate.specs.scorers import ScorerSpec
from sluicegate.stats.policy import Policy, Signal
from sluicegate.stats.signals import TASK, signals_of


class TriedScore(NamedTuple):
    signal: Signal
    scorer: ScorerSpec | None
    """`None` for the environment's `task`."""

    @property
    def is_paid(self) -> bool:
        return self.scorer is not None and not self.scorer.is_free


def tried_scores(policy: Policy, candidate: Workload) -> list[TriedScore] | None:
    """`None` if `task` decides and can't be tried, so that the other scores would say too little."""
    tried: dict[str, TriedScore] = {}
    deciding = [signal for signal in signals_of(policy) if not signal.advisory]
    for signal in sorted(deciding, key=lambda signal: signal.tag is not None):
        if signal.score == TASK:
            profile = BUILT_IN.get(candidate.environment.name) if candidate.environment else None
            if profile is None or not profile.scores_any_steps:
                return None
            tried.setdefault(TASK, TriedScore(signal, None))
        elif scorer := _scorer_of(signal.score, candidate.scorers):
            tried.setdefault(signal.score, TriedScore(signal, scorer))
    return [] if DECOY in policy.waive else [*tried.values()]


def most_decoy_calls(policy: Policy, candidate: Workload) -> int:
    scorers = (tried.scorer for tried in tried_scores(policy, candidate) or () if tried.scorer)
    return MOST_JUDGED_DECOYS * sum(scorer.most_calls for scorer in scorers)


def _scorer_of(score: str, scorers: Sequence[ScorerSpec]) -> ScorerSpec | None:
    return next((scorer for scorer in scorers if scorer.reads_case and score in scorer.score_names), None)
