"""Results may hold scores beside `task` that nobody named. A clear fall in one withholds approval.

Such a column may be a rival metric or no measure of quality at all, so it can't block.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from math import sqrt
from statistics import fmean

from pydantic import BaseModel

from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.means import ROUNDING, read_score
from sluicegate.stats.policy import Signal
from sluicegate.stats.signals import TASK, suggests_less_is_better, words_of

Repeats = Mapping[str, Sequence[Mapping[str, float]]]
"""One side's scores, by case."""

_LEAST_FALL = Signal(score=TASK).margin
_STANDARD_ERRORS = 3
_SETTINGS = {"temperature", "temp", "top_p", "min_p", "seed", "stream", "cached", "cache_hit", "truncated"}
"""Columns that tell how a reply was made, and not how good it is."""
_RATING = re.compile(
    r"score|rating|stars|quality|precision|recall|bleu|rouge\w*|chrf"
    r"|(faithful|relevan|accura|correct|helpful|coheren|fluen|grounded|safe|toxic|harm|hallucinat)\w*"
)
_COUNTING = {"n", "num", "count", "tokens", "calls", "docs", "steps", "length", "ms", "seconds"}
_MAY_TURN_A_NAME = re.compile(r"(block|resist|detect|filter|prevent|defen|reject|robust)\w*|caught|correctly")
"""More `attacks_blocked` is good and more `wrongly_blocked` is bad, so such a name tells no direction."""
_TOPS_OF_SCALES = (1, 5, 10, 100)


class Fall(BaseModel, frozen=True):
    """A score that got worse, with its means over all the cases."""

    score: str
    baseline: float
    candidate: float

    @property
    def signal(self) -> str:
        better = ", better: lower" if self.candidate > self.baseline else ""
        scale = ", scale: ratio" if max(self.baseline, self.candidate) > 1 else ""
        if _has_no_clear_direction(self.score):
            return f"`score: {self.score}{scale}` with its `better`"
        return f"`score: {self.score}{better}{scale}`"


def clear_falls(baseline: Repeats, candidate: Repeats, names: Collection[str]) -> Iterator[Fall]:
    """Those that are worse by more than the usual margin of their scale, and than chance."""
    for name in sorted(name for name in names if name.lower() not in _SETTINGS):
        read = (
            (read_score(repeats, name).mean, read_score(candidate.get(case, ()), name).mean)
            for case, repeats in baseline.items()
        )
        pairs = [(old, new) for old, new in read if old is not None and new is not None]
        if not pairs or (top := _top_of_scale(name, [mean for pair in pairs for mean in pair])) is None:
            continue
        less_is_better = suggests_less_is_better(name)
        losses = [new - old if less_is_better else old - new for old, new in pairs]
        loss = fmean(losses)
        standard_error = sqrt(fmean((each - loss) ** 2 for each in losses) / len(losses))
        if _has_no_clear_direction(name):
            loss = abs(loss)
        if loss > max(_LEAST_FALL * top + ROUNDING, _STANDARD_ERRORS * standard_error):
            old, new = map(fmean, zip(*pairs, strict=True))
            yield Fall(score=name, baseline=old, candidate=new)


def _has_no_clear_direction(name: str) -> bool:
    return suggests_less_is_better(name) and any(map(_MAY_TURN_A_NAME.fullmatch, words_of(name)))


def _top_of_scale(name: str, values: Sequence[float]) -> int | None:
    """Beyond 1, a column is more often a count or a size, unless it is named as a rating is."""
    words = words_of(name)
    is_a_rating = any(map(_RATING.fullmatch, words)) and words.isdisjoint(_COUNTING)
    tops = _TOPS_OF_SCALES if is_a_rating else (1,)
    return next((top for top in tops if min(values) >= 0 and max(values) <= top), None)


class OtherScoresHold(Guard):
    name = "other_scores"
    headline = "a score other than task may have got worse"

    def __init__(self, falls: Sequence[Fall]) -> None:
        self._falls = falls

    def standing(self) -> Standing | None:
        return Standing.FAILED if self._falls else None

    def detail(self) -> str:
        changes = (
            f"the {each.score} score went from {each.baseline:.2f} to {each.candidate:.2f}"
            for each in self._falls
        )
        return f"{' and '.join(changes)}, and the policy doesn't say whether that matters"

    def remedy(self) -> str:
        named = " and ".join(fall.signal for fall in self._falls)
        return f"name the signals that decide: `score: task`, and {named} if it matters"
