"""The rules and the minimum, each for one signal.

Each takes every case twice: as `worst`, with errored repeats filled in against the candidate, and as `best`,
with them filled in for it. Only the first can lead to approval and only the second to a block.
"""

from typing import Literal, TypeAlias

from sluicegate.core.gate.betting import BettingTest
from sluicegate.core.gate.decision import EvidencePoint
from sluicegate.core.gate.measures import Measure
from sluicegate.core.gate.reading import ReadingPlan
from sluicegate.core.gate.tally import ROUNDING

Outcome: TypeAlias = Literal["approve", "block"] | None

_MOST_POINTS = 100


class ThresholdRule:
    """Compares the mean of all the planned values with a line."""

    def __init__(self, line: float, planned: int) -> None:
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
        if self.outcome:
            return
        approved, blocked = self.approve.add(worst), self.block.add(-best)
        if approved or blocked:
            self.outcome = "approve" if approved else "block"
        if self.approve.seen % self._stride == 0:
            self._points.append(self._point())
            if len(self._points) >= _MOST_POINTS:
                self._points = self._points[::2]
                self._stride *= 2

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

    @property
    def outcome(self) -> Outcome:
        planned = max(self._cases, self._read)
        so_far, in_all = self._line * self._read, self._line * planned
        if self._worst >= (so_far if self._above.rejected else in_all):
            return "approve"
        if self._best + (planned - self._read) < in_all:
            return "block"
        return "block" if self._below.rejected and self._best < so_far else None
