"""The rules and the minimum, each for one signal.

Each takes every case twice: as `worst`, with errored repeats filled in against the candidate, and as `best`,
with them filled in for it. Only the first can lead to approval and only the second to a block.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from sluicegate.stats.betting import BettingTest, MeanTest
from sluicegate.stats.decision import EvidencePoint
from sluicegate.stats.means import ROUNDING
from sluicegate.stats.measures import Measure
from sluicegate.stats.reading import ReadingPlan

Outcome: TypeAlias = Literal["approve", "block"] | None

_MOST_POINTS = 100


class ThresholdRule:
    """Compares the mean of all the planned values with a line."""

    def __init__(self, line: float, planned: int) -> None:
        self._line = line
        self._needed = (line - ROUNDING) * planned
        self._unread = planned
        self._worst = 0.0
        self._best = 0.0
        self.outcome: Outcome = None

    def add(self, worst: float, best: float) -> None:
        self._worst += worst
        self._best += best
        self._unread -= 1
        if not self._unread:
            if self._worst >= self._needed:
                self.outcome = "approve"
            elif self._best < self._needed:
                self.outcome = "block"

    def skip(self) -> None:
        self.add(self._line, self._line)

    def evidence(self) -> list[EvidencePoint]:
        return []


class CountRule:
    """Counts the cases that lost more than `accepted`. A case that is read again counts by its mean."""

    def __init__(self, most: int, accepted: float, cases: int) -> None:
        self._most = most
        self._line = -accepted - ROUNDING
        self._totals = [0.0] * cases
        self._read = 0
        self._errored = False
        self.regressed: set[int] = set()
        """By their place among the signal's cases."""

    def add(self, worst: float, best: float) -> None:
        rounds, case = divmod(self._read, len(self._totals))
        self._read += 1
        self._errored |= worst != best
        self._totals[case] += best
        if self._totals[case] < self._line * (rounds + 1):
            self.regressed.add(case)
        else:
            self.regressed.discard(case)

    def skip(self) -> None:
        self.add(self._line + ROUNDING, self._line + ROUNDING)

    @property
    def outcome(self) -> Outcome:
        if len(self.regressed) > self._most:
            return "block"
        return "approve" if self._read >= len(self._totals) and not self._errored else None

    def evidence(self) -> list[EvidencePoint]:
        return []


class SequentialRule:
    """Races a test for approval against a test for a block. The first to reject wins, and approval a tie."""

    def __init__(self, measure: Measure, plan: ReadingPlan, alpha: float, block_alpha: float) -> None:
        margin = measure.caught - measure.accepted
        self.approve = plan.test(-measure.caught, alpha, margin)
        self.block = plan.test(measure.accepted, block_alpha, margin)
        self.outcome: Outcome = None
        self._points = [self._point()]
        self._stride = 1

    def add(self, worst: float, best: float) -> None:
        if not self.outcome:
            self._note(self._approves(worst), self.block.add(-best))

    def skip(self) -> None:
        if not self.outcome:
            self._note(self._approves(None), self.block.skip())

    def _note(self, approved: bool, blocked: bool) -> None:
        if approved or blocked:
            self.outcome = "approve" if approved else "block"
        if self.approve.seen % self._stride == 0:
            self._points.append(self._point())
            if len(self._points) >= _MOST_POINTS:
                self._points = self._points[::2]
                self._stride *= 2

    def _approves(self, worst: float | None) -> bool:
        return self.approve.skip() if worst is None else self.approve.add(worst)

    def ways_to_decide(self, gains: Sequence[float]) -> list[tuple[MeanTest, Sequence[float]]]:
        """Each test, with the values that it would make of these gains."""
        return [(self.approve, gains), (self.block, [-gain for gain in gains])]

    def evidence(self) -> list[EvidencePoint]:
        now = self._point()
        points = self._points if self._points[-1] == now else [*self._points, now]
        return [
            EvidencePoint(
                cases=cases,
                approve=round(approve / self.approve.threshold, 4),
                block=round(block / self.block.threshold, 4),
            )
            for cases, approve, block in points
        ]

    def _point(self) -> tuple[int, float, float]:
        return self.approve.seen, self.approve.log_wealth, self.block.log_wealth


class JudgedRule(SequentialRule):
    """For a pairwise judge, whose noise shrinks a loss: a pair whose orders differ is charged one margin.

    Judges also follow position between equal replies, so ruling out half the margin will do without a charge.
    `orders_differ` has an entry for each pair by the time that it is added.
    """

    def __init__(
        self,
        measure: Measure,
        plan: ReadingPlan,
        alpha: float,
        block_alpha: float,
        orders_differ: Sequence[float],
    ) -> None:
        self._margin = measure.caught - measure.accepted
        self._orders_differ = orders_differ
        self._added = 0
        self._half = plan.test(self._margin / 2 - measure.caught, alpha, self._margin / 2)
        self.uncharged = plan.test(-measure.caught, alpha, self._margin)
        """Decides nothing, but tells whether the charge made the difference."""
        super().__init__(measure, plan, alpha, block_alpha)

    def _charged(self, gain: float, pair: int) -> float:
        return max(-1.0, gain - self._margin * self._orders_differ[pair])

    def _approves(self, worst: float | None) -> bool:
        if worst is None:
            self.uncharged.skip()
            return self.approve.skip() | self._half.skip()
        self.uncharged.add(worst)
        self._added += 1
        return self.approve.add(self._charged(worst, self._added - 1)) | self._half.add(worst)

    def ways_to_decide(self, gains: Sequence[float]) -> list[tuple[MeanTest, Sequence[float]]]:
        charged = [self._charged(gain, pair) for pair, gain in enumerate(gains)]
        return [(self.approve, charged), (self._half, gains), (self.block, [-gain for gain in gains])]

    def _point(self) -> tuple[int, float, float]:
        return self.approve.seen, max(self.approve.log_wealth, self._half.log_wealth), self.block.log_wealth


class MinimumRule:
    """Whether the candidate's mean reaches the minimum.

    The mean of the first cases is noisy, and flatters a candidate that was approved early. So it counts
    before the last case only if a test backs it, or the unread cases can't change the answer. A round
    has every case, so after one the mean so far counts.
    """

    def __init__(self, minimum: float, alpha: float, plan: ReadingPlan) -> None:
        self._line = minimum - ROUNDING
        self._cases = plan.cases
        self._stops_early = not plan.replays
        self._read = 0
        self._worst = 0.0
        self._best = 0.0
        self._above = BettingTest(0, alpha, plan.cases)
        self._below = BettingTest(0, alpha, plan.cases)

    def add(self, worst: float, best: float) -> None:
        self._read += 1
        self._worst += worst
        self._best += best
        if self._stops_early:
            self._above.add(worst - self._line)
            self._below.add(self._line - best)

    def skip(self) -> None:
        self.add(self._line + ROUNDING, self._line + ROUNDING)

    @property
    def outcome(self) -> Outcome:
        planned = max(self._cases, self._read)
        so_far, in_all = self._line * self._read, self._line * planned
        if self._worst >= (so_far if self._above.rejected else in_all):
            return "approve"
        if self._best + (planned - self._read) < in_all:
            return "block"
        return "block" if self._below.rejected and self._best < so_far else None
