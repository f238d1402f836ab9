"""Follows one signal through the cases: its rule and its figures."""

from array import array
from enum import Enum, auto
from math import nan

from sluicegate.stats.betting import LowerBound, MeanTest
from sluicegate.stats.decision import SignalResult
from sluicegate.stats.means import Mean, SideMeans, tidy
from sluicegate.stats.measures import measure_of
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Policy, Signal, Verdict
from sluicegate.stats.reading import ReadingPlan
from sluicegate.stats.rules import CountRule, JudgedRule, MinimumRule, SequentialRule, ThresholdRule
from sluicegate.stats.stops import Answers

_NAMED_CASES = 20


class Finding(Enum):
    """Where a signal stands. All but the first four leave it open."""

    PASSED = auto()
    REGRESSED = auto()
    UNDER_MINIMUM = auto()
    OVER_TOTAL = auto()
    NO_SCORES = auto()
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
    """One signal's state after the pairs read so far.

    `plan` is for the cases that the signal covers. `is_preference` says that the sides were scored against
    each other, and `is_judged` has it allow for a pairwise judge's noise.
    """

    def __init__(
        self,
        signal: Signal,
        policy: Policy,
        plan: ReadingPlan,
        block_alpha: float,
        *,
        is_preference: bool,
        is_judged: bool,
    ) -> None:
        self.signal = signal
        self.measure = measure_of(signal)
        self.is_preference = is_preference
        self.policy = policy
        self.plan = plan
        self._block_alpha = block_alpha
        self.sides = SideMeans()
        self.usual_gain = Mean()
        self._case_ids: list[str] = []
        self._errored: set[int] = set()
        self.worst_gains = array("d")
        """The candidate's gain in each pair, with errored repeats filled in against it. NaN if skipped."""
        self.worst_drops = array("d")
        """The baseline's gain, with errored repeats filled in against the baseline."""
        self.counted = 0
        """The pairs that weren't skipped."""
        self._is_judged = is_judged
        self.orders_differ = array("d")
        self.rule = self.new_rule()
        self._minimum = MinimumRule(signal.minimum, policy.alpha, plan) if signal.minimum else None
        self.baseline_answers, self.candidate_answers = Answers(), Answers()
        self.mostly_answered = MinimumRule(0.5, policy.alpha, plan)
        """Whether the baseline answers in half of its episodes."""
        self._least_gain, self._least_drop = LowerBound(self._test_of), LowerBound(self._test_of)

    def new_rule(self) -> CountRule | SequentialRule | ThresholdRule:
        if self.signal.max_regressions is not None:
            return CountRule(self.signal.max_regressions, self.measure.accepted, self.plan.cases)
        if not self.policy.is_test:
            return ThresholdRule(-self.measure.accepted, self.plan.pairs)
        if self._is_judged:
            alphas = self.policy.alpha, self._block_alpha
            return JudgedRule(self.measure, self.plan, *alphas, self.orders_differ)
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
        return self.baseline_answers.share_missing > 0.5

    @property
    def allowed_total(self) -> float:
        """The loss in the totals that approval allows."""
        return self.measure.accepted if not self.policy.is_test else self.measure.caught

    def add(self, pair: Pair) -> bool:
        """Returns whether the pair is errored."""
        if self.signal.counts and self.pairs < self.plan.cases:
            self._case_ids.append(pair.case_id)
        if pair.is_skipped:
            self._skip()
            return False
        self.counted += 1
        pair = pair.as_seen_by(self.signal.score)
        worst, best, baseline, candidate = self.measure.gain(pair)
        self.sides.add(baseline, candidate)
        if baseline.mean is not None and candidate.mean is not None:
            self.usual_gain.add(self.measure.between(baseline.mean, candidate.mean))
        if errored := baseline.errored or candidate.errored:
            self._errored.add(self.pairs % self.plan.cases)
        self.worst_gains.append(worst)
        self.worst_drops.append(-best)
        if self._is_judged:
            self.orders_differ.append(pair.orders_differ)
        self.rule.add(worst, best)
        if self._minimum:
            self._minimum.add(candidate.low, candidate.high)
        answered = self.baseline_answers.add(pair.baseline_stops)
        if pair.baseline_stops:
            self.mostly_answered.add(answered, answered)
        self.candidate_answers.add(pair.candidate_stops)
        return errored

    def _skip(self) -> None:
        self.worst_gains.append(nan)
        self.worst_drops.append(nan)
        for rule in filter(None, (self.rule, self._minimum, self.mostly_answered)):
            rule.skip()

    def finding(self) -> Finding:
        is_through = self.pairs == self.plan.pairs
        minimum = self._minimum.outcome if self._minimum else "approve"
        if self.rule.outcome == "block":
            return Finding.REGRESSED
        if minimum == "block" and is_through:
            return Finding.UNDER_MINIMUM
        if not (self.sides.baseline.count and self.sides.candidate.count):
            return Finding.NO_SCORES
        if self.lacks_baseline and self._minimum:
            return self._finding_by(self._minimum)
        has_totals = not (self.signal.counts or self.lacks_baseline)
        totals_allow = not has_totals or self.measure.totals_allow(self.sides, self.allowed_total)
        if is_through and not totals_allow:
            return Finding.OVER_TOTAL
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
        return self.counted < self.policy.min_cases and not self.signal.counts

    def _finding_by(self, minimum: MinimumRule) -> Finding:
        """Doing no worse than a baseline that didn't answer shows nothing, so the minimum decides."""
        if minimum.outcome == "block":
            return Finding.UNDER_MINIMUM
        if self._has_too_few:
            return Finding.TOO_FEW_CASES
        # Until the last case, the baseline may yet turn out to answer most.
        if self.rule.outcome is None and (self.pairs < self.plan.cases or self.signal.counts):
            return Finding.RULE_OPEN
        return Finding.PASSED if minimum.outcome else Finding.MINIMUM_OPEN

    def verdict(self) -> Verdict | None:
        return _VERDICTS.get(self.finding())

    @property
    def is_futile(self) -> bool:
        """Further pairs can bring no block, and what keeps the signal from approval will stay."""
        if not self.plan.replays:
            return False
        finding = self.finding()
        return finding is Finding.NO_SCORES or (self.signal.counts and finding is Finding.RULE_OPEN)

    def least_gain(self) -> float:
        # A bound keeps its best value so far, so after a lucky start it could lie beyond the mean.
        return min(self._least_gain.given(self.worst_gains), self.usual_gain.value or 0.0)

    def result(self, verdict: Verdict | None) -> SignalResult:
        baseline, candidate = self.sides.means
        figures = {"lower": None, "upper": None}
        if (usual := self.usual_gain.value) is not None:
            most = max(-self._least_drop.given(self.worst_drops), usual)
            figures |= self.measure.bounds(self.sides, self.least_gain(), usual, most)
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
            delta=tidy(self.sides.delta),
            verdict=verdict,
            cases=min(self.pairs, self.plan.cases),
            errored=self.errored,
            evidence=self.rule.evidence(),
        )
