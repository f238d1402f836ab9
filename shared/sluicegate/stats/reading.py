"""Which pairs a gate reads, when it may decide, and how far ahead it may spend."""

from math import ceil

from sluicegate.stats.betting import BettingTest, MeanTest, RoundsTest
from sluicegate.stats.policy import MOST_ROUNDS, Policy

LEAD_PAIRS = 32
_USUAL_PAIRS = 2_000


class ReadingPlan:
    """Each case once, with its repeats averaged. Pair `n` is of the case at `n % cases`."""

    replays = False

    def __init__(self, policy: Policy, cases: int) -> None:
        self.cases = self.pairs = cases
        self._policy = policy

    def test(self, null_mean: float, alpha: float, margin: float) -> MeanTest:
        """One that is valid for values that are read in this way."""
        return BettingTest(null_mean, alpha, self.pairs)

    def may_decide(self, read: int) -> bool:
        return self._policy.early_stop or read == self.pairs

    def horizon(self, read: int, concurrency: int | None, episodes_per_pair: int) -> int:
        """The pair up to which episodes may be played."""
        if not self._policy.is_test or not self._policy.early_stop:
            return self.pairs
        return min(read + max(read // 2, least_lead(concurrency, episodes_per_pair)), self.pairs)

    def repeats(self, pair: int, of_side: int) -> range:
        """Which of a side's repeats make up the pair, given how many it was asked for."""
        return range(of_side)

    def rounds(self, read: int) -> int | None:
        return None


class Rounds(ReadingPlan):
    """The whole suite again and again, with the next repeat of each side in each round."""

    replays = True

    def __init__(self, policy: Policy, cases: int) -> None:
        super().__init__(policy, cases)
        self.pairs = cases * (policy.max_rounds or 1)

    def test(self, null_mean: float, alpha: float, margin: float) -> MeanTest:
        return RoundsTest(null_mean, alpha, self.cases, margin)

    def may_decide(self, read: int) -> bool:
        return read % self.cases == 0

    def horizon(self, read: int, concurrency: int | None, episodes_per_pair: int) -> int:
        return min(read - read % self.cases + self.cases, self.pairs)

    def repeats(self, pair: int, of_side: int) -> range:
        return range(pair // self.cases, pair // self.cases + 1)

    def rounds(self, read: int) -> int:
        return read // self.cases


def least_lead(concurrency: int | None, episodes_per_pair: int) -> int:
    """How many pairs in play keep the workers busy."""
    return max(LEAD_PAIRS, ceil((concurrency or 0) / max(episodes_per_pair, 1)))


def usual_rounds(policy: Policy, cases: int) -> int:
    return min(ceil(max(_USUAL_PAIRS, policy.min_cases) / cases), MOST_ROUNDS)


def reading_plan(policy: Policy, cases: int, covered: int | None = None) -> ReadingPlan:
    """For a gate's `cases`, or for those among them that a signal has `covered`."""
    if not policy.replays:
        return ReadingPlan(policy, covered or cases)
    rounds = policy.max_rounds or usual_rounds(policy, cases)
    return Rounds(policy.model_copy(update={"max_rounds": rounds}), covered or cases)
