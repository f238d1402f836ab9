"""The guard against wrong answers in cases where the policy checks only cost or speed, or nothing."""

from collections.abc import Collection, Sequence

from sluicegate.core.text.wording import count
from sluicegate.stats.guards.drops import Drop
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.means import read_score
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Policy
from sluicegate.stats.reading import ReadingPlan
from sluicegate.stats.signals import TASK, signals_of

_LEAST_DROP = 0.1


class WorseAnswers(Guard):
    """For the cases whose answers no signal checks. A signal for `task` does, even an advisory one."""

    name = "worse_answers"
    headline = "the candidate answers worse where no signal checks its answers"

    def __init__(self, policy: Policy, tags: Sequence[Collection[str]], plan: ReadingPlan) -> None:
        self._checking = [s for s in signals_of(policy) if s.score == TASK or not (s.advisory or s.is_usage)]
        self._applies, self._tags = all(signal.tag is not None for signal in self._checking), tags
        self._drop = Drop(_LEAST_DROP, policy.alpha, plan)
        self._unit = "pair" if plan.replays else "case"

    def add(self, position: int, pair: Pair) -> None:
        if not self._applies:
            return
        old, new = (read_score(side, TASK).mean for side in (pair.baseline, pair.candidate))
        is_checked = any(signal.covers(self._tags[position]) for signal in self._checking)
        if is_checked or pair.is_skipped or old is None or new is None:
            self._drop.skip()
        else:
            self._drop.add(old - new)

    def standing(self) -> Standing | None:
        return self._drop.standing()

    def detail(self) -> str:
        return f"the task score fell by {self._drop.mean:.2f} in {count(self._drop.pairs, self._unit)}"

    def remedy(self) -> str:
        return "add the signal `score: task`; if the answers don't matter here, make it `advisory: true`"
