"""`low_scores` for people's marks. That guard goes by means, which the ties that nobody saw hold up."""

from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.policy import Signal
from sluicegate.stats.signals import HUMAN

_FEWEST_MARKS = 20
_LEAST_SHARE_RIGHT = 0.05


class LowMarks(Guard):
    name = "low_marks"

    def __init__(self) -> None:
        self._marks = self._right = 0

    def take(self, mark: float) -> None:
        self._marks += 1
        self._right += mark > 0

    def standing(self) -> Standing | None:
        is_low = self._marks >= _FEWEST_MARKS and self._right < _LEAST_SHARE_RIGHT * self._marks
        return Standing.UNMET if is_low else None

    def detail(self) -> str:
        return "the reviewers marked nearly every reply wrong, so a useless candidate would pass too"

    def remedy(self) -> str:
        return "check the question and the targets, or add cases that the baseline can solve"

    def doubts(self, signal: Signal) -> bool:
        return signal.score == HUMAN
