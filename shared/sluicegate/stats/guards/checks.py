"""The guard against a loss that `task` can't show, as it is the same for one wrong field and for all."""

from collections import defaultdict
from itertools import chain
from math import sqrt

from sluicegate.core.episode.environment import CHECK
from sluicegate.core.text.wording import count, listed, percent, shortened
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.means import ROUNDING, read_score
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Policy
from sluicegate.stats.signals import TASK, signals_of

_FEWEST_CASES_LOST = 5
_LEAST_FALL = 0.2
"""Beyond the tolerance and the margin of `task`."""
_STANDARD_ERRORS = 3
_MOST_CHECKS, _NAMED_CHECKS = 200, 3


class ChecksHold(Guard):
    """Looks at the pairs in which both sides fell equally short in `task`, and at checks without a signal."""

    name = "checks"
    headline = "where both sides fail, the candidate gets much more wrong"

    def __init__(self, policy: Policy) -> None:
        signals = signals_of(policy)
        on_task = [s for s in signals if s.score == TASK and s.tag is None and not s.advisory]
        self._limit = min((_LEAST_FALL + s.tolerance + s.margin for s in on_task), default=None)
        self._named = {signal.score for signal in signals}
        self._lost = defaultdict[str, float](float)
        self._squares = defaultdict[str, float](float)
        self._pairs = 0

    def add(self, position: int, pair: Pair) -> None:
        if self._limit is None or pair.is_skipped:
            return
        self._pairs += 1
        old, new = (read_score(side, TASK).mean for side in (pair.baseline, pair.candidate))
        if old is None or old != new or old == 1:
            return
        for name in dict.fromkeys(chain(*pair.baseline)):
            if name.startswith(CHECK) and name not in self._named:
                self._add_check(name, pair)

    def _add_check(self, name: str, pair: Pair) -> None:
        old, new = (read_score(side, name).mean for side in (pair.baseline, pair.candidate))
        has_room = name in self._lost or len(self._lost) < _MOST_CHECKS
        if old is not None and new is not None and old != new and has_room:
            loss = max(-1.0, min(old - new, 1.0))
            self._lost[name] += loss
            self._squares[name] += loss * loss

    def _fallen(self) -> list[str]:
        """The worst first."""
        least = max(_FEWEST_CASES_LOST, (self._limit or 0) * self._pairs) - ROUNDING
        fallen = [
            name
            for name, lost in self._lost.items()
            if lost >= least and lost >= _STANDARD_ERRORS * sqrt(self._squares[name])
        ]
        return sorted(fallen, key=lambda name: (-self._lost[name], name))

    def standing(self) -> Standing | None:
        return Standing.UNMET if self._fallen() else None

    def detail(self) -> str:
        fallen = self._fallen()
        names = listed([shortened(name, 60) for name in fallen[:_NAMED_CHECKS]])
        share = percent(round(self._lost[fallen[0]] / self._pairs, 2))
        return f"in up to {share} of {count(self._pairs, 'pair')}, {names} got worse while task didn't"

    def remedy(self) -> str:
        return (
            f"mend the candidate, or name the signals `score: {TASK}` and `score: {self._fallen()[0]}`, "
            "the second as advisory if it doesn't matter"
        )
