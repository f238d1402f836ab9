"""A drop in a score that no signal tests, as a guard follows it."""

from sluicegate.stats.guards.protocol import Standing
from sluicegate.stats.means import ROUNDING
from sluicegate.stats.reading import ReadingPlan

_FEWEST_CASES_LOST = 5


class Drop:
    """The signals may pass within a few cases, too few to show a drop of `limit` in another score.

    So it stands unsure until a test has settled that drop, or the pairs have run out. It must be given each
    of the plan's pairs, through `add` or `skip`.
    """

    def __init__(self, limit: float, alpha: float, plan: ReadingPlan) -> None:
        self._limit = limit
        self._ruled_out = plan.test(-limit, alpha, limit)
        self._shown = plan.test(limit, alpha, limit)
        self._unread = plan.pairs
        self._lost = 0.0
        self.pairs = 0

    @property
    def mean(self) -> float:
        return self._lost / self.pairs

    def add(self, loss: float) -> None:
        loss = max(-1.0, min(loss, 1.0))  # No signal has checked that these scores lie from 0 to 1.
        self._ruled_out.add(-loss)
        self._shown.add(loss)
        self._lost += loss
        self._unread -= 1
        self.pairs += 1

    def skip(self) -> None:
        self._ruled_out.skip()
        self._shown.skip()
        self._unread -= 1

    def standing(self) -> Standing | None:
        # Without the test's word, a mean near the limit would pass by chance half the time.
        limit = self._limit if self._ruled_out.rejected else self._limit / 2
        if self._lost + ROUNDING >= max(_FEWEST_CASES_LOST, limit * self.pairs):
            return Standing.FAILED if self._shown.rejected else Standing.UNMET
        is_open = self.pairs and self._unread and not self._ruled_out.rejected
        return Standing.UNSURE if is_open else None
