"""How often rounds and the ratio scale are wrong, and how soon they stop, on simulated scores.

python -m benchmarks.signal_simulation [--trials 4000] [--seed 0] [--only TEXT]

In the rows for rounds, 60% of the cases always pass, 10% never do, and 30% pass half the time. The rows for
five parts or candidates count an approval of all five, and a block of any. The rows for cost have 300 cases
whose log-ratios have a standard deviation of 0.4.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice
from math import log
from random import Random

from benchmarks.simulation import Outcome, print_table
from sluicegate.stats import Comparison, Pair, resolve_signals
from sluicegate.stats.measures import measure_of
from sluicegate.stats.policy import Policy, Signal
from sluicegate.stats.reading import reading_plan
from sluicegate.stats.rules import SequentialRule

ALPHA = Policy().alpha
TASK = measure_of(Signal(score="task"))
COST = resolve_signals(Policy(signals=[Signal(score="usage.cost")]), ["usage.cost"], ["usage.cost"])
COST_CASES, COST_DEVIATION = 300, 0.4


def usual_suite(cases: int) -> list[float]:
    """Each case's chance to pass: 60% always do, 10% never, and 30% half the time."""
    return [1.0] * (cases * 6 // 10) + [0.0] * (cases // 10) + [0.5] * (cases * 3 // 10)


def spread_out(suite: list[float], drop: float) -> list[float]:
    return [chance * (1 - drop * len(suite) / sum(suite)) for chance in suite]


def in_three_cases(suite: list[float], drop: float) -> list[float]:
    return [chance - drop * len(suite) / 3 for chance in suite[:3]] + suite[3:]


@cache
def pair_of(baseline: bool, candidate: bool | None) -> Pair:
    return Pair("case", [{"task": baseline}], [{} if candidate is None else {"task": candidate}])


@cache
def gain_of(baseline: bool, candidate: bool | None) -> tuple[float, float]:
    return TASK.gain(pair_of(baseline, candidate))[:2]


@dataclass(frozen=True)
class Rounds:
    baseline: list[float]
    candidate: list[float]
    lost: float = 0.0
    """The share of the candidate's regressions that end in an error instead."""
    alpha: float = ALPHA
    block_share: float = 1.0

    @property
    def policy(self) -> Policy:
        return Policy(rule="rounds", alpha=self.alpha)

    def play(self, random: Random, baseline: Random | None = None) -> Iterator[tuple[bool, bool | None]]:
        for old, new in cycle(zip(self.baseline, self.candidate, strict=True)):
            passed, passes = (baseline or random).random() < old, random.random() < new
            yield passed, None if passed and not passes and random.random() < self.lost else passes

    def gate(self, random: Random, baseline: Random | None = None) -> Outcome:
        """By the rule alone, for speed. A test holds it to a whole `Comparison`'s verdict."""
        plan = reading_plan(self.policy, len(self.baseline))
        rule = SequentialRule(TASK, plan, self.alpha, self.alpha * self.block_share)
        for scores in islice(self.play(random, baseline), plan.pairs):
            rule.add(*gain_of(*scores))
            if rule.outcome:
                break
        return rule.outcome or "inconclusive", rule.approve.seen


def all_of(outcomes: list[Outcome]) -> Outcome:
    verdicts = {verdict for verdict, _ in outcomes}
    verdict = next(each for each in ("block", "inconclusive", "approve") if each in verdicts)
    return verdict, sum(pairs for _, pairs in outcomes)


def five_parts(random: Random) -> Outcome:
    return all_of([Rounds(FIFTY, FIFTY, block_share=1 / 5).gate(random) for _ in range(5)])


def five_candidates(random: Random) -> Outcome:
    """They share the baseline's episodes."""
    baseline = random.random()
    return all_of([Rounds(FIFTY, FIFTY, alpha=ALPHA / 5).gate(random, Random(baseline)) for _ in range(5)])


def cost_gate(ratio: float) -> Callable[[Random], Outcome]:
    def gate(random: Random) -> Outcome:
        """Both sides are as noisy, so that the typical ratio and that of the totals are the same."""
        comparison, deviation = Comparison(COST, [()] * COST_CASES), COST_DEVIATION / 2**0.5
        while not comparison.finished:
            old, new = (random.lognormvariate(mean, deviation) for mean in (0, log(ratio)))
            comparison.add(Pair("case", [{"usage.cost": old}], [{"usage.cost": new}]))
        return comparison.verdict, comparison.pairs_read

    return gate


FIFTY = usual_suite(50)
ROUNDS = {
    **{f"Equal, {cases} cases": Rounds(usual_suite(cases), usual_suite(cases)) for cases in (20, 50, 200)},
    "5 points worse, spread over 50 cases": Rounds(FIFTY, spread_out(FIFTY, 0.05)),
    "5 points worse, in three of 50 cases": Rounds(FIFTY, in_three_cases(FIFTY, 0.05)),
    "5 points worse, 50 cases, lost pairs": Rounds(FIFTY, spread_out(FIFTY, 0.05), lost=0.3),
    "10 points worse, 50 cases": Rounds(FIFTY, spread_out(FIFTY, 0.10)),
    "Equal, 50 cases that always pass": Rounds([1.0] * 50, [1.0] * 50),
}
ROWS: dict[str, Callable[[Random], Outcome]] = {
    **{name: scenario.gate for name, scenario in ROUNDS.items()},
    "Five equal parts of 50 cases": five_parts,
    "Five equal candidates, 50 cases": five_candidates,
    **{f"Cost × {ratio}": cost_gate(ratio) for ratio in (0.8, 1.0, 1.1, 1.2, 1.5)},
}


if __name__ == "__main__":
    print_table(ROWS, __doc__)
