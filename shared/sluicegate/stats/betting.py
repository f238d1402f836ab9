"""Tests by betting that stay valid whenever they are stopped, and the bound that follows from them.

After Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting".
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from math import isnan, log, log1p, sqrt

_STEPS_PER_UNIT = 200
_LEAST_EDGE = 1e-12
"""A margin can be so small that it rounds to 0, and a bet may not."""


class MeanTest(ABC):
    """Rejects "the mean is at most `null_mean`", wrongly at most `alpha` of the time."""

    def __init__(self, null_mean: float, alpha: float) -> None:
        self.null_mean = null_mean
        self.threshold = -log(alpha)
        self.log_wealth = 0.0
        self.seen = 0
        self.rejected = False

    @abstractmethod
    def add(self, value: float) -> bool:
        """Take a value in [-1, 1]. Returns whether the claim is now rejected, which is final."""

    def skip(self) -> bool:
        """Pass over a place. The claim's own mean is evidence neither way, and keeps a round whole."""
        return self.add(self.null_mean)

    def rejects(self, values: Iterable[float]) -> bool:
        """Add values until the claim is rejected or they run out."""
        return any(map(self.add, values))


class BettingTest(MeanTest):
    """For the mean of whatever its values are independent draws from.

    It takes up to `planned` values. Each bet depends only on earlier values, so Ville's
    inequality gives the guarantee; the constants affect only how soon a false claim is rejected.
    """

    def __init__(self, null_mean: float, alpha: float, planned: int) -> None:
        super().__init__(null_mean, alpha)
        self.largest_bet = 0.9 / (1 + null_mean)  # no one value can take more than 90% of the wealth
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
        if not self.rejected:
            excess = value - self.null_mean
            self.log_wealth += log1p(self.next_bet() * excess)
            self._sum += excess
            self._squares += excess * excess
            self.seen += 1
            self.rejected = self.log_wealth >= self.threshold
        return self.rejected


class FixedBetTest(MeanTest):
    """Bets alike on every value, so that the worst one costs the share `stake` of the wealth.

    It looks after every `step` values. With a step of one round, it is valid for fixed cases too.
    """

    def __init__(self, null_mean: float, alpha: float, stake: float, step: int) -> None:
        super().__init__(null_mean, alpha)
        self._bet = stake / (1 + null_mean)
        self._step = step

    def add(self, value: float) -> bool:
        if not self.rejected:
            self.log_wealth += log1p(self._bet * (value - self.null_mean))
            self.seen += 1
            self.rejected = self.log_wealth >= self.threshold and not self.seen % self._step
        return self.rejected


class RoundsTest(MeanTest):
    """For the mean of the expected values of fixed `cases`, which come in the same order in every round.

    Each value is set against a guess from its case's earlier rounds, so cases that differ among themselves
    cost no evidence. One bet holds for a whole round, and only over a whole round do the cases' true means
    add up to the suite's. So the wealth counts at a round's end alone.
    """

    def __init__(self, null_mean: float, alpha: float, cases: int, margin: float) -> None:
        super().__init__(null_mean, alpha)
        self.bet = 0.0
        self._margin = margin
        self._totals = [0.0] * cases
        self._running = 0.0
        self._sum = 0.0
        self._squares = 0.0

    def add(self, value: float) -> bool:
        if self.rejected:
            return True
        rounds, case = divmod(self.seen, len(self._totals))
        if not case:
            variance = (self._squares + 3) / (self.seen + 20)
            self.bet = min(0.9, max(self._sum / (self.seen + 50), self._margin, _LEAST_EDGE) / variance)
        guess = min(self._totals[case] / (rounds + 2), 0.9 / self.bet - 1)
        surprise = value - guess
        self._running += self.bet * (guess - self.null_mean) + log1p(self.bet * surprise)
        self._sum += value - self.null_mean
        self._squares += surprise * surprise
        self._totals[case] += value
        self.seen += 1
        if case + 1 == len(self._totals):
            self.log_wealth = self._running
            self.rejected = self.log_wealth >= self.threshold
        return self.rejected


class LowerBound:
    """The highest mean, in steps of 0.005 from -1, up to which every mean is rejected.

    Rejections are final, so each call goes on from where the last one stopped.
    """

    def __init__(self, test_of: Callable[[float], MeanTest]) -> None:
        self._test_of = test_of
        self._step = -_STEPS_PER_UNIT
        self._test = self._next_test()

    def given(self, values: Sequence[float]) -> float:
        """The bound for `values`, which must begin with those of the last call. NaN is a skipped place."""
        while self._step < _STEPS_PER_UNIT - 1:
            new, null_mean = (
                map(values.__getitem__, range(self._test.seen, len(values))),
                self._test.null_mean,
            )
            if not self._test.rejects(null_mean if isnan(value) else value for value in new):
                break
            self._step += 1
            self._test = self._next_test()
        return self._step / _STEPS_PER_UNIT

    def _next_test(self) -> MeanTest:
        return self._test_of((self._step + 1) / _STEPS_PER_UNIT)
