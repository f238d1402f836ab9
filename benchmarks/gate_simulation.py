"""How often the gate is wrong, and how soon it stops, on simulated scores.

python benchmarks/gate_simulation.py [--trials 4000] [--seed 0]

Each row is seeded gates with the default policy on `task`, whose scores are 0 or 1. Suites have 1,000 cases
unless stated, and the sides differ on 15% of them (25% at -0.20). The last six rows put the candidate exactly
at the margin. In `slow regressions` a case that got worse takes five times as long; in `identical repeats`
each case has five episodes with one outcome; in `lost pairs` 30% of the candidate's regressions end in an
error. The `mistake` rows feed the same rule as a naive harness would.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random

from sluicegate.stats import Comparison, Pair
from sluicegate.stats.policy import Policy

PASS, FAIL = [{"task": 1.0}], [{"task": 0.0}]
BETTER, WORSE = Pair("better", FAIL, PASS), Pair("worse", PASS, FAIL)
BOTH_PASS, BOTH_FAIL = Pair("both pass", PASS, PASS), Pair("both fail", FAIL, FAIL)
REPEATS = 5
IN_FLIGHT = 100
LOST_SHARE = 0.3

Feed = Callable[[list[Pair], Random], Iterable[Pair]]
"""Turns a suite's true outcomes into the pairs that the gate reads."""


def in_order(pairs: list[Pair], _: Random) -> Iterable[Pair]:
    return pairs


def finishing_order(pairs: list[Pair], random: Random) -> list[int]:
    """Pairs start in order, and one that regressed takes five times as long."""
    ends = [
        start + IN_FLIGHT * random.uniform(0.5, 1.5) * (5 if pair is WORSE else 1)
        for start, pair in enumerate(pairs)
    ]
    return sorted(range(len(pairs)), key=ends.__getitem__)


def finished_prefix(pairs: list[Pair], random: Random) -> Iterator[Pair]:
    finished, read = set(), 0
    for position in finishing_order(pairs, random):
        finished.add(position)
        while read in finished:
            yield pairs[read]
            read += 1


def as_they_finish(pairs: list[Pair], random: Random) -> Iterable[Pair]:
    return (pairs[position] for position in finishing_order(pairs, random))


def repeated(pairs: list[Pair], _: Random) -> Iterable[Pair]:
    return (Pair(pair.case_id, [*pair.baseline] * REPEATS, [*pair.candidate] * REPEATS) for pair in pairs)


def repeats_as_cases(pairs: list[Pair], _: Random) -> Iterable[Pair]:
    return (pair for pair in pairs for _repeat in range(REPEATS))


def with_losses(pairs: list[Pair], random: Random) -> Iterable[Pair]:
    """Some of the episodes that regressed end in an error instead."""
    lost = Pair("lost", PASS, [{}])
    return (lost if pair is WORSE and random.random() < LOST_SHARE else pair for pair in pairs)


def losses_dropped(pairs: list[Pair], random: Random) -> Iterable[Pair]:
    return (pair for pair in with_losses(pairs, random) if pair.candidate[0])


@dataclass(frozen=True)
class Scenario:
    delta: float
    differing: float = 0.15
    """The share of cases that only one side passes."""
    cases: int = 1000
    feed: Feed = in_order
    rule: str = "sequential"


@dataclass(frozen=True)
class Rates:
    approve: float
    block: float
    inconclusive: float
    mean_cases: float


EQUAL, AT_MARGIN = Scenario(0.0), Scenario(-0.05)
SCENARIOS = {
    "+0.10": Scenario(0.10),
    "0": EQUAL,
    "-0.025": Scenario(-0.025),
    "-0.05": AT_MARGIN,
    "-0.10": Scenario(-0.10),
    "-0.20": Scenario(-0.20, differing=0.25),
    "0, 200 cases": replace(EQUAL, cases=200),
    "0, 500 cases": replace(EQUAL, cases=500),
    "0, 200 cases, threshold rule": replace(EQUAL, cases=200, rule="threshold"),
    "-0.05, slow regressions": replace(AT_MARGIN, feed=finished_prefix),
    "-0.05, identical repeats": replace(AT_MARGIN, feed=repeated),
    "-0.05, lost pairs": replace(AT_MARGIN, feed=with_losses),
}
# The same three hazards handled carelessly, to show that they are hazards.
MISTAKES = {
    "mistake: pairs read as they finish": replace(AT_MARGIN, feed=as_they_finish),
    "mistake: repeats counted as cases": replace(AT_MARGIN, feed=repeats_as_cases),
    "mistake: lost pairs dropped": replace(AT_MARGIN, feed=losses_dropped),
}


def kinds_of_pair(delta: float, differing: float) -> tuple[list[Pair], list[float]]:
    """With the chance of each."""
    better, worse, agreeing = (differing + delta) / 2, (differing - delta) / 2, 1 - differing
    return [BETTER, WORSE, BOTH_PASS, BOTH_FAIL], [better, worse, agreeing * 0.7, agreeing * 0.3]


def simulate(scenario: Scenario, trials: int, seed: str) -> Rates:
    random = Random(seed)
    policy = Policy.model_validate({"rule": scenario.rule})
    kinds, weights = kinds_of_pair(scenario.delta, scenario.differing)
    verdicts: Counter[str | None] = Counter()
    cases_read = 0
    for _ in range(trials):
        suite = random.choices(kinds, weights, k=scenario.cases)
        pairs = list(scenario.feed(suite, random))
        comparison = Comparison(policy, [()] * len(pairs))
        for pair in pairs:
            comparison.add(pair)
            if comparison.finished:
                break
        verdicts[comparison.verdict] += 1
        cases_read += comparison.cases_read
    totals = verdicts["approve"], verdicts["block"], verdicts["inconclusive"], cases_read
    return Rates(*(total / trials for total in totals))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the gate's error rates on simulated scores.")
    parser.add_argument("--trials", type=int, default=4000, help="gates for each row")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.trials < 1:
        parser.error("--trials must be at least 1")
    print("| True delta | Approve | Block | Inconclusive | Mean cases read |\n|---|---|---|---|---|")
    for name, scenario in (SCENARIOS | MISTAKES).items():
        rates = simulate(scenario, arguments.trials, f"{arguments.seed}:{name}")
        shares = f"{rates.approve:.1%} | {rates.block:.1%} | {rates.inconclusive:.1%}"
        print(f"| {name} | {shares} | {rates.mean_cases:.0f} |", flush=True)


if __name__ == "__main__":
    main()
