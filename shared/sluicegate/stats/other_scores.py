"""The scores that no signal compares. They decide nothing, but a change in one should be seen."""

from collections.abc import Iterable
from itertools import chain

from sluicegate.core.episode.environment import CHECK
from sluicegate.stats.decision import OtherScore
from sluicegate.stats.means import SideMeans, read_score, tidy
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Signal

_MOST_SCORES = 200
_LARGEST = 1e100


class OtherScores:
    """Their means over the pairs read. An environment's checks are reported by case instead."""

    def __init__(self, signals: Iterable[Signal]) -> None:
        self._compared = {signal.score for signal in signals if signal.tag is None}
        self._means: dict[str, SideMeans] = {}

    def add(self, pair: Pair) -> None:
        for name in dict.fromkeys(chain(*pair.baseline, *pair.candidate)):
            if name in self._compared or name.startswith(CHECK):
                continue
            if name not in self._means and len(self._means) < _MOST_SCORES:
                self._means[name] = SideMeans()
            sides = read_score(pair.baseline, name), read_score(pair.candidate, name)
            # Nothing has checked these, so their sums could overflow.
            if name in self._means and all(abs(side.mean or 0) < _LARGEST for side in sides):
                self._means[name].add(*sides)

    def results(self) -> list[OtherScore]:
        return [
            OtherScore(
                score=name,
                baseline=tidy(sides.means[0]),
                candidate=tidy(sides.means[1]),
                delta=tidy(sides.delta),
            )
            for name, sides in sorted(self._means.items())
        ]


def called_no_tool(others: Iterable[OtherScore]) -> bool:
    """Neither side did, so the scores of how they used tools say nothing."""
    return any(each.score == "distinct_results" and each.baseline == each.candidate == 0 for each in others)
