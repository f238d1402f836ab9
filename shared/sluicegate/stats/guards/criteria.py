"""The guard against a criterion that collapses while the mean of a rubric's criteria holds up."""

from collections.abc import Collection, Sequence
from itertools import chain
from math import isclose
from statistics import fmean

from sluicegate.core.text.wording import count, listed, shortened
from sluicegate.stats.guards.drops import Drop
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.means import read_score
from sluicegate.stats.measures import Repeats
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Policy, Signal
from sluicegate.stats.reading import ReadingPlan
from sluicegate.stats.signals import signals_of

_LEAST_DROP = 0.1
"""Beyond the tolerance and the margin of the mean's own signal."""
_LARGEST_LIMIT = 0.9
_STANDARD_ERRORS = 3
_MOST_CRITERIA, _NAMED_CRITERIA = 100, 3
_AS_EXPORTED = 1e-3
"""Scores that went through a file may have been rounded."""


class _Mean:
    """One deciding signal. Its score `NAME` has criteria as long as it is the mean of the scores `NAME.*`."""

    def __init__(self, signal: Signal, policy: Policy, plan: ReadingPlan) -> None:
        self.signal = signal
        self.drops: dict[str, Drop] = {}
        """By the criterion's score."""
        self._left_to_signals = {each.score for each in signals_of(policy) if each.tag is None}
        self._alpha, self._plan = policy.alpha, plan
        self._is_a_mean, self._pairs = True, 0

    def add(self, pair: Pair | None) -> None:
        """`None` for a pair that the signal doesn't count."""
        losses = self._losses(pair) if pair and self._is_a_mean else {}
        for criterion in losses:
            if criterion not in self.drops and len(self.drops) < _MOST_CRITERIA:
                self.drops[criterion] = self._new_drop()
        for criterion, drop in self.drops.items():
            if criterion in losses:
                drop.add(losses[criterion])
            else:
                drop.skip()
        self._pairs += 1

    def _losses(self, pair: Pair) -> dict[str, float]:
        score = self.signal.score
        criteria = [name for name in dict.fromkeys(chain(*pair.baseline)) if name.startswith(f"{score}.")]
        if len(criteria) < 2 or not pair.is_answered:  # Without an answer, the signal has the worst score.
            return {}
        old, new = (_means_of(side, [score, *criteria]) for side in (pair.baseline, pair.candidate))
        if not (old and new):
            return {}
        means = ((side[score], fmean(side[name] for name in criteria)) for side in (old, new))
        if not all(isclose(whole, of_criteria, abs_tol=_AS_EXPORTED) for whole, of_criteria in means):
            self._is_a_mean, self.drops = False, {}
            return {}
        sign = -1 if self.signal.better == "lower" else 1
        return {
            name: sign * (old[name] - new[name]) for name in criteria if name not in self._left_to_signals
        }

    def _new_drop(self) -> Drop:
        limit = min(self.signal.tolerance + self.signal.margin + _LEAST_DROP, _LARGEST_LIMIT)
        drop = Drop(limit, self._alpha, self._plan, _STANDARD_ERRORS)
        for _ in range(self._pairs):
            drop.skip()
        return drop


def _means_of(repeats: Repeats, scores: Sequence[str]) -> dict[str, float]:
    """Empty unless all of them are there, and lie from 0 to 1."""
    means = {name: mean for name in scores if (mean := read_score(repeats, name).mean) is not None}
    return means if len(means) == len(scores) and all(0 <= each <= 1 for each in means.values()) else {}


class CriteriaHold(Guard):
    """A criterion that has a signal of its own, even an advisory one, is left to that."""

    name = "criteria"
    headline = "the mean of a rubric's criteria may hide a loss in one of them"

    def __init__(self, policy: Policy, tags: Sequence[Collection[str]], plan: ReadingPlan) -> None:
        self._deciding = [signal for signal in signals_of(policy) if not signal.advisory]
        self._means = [_Mean(s, policy, plan) for s in self._deciding if not (s.scale == "ratio" or s.counts)]
        self._tags, self._replays = tags, plan.replays

    def add(self, position: int, pair: Pair) -> None:
        for mean in self._means:
            mean.add(pair if not pair.is_skipped and mean.signal.covers(self._tags[position]) else None)

    def standing(self) -> Standing | None:
        standings = {drop.standing() for mean in self._means for drop in mean.drops.values()}
        return next((s for s in (Standing.FAILED, Standing.UNMET, Standing.UNSURE) if s in standings), None)

    def _fallen(self) -> list[tuple[Signal, str, Drop]]:
        """The worst first."""
        fallen = [
            (mean.signal, criterion, drop)
            for mean in self._means
            for criterion, drop in mean.drops.items()
            if drop.standing() in (Standing.FAILED, Standing.UNMET)
        ]
        return sorted(fallen, key=lambda each: -each[2].mean)

    def detail(self) -> str:
        unit = "pair" if self._replays else "case"
        return listed(
            [
                f"the {shortened(name, 60)} score got worse by {drop.mean:.2f} in {count(drop.pairs, unit)}"
                for _, name, drop in self._fallen()[:_NAMED_CRITERIA]
            ]
        )

    def remedy(self) -> str:
        signal, criterion, drop = self._fallen()[0]
        steps = ["mend the candidate"]
        if drop.standing() is Standing.UNMET:
            more = (
                "allow more rounds with `max_rounds`" if self._replays else "add cases or use `rule: rounds`"
            )
            steps = [f"if the loss looks like chance, {more}; if not, mend the candidate"]
        better = ", better: lower" if signal.better == "lower" else ""
        steps.append(f"To accept it, add the signal `score: {criterion}{better}, advisory: true`")
        deciding = listed([each.label for each in self._deciding])
        return ". ".join([*steps, f"Only the signals that are named decide, so name {deciding} too"])
