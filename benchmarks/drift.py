"""How often a check for drift raises an alarm, on simulated scores. A block is an alarm, an approval healthy.

python -m benchmarks.drift [--trials 4000] [--seed 0] [--only TEXT]

A check has 1,000 cases, and the model's score differs between two plays in 10% of them.
"""

from dataclasses import dataclass
from random import Random

from benchmarks.simulation import Gate, Outcome, play, print_table
from sluicegate.specs.deployments import CHECK_BLOCK_ALPHA
from sluicegate.stats import Comparison, Pair
from sluicegate.stats.policy import Policy, Signal

POLICY = Policy(signals=[Signal(score="task")])
PAIRS = {
    (old, new): Pair("", [{"task": float(old)}], [{"task": float(new)}]) for old in (0, 1) for new in (0, 1)
}
ALWAYS_RIGHT = 0.6


@dataclass(frozen=True)
class Check:
    coin_tosses: float
    """The share of cases that the model gets right half of the time."""
    drop: float = 0.0
    """The share that it always got right, and now gets wrong."""
    cases: int = 1000

    def __call__(self, random: Random) -> Outcome:
        comparison = Comparison(POLICY, [()] * self.cases, CHECK_BLOCK_ALPHA / POLICY.alpha)
        return play(comparison, lambda _: self._pair(random))

    def _pair(self, random: Random) -> Pair:
        case = random.random()
        if case < ALWAYS_RIGHT:
            return PAIRS[1, case >= self.drop]
        if case < ALWAYS_RIGHT + self.coin_tosses:
            return PAIRS[random.getrandbits(1), random.getrandbits(1)]
        return PAIRS[0, 0]


ROWS: dict[str, Gate] = {
    "Unchanged, 10% of scores differ between plays": Check(0.2),
    "10 points worse, 10% differ": Check(0.2, drop=0.1),
    "Unchanged, 15% differ": Check(0.3),
    "10 points worse, 15% differ": Check(0.3, drop=0.1),
}

if __name__ == "__main__":
    print_table(ROWS, __doc__)
