"""The guard against wrong answers in cases where the policy checks only cost or speed, or nothing."""

from collections.abc import Collection, Sequence

from sluicegate.core.text.wording import count
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.means import ROUNDING, read_score
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Policy
from sluicegate.stats.reading import ReadingPlan
from sluicegate.stats.signals import TASK, signals_of

_FEWEST_CASES_LOST, _LEAST_DROP = 5, 0.1


class WorseAnswers(Guard):
    """For the cases whose answers no signal checks. A signal for `task` does, even an advisory one.

    A saving shows within a few cases, too few to show a drop in `task`. So the gate reads on until a test has
    settled that drop, or the cases have run out.
    """

    name = "worse_answers"
    headline = "the candidate answers worse where no signal checks its answers"

    def __init__(self, policy: Policy, tags: Sequence[Collection[str]], plan: ReadingPlan) -> None:
        self._checking = [s for s in signals_of(policy) if s.score == TASK or not (s.advisory or s.is_usage)]
        self._applies, self._tags = all(signal.tag is not None for signal in self._checking), tags
        self._drop_ruled_out = plan.test(-_LEAST_DROP, policy.alpha, _LEAST_DROP)
        self._drop_shown = plan.test(_LEAST_DROP, policy.alpha, _LEAST_DROP)
        self._unread, self._unit = plan.pairs, "pair" if plan.replays else "case"
        self._lost, self._pairs = 0.0, 0

    def add(self, position: int, pair: Pair) -> None:
        if not self._applies:
            return
        self._unread -= 1
        old, new = (read_score(side, TASK).mean for side in (pair.baseline, pair.candidate))
        is_checked = any(signal.covers(self._tags[position]) for signal in self._checking)
        if is_checked or pair.is_skipped or old is None or new is None:
            self._drop_ruled_out.skip()
            self._drop_shown.skip()
            return
        loss = max(-1.0, min(old - new, 1.0))  # No signal has checked that these scores lie from 0 to 1.
        self._drop_ruled_out.add(-loss)
        self._drop_shown.add(loss)
        self._lost += loss
        self._pairs += 1

    def standing(self) -> Standing | None:
        # Without the test's word, a mean near the limit would pass by chance half the time.
        limit = _LEAST_DROP if self._drop_ruled_out.rejected else _LEAST_DROP / 2
        if self._lost + ROUNDING >= max(_FEWEST_CASES_LOST, limit * self._pairs):
            return Standing.FAILED if self._drop_shown.rejected else Standing.UNMET
        is_open = self._pairs and self._unread and not self._drop_ruled_out.rejected
        return Standing.UNSURE if is_open else None

    def detail(self) -> str:
        return f"the task score fell by {self._lost / self._pairs:.2f} in {count(self._pairs, self._unit)}"

    def remedy(self) -> str:
        return "add the signal `score: task`; if the answers don't matter here, make it `advisory: true`"
