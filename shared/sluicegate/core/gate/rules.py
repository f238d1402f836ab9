"""The two rules and the minimum, each for one signal.

Each takes every case twice: as `worst`, with errored repeats filled in against the candidate, and as `best`,
with them filled in for it. Only the first can lead to approval and only the second to a block.
"""

from typing import Literal, TypeAlias

from sluicegate.core.gate.betting import BettingTest
from sluicegate.core.gate.decision import EvidencePoint
from sluicegate.core.gate.measures import Measure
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


class SequentialRule:
    """Races a test for approval against a test for a block. The first to reject wins, and approval a tie."""

    def __init__(self, measure: Measure, alpha: float, deciding_signals: int, planned: int) -> None:
        self.approve = BettingTest(-measure.caught, alpha, planned)
        # Any one signal can block, so they share alpha; approval needs them all, so it need not.
        self.block = BettingTest(measure.accepted, alpha / deciding_signals, planned)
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
    before the last case only if a test backs it, or the unread cases can't change the answer.
    """

    def __init__(self, minimum: float, alpha: float, planned: int) -> None:
        self._line = minimum - ROUNDING
        self._planned = planned
        self._read = 0
        self._worst = 0.0
        self._best = 0.0
        self._above = BettingTest(0, alpha, planned)
        self._below = BettingTest(0, alpha, planned)

    def add(self, worst: float, best: float) -> None:
        self._read += 1
        self._worst += worst
        self._best += best
        self._above.add(worst - self._line)
        self._below.add(self._line - best)

    @property
    def outcome(self) -> Outcome:
        so_far, in_all = self._line * self._read, self._line * self._planned
        if self._worst >= (so_far if self._above.rejected else in_all):
            return "approve"
        if self._best + (self._planned - self._read) < in_all:
            return "block"
        return "block" if self._below.rejected and self._best < so_far else None
