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
_MOST_CRITERIA, _NAMED_CRITERIA = 100, 3
_AS_EXPORTED = 1e-3
"""Scores that went through a file may have been rounded."""


class CriteriaHold(Guard):
    """A deciding score `NAME` has criteria if it is the mean of its scores `NAME.*`.

    One that has a signal of its own, even an advisory one, is left to that.
    """

    name = "criteria"
    headline = "one criterion got worse, and the mean of the criteria hides it"

    def __init__(self, policy: Policy, tags: Sequence[Collection[str]], plan: ReadingPlan) -> None:
        signals = signals_of(policy)
        self._named = {signal.score for signal in signals if signal.tag is None}
        self._deciding = [signal.label for signal in signals if not signal.advisory]
        self._means = [s for s in signals if not (s.advisory or s.scale == "ratio" or s.counts)]
        self._alpha, self._tags, self._plan = policy.alpha, tags, plan
        self._drops: dict[tuple[int, str], Drop] = {}
        """By the place of the mean's signal, and the criterion's score."""
        self._pairs = 0

    def add(self, position: int, pair: Pair) -> None:
        losses = {
            (place, criterion): loss
            for place, signal in enumerate(self._means)
            if not pair.is_skipped and signal.covers(self._tags[position])
            for criterion, loss in _losses_by_criterion(signal, pair).items()
            if criterion not in self._named
        }
        for key in losses:
            if key not in self._drops and len(self._drops) < _MOST_CRITERIA:
                self._drops[key] = self._new_drop(self._means[key[0]])
        for key, drop in self._drops.items():
            if key in losses:
                drop.add(losses[key])
            else:
                drop.skip()
        self._pairs += 1

    def _new_drop(self, signal: Signal) -> Drop:
        limit = min(signal.tolerance + signal.margin + _LEAST_DROP, _LARGEST_LIMIT)
        drop = Drop(limit, self._alpha, self._plan)
        for _ in range(self._pairs):
            drop.skip()
        return drop

    def standing(self) -> Standing | None:
        standings = {drop.standing() for drop in self._drops.values()}
        return next((s for s in (Standing.FAILED, Standing.UNMET, Standing.UNSURE) if s in standings), None)

    def _fallen(self) -> list[tuple[Signal, str, Drop]]:
        """The worst first."""
        fallen = [
            (self._means[place], criterion, drop)
            for (place, criterion), drop in self._drops.items()
            if drop.standing() in (Standing.FAILED, Standing.UNMET)
        ]
        return sorted(fallen, key=lambda each: -each[2].mean)

    def detail(self) -> str:
        unit = "pair" if self._plan.replays else "case"
        return listed(
            [
                f"the {shortened(name, 60)} score got worse by {drop.mean:.2f} in {count(drop.pairs, unit)}"
                for _, name, drop in self._fallen()[:_NAMED_CRITERIA]
            ]
        )

    def remedy(self) -> str:
        signal, criterion, _ = self._fallen()[0]
        better = ", better: lower" if signal.better == "lower" else ""
        return (
            f"mend the candidate; if that loss is acceptable, add the signal `score: {criterion}{better}, "
            f"advisory: true`. Only the signals that are named decide, so name {listed(self._deciding)} too"
        )


def _losses_by_criterion(signal: Signal, pair: Pair) -> dict[str, float]:
    """Empty unless the signal's score is the mean of its criteria on both sides."""
    prefix = f"{signal.score}."
    criteria = [name for name in dict.fromkeys(chain(*pair.baseline)) if name.startswith(prefix)]
    if len(criteria) < 2:
        return {}
    old, new = (_grades(side, signal.score, criteria) for side in (pair.baseline, pair.candidate))
    if not (old and new):
        return {}
    sign = -1 if signal.better == "lower" else 1
    return {name: sign * (old[name] - new[name]) for name in criteria}


def _grades(repeats: Repeats, score: str, criteria: Sequence[str]) -> dict[str, float]:
    whole = read_score(repeats, score).mean
    grades = {name: mean for name in criteria if (mean := read_score(repeats, name).mean) is not None}
    if whole is None or len(grades) < len(criteria) or not all(0 <= each <= 1 for each in grades.values()):
        return {}
    return grades if isclose(fmean(grades.values()), whole, abs_tol=_AS_EXPORTED) else {}
