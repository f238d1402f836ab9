"""How often a gate is wrong when its pairwise judge is noisy and favours the first reply.

python benchmarks/pairwise_simulation.py [--trials 4000] [--seed 0]
"""

import argparse
from collections import Counter
from functools import cache
from random import Random

from sluicegate.core.gate import Pair, resolve_signals
from sluicegate.core.gate.measures import measure_of
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.reading import reading_plan
from sluicegate.core.gate.rules import SequentialRule
from sluicegate.core.gate.signals import signals_of
from sluicegate.core.scoring.pairwise import ORDERS, Order, Winner, candidate_share, winner_in

NAME, CASES = "preference", 1000
POLICY = resolve_signals(Policy(), [NAME], [NAME], pairwise=NAME)
[SIGNAL] = signals_of(POLICY)
MEASURE = measure_of(SIGNAL)
SAYS_FIRST, GUESSES = 0.25, 0.15
LOOKS = 1 - SAYS_FIRST - GUESSES
TIED = 0.4
"""The share of cases in which neither reply is better."""


def answer(random: Random, order: Order, better: Winner) -> Winner:
    draw = random.random()
    if draw < LOOKS:
        return better
    return winner_in(order, "first" if draw < LOOKS + SAYS_FIRST else random.choice(["first", "second"]))


@cache
def gain_of(*winners: Winner) -> tuple[float, float]:
    share = candidate_share(dict(zip(ORDERS, winners, strict=True)))
    return MEASURE.gain(Pair("case", [{NAME: 1 - share}], [{NAME: share}]))[:2]


def gate(random: Random, delta: float) -> tuple[str, int]:
    """`delta` is the share of cases in which the candidate is better, less that in which it is worse."""
    rule = SequentialRule(MEASURE, reading_plan(POLICY, CASES), POLICY.alpha, POLICY.alpha)
    kinds: list[Winner] = ["tie", "candidate", "baseline"]
    suite = random.choices(kinds, [TIED, (1 - TIED + delta) / 2, (1 - TIED - delta) / 2], k=CASES)
    for read, better in enumerate(suite, 1):
        rule.add(*gain_of(*(answer(random, order, better) for order in ORDERS)))
        if read >= POLICY.min_cases and rule.outcome:
            return rule.outcome, read
    return "inconclusive", CASES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(
        "| True delta | As judged | Approve | Block | Inconclusive | Mean cases read |\n" + "|---" * 6 + "|"
    )
    for delta in (0, -SIGNAL.margin / LOOKS, -SIGNAL.margin):
        random = Random(arguments.seed)
        gates = [gate(random, delta) for _ in range(arguments.trials)]
        verdicts = Counter(verdict for verdict, _ in gates)
        rates = [f"{verdicts[each] / len(gates):.1%}" for each in ("approve", "block", "inconclusive")]
        cases = sum(read for _, read in gates) / len(gates)
        print(f"| {delta:.3f} | {delta * LOOKS:.2f} | {' | '.join(rates)} | {cases:.0f} |", flush=True)


if __name__ == "__main__":
    main()
