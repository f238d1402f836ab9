"""Follows one signal through the cases: its rule, its guards and its figures."""

from array import array
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from sluicegate.core.gate.betting import LowerBound
from sluicegate.core.gate.decision import SignalResult
from sluicegate.core.gate.measures import Gain, measure_of
from sluicegate.core.gate.policy import Policy, Signal, Verdict
from sluicegate.core.gate.rules import MinimumRule, SequentialRule, ThresholdRule
from sluicegate.core.gate.stops import lacks_answer
from sluicegate.core.gate.tally import Tally, tidy


class Finding(Enum):
    """Where a signal stands. All but the first three leave it open."""

    PASSED = auto()
    REGRESSED = auto()
    UNDER_MINIMUM = auto()
    NO_SCORES = auto()
    UNANSWERED = auto()
    ALL_ZERO = auto()
    TOO_FEW_CASES = auto()
    RULE_OPEN = auto()
    MINIMUM_OPEN = auto()


_VERDICTS: dict[Finding, Verdict] = {
    Finding.PASSED: "approve",
    Finding.REGRESSED: "block",
    Finding.UNDER_MINIMUM: "block",
}


class Track:
    """One signal's state after the cases read so far."""

    def __init__(self, signal: Signal, policy: Policy, deciding_signals: int, planned: int) -> None:
        self.signal = signal
        self.measure = measure_of(signal)
        self.policy = policy
        self.deciding_signals = deciding_signals
        self.planned = planned
        self.tally = Tally()
        self.errored = 0
        self.worst_gains = array("d")
        """Candidate minus baseline for each case, with errored repeats filled in against the candidate."""
        self.worst_drops = array("d")
        """Baseline minus candidate, with errored repeats filled in against the baseline."""
        self.rule = (
            SequentialRule(self.measure, policy.alpha, deciding_signals, planned)
            if policy.rule == "sequential"
            else ThresholdRule(-self.measure.accepted, planned)
        )
        self._minimum = MinimumRule(signal.minimum, policy.alpha, planned) if signal.minimum else None
        self.baseline_episodes = 0
        self.unanswered = Counter[str]()
        """The baseline's episodes that gave no answer, by stop reason."""
        self._mostly_answered = MinimumRule(0.5, policy.alpha, planned)
        self._least_gain = LowerBound(policy.alpha, planned)
        self._least_drop = LowerBound(policy.alpha, planned)

    @property
    def cases(self) -> int:
        return len(self.worst_gains)

    @property
    def lacks_baseline(self) -> bool:
        """Over half of the baseline's episodes gave no answer."""
        return 2 * self.unanswered.total() > self.baseline_episodes

    def add(self, gain: Gain, baseline_stops: Sequence[str]) -> None:
        worst, best, baseline, candidate = gain
        self.tally.add(baseline, candidate)
        self.errored += baseline.errored or candidate.errored
        self.worst_gains.append(worst)
        self.worst_drops.append(-best)
        self.rule.add(worst, best)
        if self._minimum:
            self._minimum.add(candidate.low, candidate.high)
        silent = list(filter(lacks_answer, baseline_stops))
        self.baseline_episodes += len(baseline_stops)
        if silent:
            self.unanswered.update(silent)
        answered = 1 - len(silent) / (len(baseline_stops) or 1)
        self._mostly_answered.add(answered, answered)

    def finding(self) -> Finding:
        baseline, candidate = self.tally.baseline, self.tally.candidate
        if self.rule.outcome == "block":
            return Finding.REGRESSED
        if not (baseline.count and candidate.count):
            return Finding.NO_SCORES
        if self.lacks_baseline:
            return self._finding_without_baseline()
        if not (baseline.total or candidate.total):
            return Finding.ALL_ZERO
        minimum = self._minimum.outcome if self._minimum else "approve"
        if self.rule.outcome == "approve" and minimum == "block":
            return Finding.UNDER_MINIMUM
        if self.cases < self.policy.min_cases:
            return Finding.TOO_FEW_CASES
        if self.rule.outcome is None:
            return Finding.RULE_OPEN
        return Finding.PASSED if minimum else Finding.MINIMUM_OPEN

    def _finding_without_baseline(self) -> Finding:
        """Doing no worse than a baseline that didn't answer shows nothing, so only a minimum can decide."""
        if self._minimum is None:
            return Finding.UNANSWERED
        if self._minimum.outcome == "block":
            return Finding.UNDER_MINIMUM
        if self.cases < self.policy.min_cases:
            return Finding.TOO_FEW_CASES
        # Until the last case, the baseline may yet turn out to answer most.
        if self.rule.outcome is None and self.cases < self.planned:
            return Finding.RULE_OPEN
        return Finding.PASSED if self._minimum.outcome else Finding.MINIMUM_OPEN

    def verdict(self) -> Verdict | None:
        return _VERDICTS.get(self.finding())

    @property
    def is_futile(self) -> bool:
        """Further cases can bring no block, and the baseline will go on leaving most of them unanswered."""
        return (
            self.rule.outcome == "approve"
            and self._mostly_answered.outcome == "block"
            and self.finding() is Finding.UNANSWERED
        )

    def least_gain(self) -> float:
        return self._least_gain.given(self.worst_gains)

    def result(self, verdict: Verdict | None) -> SignalResult:
        baseline, candidate = self.tally.means
        delta = self.tally.delta
        lower = upper = None
        if delta is not None:
            # A bound keeps its best value so far, so after a lucky start it could lie beyond the mean.
            lower = min(self.least_gain(), delta)
            upper = max(-self._least_drop.given(self.worst_drops), delta)
        return SignalResult(
            **self.signal.model_dump(),
            baseline=tidy(baseline),
            candidate=tidy(candidate),
            delta=tidy(delta),
            lower=tidy(lower),
            upper=tidy(upper),
            verdict=verdict,
            cases=self.cases,
            errored=self.errored,
            evidence=self.rule.evidence(),
        )
