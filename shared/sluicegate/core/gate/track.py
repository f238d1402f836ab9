"""Follows one signal through the cases: its rule, its guards and its figures."""

from array import array
from enum import Enum, auto

from sluicegate.core.gate.betting import LowerBound
from sluicegate.core.gate.decision import SignalResult
from sluicegate.core.gate.rules import MinimumRule, SequentialRule, ThresholdRule
from sluicegate.core.gate.tally import Reading, Tally
from sluicegate.core.policy import Policy, Signal, Verdict


class Finding(Enum):
    """Where a signal stands. All but the first three leave it open."""

    PASSED = auto()
    REGRESSED = auto()
    UNDER_MINIMUM = auto()
    NO_SCORES = auto()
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
            SequentialRule(signal, policy.alpha, deciding_signals, planned)
            if policy.rule == "sequential"
            else ThresholdRule(-signal.tolerance, planned)
        )
        self._minimum = MinimumRule(signal.minimum, policy.alpha, planned) if signal.minimum else None
        self._least_gain = LowerBound(policy.alpha, planned)
        self._least_drop = LowerBound(policy.alpha, planned)

    @property
    def cases(self) -> int:
        return len(self.worst_gains)

    def add(self, baseline: Reading, candidate: Reading) -> None:
        worst, best = candidate.low - baseline.high, candidate.high - baseline.low
        self.tally.add(baseline, candidate)
        self.errored += baseline.errored or candidate.errored
        self.worst_gains.append(worst)
        self.worst_drops.append(-best)
        self.rule.add(worst, best)
        if self._minimum:
            self._minimum.add(candidate.low, candidate.high)

    def finding(self) -> Finding:
        baseline, candidate = self.tally.baseline, self.tally.candidate
        if self.rule.outcome == "block":
            return Finding.REGRESSED
        if not (baseline.count and candidate.count):
            return Finding.NO_SCORES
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

    def verdict(self) -> Verdict | None:
        return _VERDICTS.get(self.finding()) if self.rule.outcome else None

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
            baseline=_tidy(baseline),
            candidate=_tidy(candidate),
            delta=_tidy(delta),
            lower=_tidy(lower),
            upper=_tidy(upper),
            verdict=verdict,
            cases=self.cases,
            errored=self.errored,
            evidence=self.rule.evidence(),
        )


def _tidy(value: float | None) -> float | None:
    """Without floating-point dust or a negative zero."""
    return None if value is None else round(value, 12) + 0.0
