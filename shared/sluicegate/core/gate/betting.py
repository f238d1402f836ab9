"""A test by betting that stays valid whenever it is stopped, and the bound that follows from it.

After Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting".
"""

from collections.abc import Iterable, Sequence
from math import log, log1p, sqrt

_STEPS_PER_UNIT = 200


class BettingTest:
    """Rejects "the mean is at most `null_mean`", wrongly at most `alpha` of the time.

    It takes up to `planned` values in [-1, 1]. Each bet depends only on earlier values, so Ville's
    inequality gives the guarantee; the constants affect only how soon a false claim is rejected.
    """

    def __init__(self, null_mean: float, alpha: float, planned: int) -> None:
        self.null_mean = null_mean
        self.threshold = -log(alpha)
        self.largest_bet = 0.9 / (1 + null_mean)  # no one value can take more than 90% of the wealth
        self.log_wealth = 0.0
        self.seen = 0
        self.rejected = False
        self._planned = planned
        self._sum = 0.0
        self._squares = 0.25

    def next_bet(self) -> float:
        """The larger of the bet that reaches the threshold in time and the one that grows fastest."""
        variance = self._squares / (self.seen + 1)
        in_time = sqrt(2 * (self.threshold - self.log_wealth) / ((self._planned - self.seen) * variance))
        fastest = self._sum / ((self.seen + 50) * variance)
        bet = in_time if in_time > fastest else fastest
        return bet if bet < self.largest_bet else self.largest_bet

    def add(self, value: float) -> bool:
        """Whether the claim is now rejected. A rejection is final."""
        if not self.rejected:
            excess = value - self.null_mean
            self.log_wealth += log1p(self.next_bet() * excess)
            self._sum += excess
            self._squares += excess * excess
            self.seen += 1
            self.rejected = self.log_wealth >= self.threshold
        return self.rejected

    def rejects(self, values: Iterable[float]) -> bool:
        """Add values until the claim is rejected or they run out."""
        return any(map(self.add, values))


class LowerBound:
    """The highest mean, in steps of 0.005 from -1, up to which every mean is rejected.

    Rejections are final, so each call goes on from where the last one stopped.
    """

    def __init__(self, alpha: float, planned: int) -> None:
        self._alpha = alpha
        self._planned = planned
        self._step = -_STEPS_PER_UNIT
        self._test = self._next_test()

    def given(self, values: Sequence[float]) -> float:
        """The bound for `values`, which must begin with the values of the last call."""
        while self._step < _STEPS_PER_UNIT - 1:
            if not self._test.rejects(map(values.__getitem__, range(self._test.seen, len(values)))):
                break
            self._step += 1
            self._test = self._next_test()
        return self._step / _STEPS_PER_UNIT

    def _next_test(self) -> BettingTest:
        return BettingTest((self._step + 1) / _STEPS_PER_UNIT, self._alpha, self._planned)
