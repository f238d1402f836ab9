"""What the guards `tags` and `criteria` catch, and what they cost an equal candidate, on simulated scores.

python -m benchmarks.guard_simulation [--trials 4000] [--seed 0] [--only TEXT]

The suites are like gate_simulation's. In the equal ones each case has one tag, and in the others only the
cases that lose have one. Rows marked `waived` have `waive: [tags]`. A rubric's criteria are drawn apart from
each other, each as gate_simulation draws `task`. Rows marked `mean alone` give the gate no criteria.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean

from benchmarks.gate_simulation import BETTER, BOTH_FAIL, BOTH_PASS, WORSE, kinds_of_pair
from benchmarks.simulation import Gate, Outcome, play, print_table
from sluicegate.stats import Comparison, Pair
from sluicegate.stats.policy import Policy, Signal

GUARDED, WAIVED = Policy(), Policy(waive=["tags"])
EQUAL = kinds_of_pair(0.0, 0.15)
HALF_LOST = [BETTER, WORSE, BOTH_PASS, BOTH_FAIL], [0, 0.5, 0.35, 0.15]
ALL_LOST = [WORSE], [1.0]


@dataclass(frozen=True)
class Group:
    cases: int
    tag: str | None
    kinds: tuple[Sequence[Pair], Sequence[float]]
    """The pairs that its cases can be, and their chances."""


@dataclass(frozen=True)
class Suite:
    groups: Sequence[Group]
    policy: Policy

    def __call__(self, random: Random) -> Outcome:
        cases = [
            ((group.tag,) if group.tag else (), pair)
            for group in self.groups
            for pair in random.choices(*group.kinds, k=group.cases)
        ]
        random.shuffle(cases)
        return play(Comparison(self.policy, [tags for tags, _ in cases]), lambda number: cases[number][1])


@dataclass(frozen=True)
class Rubric:
    changes: Sequence[float]
    """The candidate's true gain in each criterion."""
    shows_criteria: bool = True
    cases: int = 1000

    def __call__(self, random: Random) -> Outcome:
        kinds = [kinds_of_pair(change, max(0.15, abs(change))) for change in self.changes]

        def pair_at(number: int) -> Pair:
            drawn = [random.choices(*kind)[0] for kind in kinds]
            old = [each.baseline[0]["task"] for each in drawn]
            new = [each.candidate[0]["task"] for each in drawn]
            return Pair(str(number), [self._scores(old)], [self._scores(new)])

        return play(Comparison(Policy(signals=[Signal(score="judge")]), [()] * self.cases), pair_at)

    def _scores(self, grades: Sequence[float]) -> dict[str, float]:
        criteria = {f"judge.{place}": grade for place, grade in enumerate(grades)}
        return {"judge": fmean(grades)} | (criteria if self.shows_criteria else {})


def equal(tags: int, cases_each: int) -> Suite:
    return Suite([Group(cases_each, f"tag {n}", EQUAL) for n in range(tags)], GUARDED)


SMALL_TAGS = equal(100, 5)
TENTH = Suite([Group(100, "safety", HALF_LOST), Group(900, None, kinds_of_pair(0.1, 0.15))], GUARDED)
EIGHT = Suite([Group(8, "safety", ALL_LOST), Group(992, None, kinds_of_pair(0.05, 0.15))], GUARDED)
ROWS: dict[str, Gate] = {
    "Equal, 10 tags": equal(10, 100),
    "Equal, 50 tags": equal(50, 20),
    "Equal, 100 tags of 5 cases": SMALL_TAGS,
    "Equal, 100 tags of 5 cases, waived": replace(SMALL_TAGS, policy=WAIVED),
    "A tenth of the cases lose 0.5, the rest gain 0.1": TENTH,
    "A tenth of the cases lose 0.5, waived": replace(TENTH, policy=WAIVED),
    "8 tagged cases lose everything, the rest gain 0.05": EIGHT,
    "8 tagged cases lose everything, waived": replace(EIGHT, policy=WAIVED),
    "Equal, 5 criteria": Rubric([0.0] * 5),
    "Equal, 5 criteria, mean alone": Rubric([0.0] * 5, shows_criteria=False),
    "Equal, 5 criteria, 100 cases": Rubric([0.0] * 5, cases=100),
    "Equal, 5 criteria, 100 cases, mean alone": Rubric([0.0] * 5, shows_criteria=False, cases=100),
    "One of 2 criteria loses 0.15, the other gains 0.25": Rubric([-0.15, 0.25]),
    "One of 2 criteria loses 0.15, mean alone": Rubric([-0.15, 0.25], shows_criteria=False),
    "One of 2 criteria is equal, the other gains 0.25": Rubric([0.0, 0.25]),
}

if __name__ == "__main__":
    print_table(ROWS, __doc__)
