"""One score, averaged over a case's repeats and then over cases."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

ROUNDING = 1e-9
"""Means this close are equal, so that floating point can't turn a drop of exactly the tolerance into more."""


class Reading(NamedTuple):
    """One side's score on one case."""

    mean: float | None
    """Over the repeats that have the score."""
    low: float
    """With each errored repeat as 0."""
    high: float
    """With each errored repeat as 1."""
    errored: bool


def read_score(repeats: Sequence[Mapping[str, float]], score: str) -> Reading:
    total, scored = 0.0, 0
    for scores in repeats:
        if score in scores:
            total += scores[score]
            scored += 1
    if not scored:
        return Reading(None, 0.0, 1.0, True)
    planned = len(repeats)
    return Reading(total / scored, total / planned, (total + (planned - scored)) / planned, scored < planned)


def tidy(value: float | None) -> float | None:
    """Without floating-point dust or a negative zero."""
    return None if value is None else round(value, 12) + 0.0


class Mean:
    """A running mean."""

    def __init__(self) -> None:
        self.total = 0.0
        self.count = 0

    def add(self, value: float | None) -> None:
        if value is not None:
            self.total += value
            self.count += 1

    @property
    def value(self) -> float | None:
        return self.total / self.count if self.count else None


class SideMeans:
    """Each side's mean over its own scored cases, and over the cases that both sides scored."""

    def __init__(self) -> None:
        self.baseline = Mean()
        self.candidate = Mean()
        self._paired_baseline = Mean()
        self._paired_candidate = Mean()

    def add(self, baseline: Reading, candidate: Reading) -> None:
        self.baseline.add(baseline.mean)
        self.candidate.add(candidate.mean)
        if baseline.mean is not None and candidate.mean is not None:
            self._paired_baseline.add(baseline.mean)
            self._paired_candidate.add(candidate.mean)

    @property
    def means(self) -> tuple[float | None, float | None]:
        """The baseline's and the candidate's, over the same cases where there are any."""
        if self._paired_baseline.count:
            return self._paired_baseline.value, self._paired_candidate.value
        return self.baseline.value, self.candidate.value

    @property
    def delta(self) -> float | None:
        pairs = self._paired_baseline.count
        return (self._paired_candidate.total - self._paired_baseline.total) / pairs if pairs else None
