"""How often a gate is wrong when its pairwise judge is noisy and favours the first reply.

python -m benchmarks.pairwise_simulation [--trials 4000] [--seed 0] [--only TEXT]

There are 1,000 cases, of which 40% are true ties. In each order, the noisy judge says `first` without looking
25% of the time and guesses 15% of the time; the careful one, 5% and 3%.
"""

from dataclasses import dataclass
from functools import cache
from random import Random

from benchmarks.simulation import Gate, Outcome, play, print_table
from sluicegate.core.scoring.pairwise import ORDERS, Order, Winner, candidate_share, winner_in
from sluicegate.stats import Comparison, Pair, resolve_signals
from sluicegate.stats.policy import Policy

NAME, CASES = "preference", 1000
POLICY = resolve_signals(Policy(), [NAME], [NAME], pairwise=NAME)
TIED = 0.4
"""The share of cases in which neither reply is better."""


@dataclass(frozen=True)
class Judge:
    says_first: float
    guesses: float

    def answer(self, random: Random, order: Order, better: Winner) -> Winner:
        draw = random.random()
        if draw >= self.says_first + self.guesses:
            return better
        return winner_in(order, "first" if draw < self.says_first else random.choice(["first", "second"]))


@cache
def pair_of(*winners: Winner) -> Pair:
    share = candidate_share(dict(zip(ORDERS, winners, strict=True)))
    return Pair("case", [{NAME: 1 - share}], [{NAME: share}], orders_differ=len(set(winners)) > 1)


def gate_of(judge: Judge, delta: float, policy: Policy = POLICY) -> Gate:
    """`delta` is the share of cases in which the candidate is better, less that in which it is worse."""
    kinds: list[Winner] = ["tie", "candidate", "baseline"]

    def gate(random: Random) -> Outcome:
        suite = random.choices(kinds, [TIED, (1 - TIED + delta) / 2, (1 - TIED - delta) / 2], k=CASES)
        comparison = Comparison(policy, [()] * CASES, pairwise=NAME)
        return play(comparison, lambda n: pair_of(*(judge.answer(random, each, suite[n]) for each in ORDERS)))

    return gate


NOISY, CAREFUL = Judge(says_first=0.25, guesses=0.15), Judge(says_first=0.05, guesses=0.03)
ROWS = {
    "Noisy judge, equal": gate_of(NOISY, 0),
    "Noisy judge, -0.10": gate_of(NOISY, -0.1),
    "Noisy judge, -0.10, waived": gate_of(NOISY, -0.1, POLICY.model_copy(update={"waive": ["judge_noise"]})),
    "Careful judge, equal": gate_of(CAREFUL, 0),
    "Careful judge, -0.10": gate_of(CAREFUL, -0.1),
}

if __name__ == "__main__":
    print_table(ROWS, __doc__)
