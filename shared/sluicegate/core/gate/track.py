"""Follows one signal through the cases: its rule, its guards and its figures."""

from array import array
from collections import Counter
from enum import Enum, auto

from sluicegate.core.gate.betting import LowerBound, MeanTest
from sluicegate.core.gate.decision import SignalResult
from sluicegate.core.gate.measures import measure_of
from sluicegate.core.gate.pairs import Pair
from sluicegate.core.gate.policy import Policy, Signal, Verdict
from sluicegate.core.gate.reading import ReadingPlan
from sluicegate.core.gate.rules import CountRule, MinimumRule, SequentialRule, ThresholdRule
from sluicegate.core.gate.signals import checks_answers
from sluicegate.core.gate.stops import lacks_answer
from sluicegate.core.gate.tally import ROUNDING, Mean, Tally, tidy

_NAMED_CASES = 20
_MORE_SILENCE = 0.05
"""By how much more of its episodes the candidate may give no answer, where usage alone decides."""


class Finding(Enum):
    """Where a signal stands. All but the first four leave it open."""

    PASSED = auto()
    REGRESSED = auto()
    UNDER_MINIMUM = auto()
    OVER_TOTAL = auto()
    NO_SCORES = auto()
    UNANSWERED = auto()
    CANDIDATE_SILENT = auto()
    ALL_WORST = auto()
    TOO_FEW_CASES = auto()
    RULE_OPEN = auto()
    MINIMUM_OPEN = auto()
    TOTAL_OPEN = auto()


_VERDICTS: dict[Finding, Verdict] = {
    Finding.PASSED: "approve",
    Finding.REGRESSED: "block",
    Finding.UNDER_MINIMUM: "block",
    Finding.OVER_TOTAL: "block",
}


class Track:
    """One signal's state after the pairs read so far. `plan` is for the cases that the signal covers."""

    def __init__(self, signal: Signal, policy: Policy, plan: ReadingPlan, block_alpha: float) -> None:
        self.signal = signal
        self.measure = measure_of(signal)
        self.policy = policy
        self.plan = plan
        self._block_alpha = block_alpha
        self.tally = Tally()
        self.usual_gain = Mean()
        self._case_ids: list[str] = []
        self._errored: set[int] = set()
        self.worst_gains = array("d")
        """The candidate's gain in each pair, with errored repeats filled in against the candidate."""
        self.worst_drops = array("d")
        """The baseline's gain, with errored repeats filled in against the baseline."""
        self.rule = self.new_rule()
        self._minimum = MinimumRule(signal.minimum, policy.alpha, plan) if signal.minimum else None
        self.baseline_episodes = self.candidate_episodes = 0
        self.unanswered = Counter[str]()
        """The baseline's episodes that gave no answer, by stop reason."""
        self.candidate_unanswered = Counter[str]()
        self._watches_silence = signal.is_usage and not checks_answers(policy)
        self._mostly_answered = MinimumRule(0.5, policy.alpha, plan)
        self._least_gain, self._least_drop = LowerBound(self._test_of), LowerBound(self._test_of)

    def new_rule(self) -> CountRule | SequentialRule | ThresholdRule:
        if self.signal.max_regressions is not None:
            return CountRule(self.signal.max_regressions, self.measure.accepted, self.plan.cases)
        if self.policy.rule == "threshold":
            return ThresholdRule(-self.measure.accepted, self.plan.pairs)
        return SequentialRule(self.measure, self.plan, self.policy.alpha, self._block_alpha)

    def _test_of(self, null_mean: float) -> MeanTest:
        return self.plan.test(null_mean, self.policy.alpha, self.measure.caught - self.measure.accepted)

    @property
    def pairs(self) -> int:
        return len(self.worst_gains)

    @property
    def errored(self) -> int:
        return len(self._errored)

    @property
    def regressed_cases(self) -> list[str]:
        """Of a signal that counts them."""
        places = self.rule.regressed if isinstance(self.rule, CountRule) else ()
        return [self._case_ids[place] for place in sorted(places)]

    @property
    def lacks_baseline(self) -> bool:
        """Over half of the baseline's episodes gave no answer."""
        return 2 * self.unanswered.total() > self.baseline_episodes

    @property
    def allowed_total(self) -> float:
        """The loss in the totals that approval allows."""
        return self.measure.accepted if self.policy.rule == "threshold" else self.measure.caught

    def add(self, pair: Pair) -> bool:
        """Returns whether the pair is errored."""
        worst, best, baseline, candidate = self.measure.gain(pair)
        self.tally.add(baseline, candidate)
        if baseline.mean is not None and candidate.mean is not None:
            self.usual_gain.add(self.measure.between(baseline.mean, candidate.mean))
        if errored := baseline.errored or candidate.errored:
            self._errored.add(self.pairs % self.plan.cases)
        if self.signal.counts and self.pairs < self.plan.cases:
            self._case_ids.append(pair.case_id)
        self.worst_gains.append(worst)
        self.worst_drops.append(-best)
        self.rule.add(worst, best)
        if self._minimum:
            self._minimum.add(candidate.low, candidate.high)
        silent = list(filter(lacks_answer, pair.baseline_stops))
        self.baseline_episodes += len(pair.baseline_stops)
        if silent:
            self.unanswered.update(silent)
        answered = 1 - len(silent) / (len(pair.baseline_stops) or 1)
        self._mostly_answered.add(answered, answered)
        if self._watches_silence:
            self.candidate_episodes += len(pair.candidate_stops)
            self.candidate_unanswered.update(filter(lacks_answer, pair.candidate_stops))
        return errored

    def finding(self) -> Finding:
        is_through = self.pairs == self.plan.pairs
        minimum = self._minimum.outcome if self._minimum else "approve"
        totals_allow = self.signal.counts or self.measure.totals_allow(self.tally, self.allowed_total)
        if self.rule.outcome == "block":
            return Finding.REGRESSED
        if minimum == "block" and is_through:
            return Finding.UNDER_MINIMUM
        if not (self.tally.baseline.count and self.tally.candidate.count):
            return Finding.NO_SCORES
        if self.lacks_baseline:
            return self._finding_without_baseline()
        if is_through and not totals_allow:
            return Finding.OVER_TOTAL
        if self._candidate_is_silent:
            return Finding.CANDIDATE_SILENT
        if self.tally.baseline.value == self.tally.candidate.value == self.measure.worst_score:
            return Finding.ALL_WORST
        if self.rule.outcome == "approve" and minimum == "block":
            return Finding.UNDER_MINIMUM
        if self._has_too_few:
            return Finding.TOO_FEW_CASES
        if self.rule.outcome is None:
            return Finding.RULE_OPEN
        if not totals_allow:
            return Finding.TOTAL_OPEN
        return Finding.PASSED if minimum else Finding.MINIMUM_OPEN

    @property
    def _has_too_few(self) -> bool:
        return self.pairs < self.policy.min_cases and not self.signal.counts

    @property
    def _candidate_is_silent(self) -> bool:
        """Giving no answer is cheap and quick, and no other signal would notice."""
        if not self.candidate_unanswered:
            return False
        usual = self.unanswered.total() / (self.baseline_episodes or 1)
        return self.candidate_unanswered.total() / self.candidate_episodes > usual + _MORE_SILENCE + ROUNDING

    def _finding_without_baseline(self) -> Finding:
        """Doing no worse than a baseline that didn't answer shows nothing, so only a minimum can decide."""
        if self._minimum is None:
            return Finding.UNANSWERED
        if self._minimum.outcome == "block":
            return Finding.UNDER_MINIMUM
        if self._has_too_few:
            return Finding.TOO_FEW_CASES
        # Until the last case, the baseline may yet turn out to answer most.
        if self.rule.outcome is None and (self.pairs < self.plan.cases or self.signal.counts):
            return Finding.RULE_OPEN
        return Finding.PASSED if self._minimum.outcome else Finding.MINIMUM_OPEN

    def verdict(self) -> Verdict | None:
        return _VERDICTS.get(self.finding())

    @property
    def is_futile(self) -> bool:
        """Further pairs can bring no block, and what keeps the signal from approval will stay."""
        approved = self.rule.outcome == "approve"
        if not (approved or self.plan.replays):
            return False
        finding = self.finding()
        if finding is Finding.UNANSWERED:
            return approved and self._mostly_answered.outcome == "block"
        if not self.plan.replays:
            return False
        if finding is Finding.NO_SCORES or (self.signal.counts and finding is Finding.RULE_OPEN):
            return True
        return approved and finding in (Finding.ALL_WORST, Finding.CANDIDATE_SILENT)

    def least_gain(self) -> float:
        # A bound keeps its best value so far, so after a lucky start it could lie beyond the mean.
        return min(self._least_gain.given(self.worst_gains), self.usual_gain.value or 0.0)

    def result(self, verdict: Verdict | None) -> SignalResult:
        baseline, candidate = self.tally.means
        figures = {"lower": None, "upper": None}
        if (usual := self.usual_gain.value) is not None:
            most = max(-self._least_drop.given(self.worst_drops), usual)
            figures |= self.measure.bounds(self.tally, self.least_gain(), usual, most)
        regressed = self.regressed_cases
        return SignalResult(
            **self.signal.model_dump(exclude={"better", "scale"}),
            **figures,
            better=self.signal.better or "higher",
            scale=self.signal.scale or "difference",
            regressions=len(regressed) if self.signal.counts else None,
            regressed_cases=regressed[:_NAMED_CASES],
            baseline=tidy(baseline),
            candidate=tidy(candidate),
            delta=tidy(self.tally.delta),
            verdict=verdict,
            cases=min(self.pairs, self.plan.cases),
            errored=self.errored,
            evidence=self.rule.evidence(),
        )
