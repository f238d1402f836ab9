"""A drop in a score that no signal tests, as a guard follows it."""

from math import sqrt

from sluicegate.stats.guards.protocol import Standing
from sluicegate.stats.means import ROUNDING
from sluicegate.stats.reading import ReadingPlan

_FEWEST_CASES_LOST = 5


class Drop:
    """The signals may pass within a few cases, too few to show a drop of `limit` in another score.

    So it stands unsure until a test has settled that drop, or the pairs have run out. It must be given each
    of the plan's pairs, through `add` or `skip`. Where many drops are followed at once, one would show by
    chance, so each must also reach some `standard_errors`.
    """

    def __init__(self, limit: float, alpha: float, plan: ReadingPlan, standard_errors: float = 0) -> None:
        self._limit, self._standard_errors = limit, standard_errors
        self._ruled_out = plan.test(-limit, alpha, limit)
        self._shown = plan.test(limit, alpha, limit)
        self._unread = plan.pairs
        self._lost = self._squares = 0.0
        self.pairs = 0

    @property
    def mean(self) -> float:
        return self._lost / self.pairs

    def add(self, loss: float) -> None:
        loss = max(-1.0, min(loss, 1.0))  # No signal has checked that these scores lie from 0 to 1.
        self._ruled_out.add(-loss)
        self._shown.add(loss)
        self._lost += loss
        self._squares += loss * loss
        self._unread -= 1
        self.pairs += 1

    def skip(self) -> None:
        self._ruled_out.skip()
        self._shown.skip()
        self._unread -= 1

    def standing(self) -> Standing | None:
        # Without the test's word, a mean near the limit would pass by chance half the time.
        limit = self._limit if self._ruled_out.rejected else self._limit / 2
        chance = self._standard_errors * sqrt(self._squares)
        if self._lost + ROUNDING >= max(_FEWEST_CASES_LOST, limit * self.pairs, chance):
            return Standing.FAILED if self._shown.rejected else Standing.UNMET
        is_open = self.pairs and self._unread and not self._ruled_out.rejected
        return Standing.UNSURE if is_open else None
