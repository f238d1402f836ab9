"""What the simulations of whole gates share: playing one, and the table of their verdicts."""

import argparse
from collections import Counter
from collections.abc import Callable, Mapping
from random import Random
from typing import NamedTuple

from sluicegate.stats import Comparison, Pair

Outcome = tuple[str | None, int]
"""A verdict, and the pairs that it took."""
Gate = Callable[[Random], Outcome]


class Rates(NamedTuple):
    approve: float
    block: float
    inconclusive: float
    mean_read: float


def play(comparison: Comparison, pair_at: Callable[[int], Pair]) -> Outcome:
    """Gives it only the pairs that it asks for, as the scheduler does."""
    while not comparison.finished:
        for number in comparison.upcoming(64):
            if not comparison.finished and comparison.needs(number):
                comparison.add(pair_at(number), number)
    return comparison.verdict, comparison.pairs_read


def measure(gate: Gate, trials: int, seed: str) -> Rates:
    random = Random(seed)
    outcomes = [gate(random) for _ in range(trials)]
    verdicts = Counter(verdict for verdict, _ in outcomes)
    totals = verdicts["approve"], verdicts["block"], verdicts["inconclusive"], sum(n for _, n in outcomes)
    return Rates(*(total / trials for total in totals))


def print_table(rows: Mapping[str, Gate], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--trials", type=int, default=4000, help="gates for each row")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the rows whose names hold this text")
    arguments = parser.parse_args()
    if arguments.trials < 1:
        parser.error("--trials must be at least 1")
    print("| Gate | Approve | Block | Inconclusive | Mean pairs read |\n|---|---|---|---|---|")
    for name, gate in rows.items():
        if arguments.only in name:
            *shares, read = measure(gate, arguments.trials, f"{arguments.seed}:{name}")
            print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} | {read:.0f} |", flush=True)
