"""Where things go in a plot. Places are percentages, so a plot stretches while its text keeps its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import NamedTuple

from sluicegate.stats import SignalResult


@dataclass(frozen=True, slots=True)
class Axis:
    start: float
    end: float
    ticks: Sequence[float]

    def at(self, value: float) -> float:
        return round(100 * max((value - self.start) / (self.end - self.start), 0), 2)


SCORE_AXIS = Axis(0, 1, (0, 0.2, 0.4, 0.6, 0.8, 1))
_EVIDENCE_AXIS = Axis(1.3, -0.8, ())


def evidence_depth(evidence: float) -> float:
    """From the top. A losing test falls without limit, so below 0 the scale is squeezed."""
    return _EVIDENCE_AXIS.at(evidence if evidence >= 0 else evidence / (1 + evidence / _EVIDENCE_AXIS.end))


class Span(NamedTuple):
    """A signal's change with its bounds, and the changes that its policy names. Ratios are shares of 1."""

    tolerated: float
    caught: float
    point: float | None
    lower: float | None
    upper: float | None


def span(signal: SignalResult) -> Span:
    worse = 1 if signal.better == "lower" else -1
    marks = worse * signal.tolerance, worse * (signal.tolerance + signal.margin)
    if ratio := signal.ratio:
        return Span(*marks, ratio.typical - 1, ratio.lower - 1, ratio.upper - 1)
    return Span(*marks, signal.delta, signal.lower, signal.upper)


def delta_axis(signals: Sequence[SignalResult]) -> Axis:
    """One for several signals, so that their intervals can be compared. It always holds 0 and each margin."""
    marks = [0.0, *(mark or 0 for signal in signals for mark in span(signal))]
    room = (max(marks) - min(marks)) * 0.08 or 0.1
    start, end = min(marks) - room, max(marks) + room
    return Axis(start, end, _ticks(start + room / 2, end - room / 2))


def cases_axis(signal: SignalResult) -> Axis:
    last = max(signal.evidence[-1].cases, 1)
    return Axis(0, last * 1.04, [tick for tick in _ticks(0, last) if tick == int(tick)])


def _ticks(start: float, end: float) -> list[float]:
    """Up to six round numbers."""
    power = 10.0 ** floor(log10((end - start) / 5))
    step = next(power * times for times in (1, 2, 5, 10) if (end - start) / (power * times) <= 5.9)
    return [round(n * step, 9) for n in range(ceil(start / step), floor(end / step) + 1)]
