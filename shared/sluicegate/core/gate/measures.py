"""The step from a pair to a number in [-1, 1], which is all that the rules see of a signal."""

from collections.abc import Iterable, Mapping, Sequence
from math import exp, log
from typing import NamedTuple

from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate.decision import Ratios
from sluicegate.core.gate.pairs import Pair
from sluicegate.core.gate.policy import Signal
from sluicegate.core.gate.tally import ROUNDING, Reading, Tally, read_score, tidy
from sluicegate.core.scoring.usage import USAGE
from sluicegate.core.text.wording import percent
from sluicegate.core.values import JsonObject

_CLIP = log(4)
_LARGEST = 1e100
"""Far above any real figure, and low enough that no sum overflows."""


class Gain(NamedTuple):
    """How much better the candidate did, with what errored filled in against it and for it."""

    worst: float
    best: float
    baseline: Reading
    candidate: Reading


class Measure:
    """The difference between the sides, for scores in [0, 1]."""

    highest = 1.0
    _range = "a signal's scores must lie between 0 and 1; for other numbers from 0 up, set `scale: ratio`"

    def __init__(self, signal: Signal) -> None:
        self.signal = signal
        self._sign = -1 if signal.better == "lower" else 1
        self.loss = "rise" if signal.better == "lower" else "drop"
        self.accepted = self._as_loss(signal.tolerance)
        """The mean loss up to which a block is wrong."""
        self.caught = self._as_loss(signal.tolerance + signal.margin)
        """The mean loss from which an approval is wrong."""
        self.worst_score = self.highest if signal.better == "lower" else 0.0

    def _as_loss(self, allowance: float) -> float:
        return allowance

    @property
    def unnoticed(self) -> float:
        """Up to this gain or loss, a case is listed as the same."""
        return 0.0

    def check(self, repeats: Sequence[Mapping[str, float]], case_id: str, field: str) -> None:
        """Refuse a value, NaN included, that would void the guarantees."""
        score = self.signal.score
        for scores in repeats:
            if not 0 <= scores.get(score, 0) <= self.highest:
                problem = f"score {score!r} of case {case_id!r} is {scores[score]}, but {self._range}"
                raise InvalidInput(problem, field=field)

    def between(self, baseline: float, candidate: float) -> float:
        """The gain from one score to the other."""
        return self._sign * (candidate - baseline)

    def gain(self, pair: Pair) -> Gain:
        old, new = read_score(pair.baseline, self.signal.score), read_score(pair.candidate, self.signal.score)
        ends = self.between(old.high, new.low), self.between(old.low, new.high)
        return Gain(min(ends), max(ends), old, new)

    def totals_allow(self, tally: Tally, loss: float) -> bool:
        """Whether the sides' totals are within `loss`, where the mean gain doesn't already say so."""
        return True

    def bounds(self, tally: Tally, least: float, usual: float, most: float) -> JsonObject:
        """The fields of a `SignalResult` that tell how far the mean gain is known."""
        lower, upper = sorted((self._sign * least, self._sign * most))
        return {"lower": tidy(lower), "upper": tidy(upper)}

    def amount(self, loss: float) -> str:
        """A mean loss, as the policy would state it."""
        return f"{loss:g}"

    def figures(self, first: float, second: float) -> tuple[str, str]:
        """Both to three decimals, or as many as tell them apart."""
        digits = next((n for n in range(3, 9) if round(first, n) != round(second, n)), 3)
        return f"{first:.{digits}f}", f"{second:.{digits}f}"

    def change(self, tally: Tally) -> str:
        baseline, candidate = tally.means
        return "baseline {}, candidate {}".format(*self.figures(baseline or 0.0, candidate or 0.0))


class RatioMeasure(Measure):
    """The logarithm of the sides' ratio, clipped at four times either way."""

    highest = _LARGEST
    _range = f"scores on the ratio scale must lie between 0 and {_LARGEST:g}"

    def _as_loss(self, allowance: float) -> float:
        return -self._sign * log(1 - self._sign * allowance) / _CLIP

    @property
    def unnoticed(self) -> float:
        return self.accepted if self.signal.counts else self.caught  # No two timings are equal.

    def _ratio(self, gain: float) -> float:
        return exp(self._sign * gain * _CLIP)

    def between(self, baseline: float, candidate: float) -> float:
        if not (baseline and candidate):
            return self._sign * (bool(candidate) - bool(baseline))
        return max(-1.0, min(1.0, self._sign * (log(candidate) - log(baseline)) / _CLIP))

    def gain(self, pair: Pair) -> Gain:
        old, new = read_score(pair.baseline, self.signal.score), read_score(pair.candidate, self.signal.score)
        if old.errored or new.errored:
            return Gain(-1.0, 1.0, old, new)
        gain = self.between(old.low, new.low)
        return Gain(gain, gain, old, new)

    def totals_allow(self, tally: Tally, loss: float) -> bool:
        baseline, candidate = tally.means
        return tally.delta is None or self.between(baseline or 0.0, candidate or 0.0) >= -loss - ROUNDING

    def bounds(self, tally: Tally, least: float, usual: float, most: float) -> JsonObject:
        lower, typical, upper = sorted(round(self._ratio(gain), 6) for gain in (least, usual, most))
        return {"ratio": Ratios(total=_total_ratio(tally), typical=typical, lower=lower, upper=upper)}

    def amount(self, loss: float) -> str:
        share = percent(float(f"{abs(self._ratio(-loss) - 1):.3g}"))
        return share if loss < 1 else f"{share} or more"

    def figures(self, first: float, second: float) -> tuple[str, str]:
        return in_units(self.signal.score, first), in_units(self.signal.score, second)

    def change(self, tally: Tally) -> str:
        total = _total_ratio(tally)
        return super().change(tally) + ("" if total is None else f", {ratio_as_change(total)}")


def _total_ratio(tally: Tally) -> float | None:
    baseline, candidate = tally.means
    if tally.delta is None or not baseline:
        return 1.0 if tally.delta == 0 else None
    return round(min((candidate or 0.0) / baseline, _LARGEST), 6)


def in_units(score: str, value: float) -> str:
    """A figure on the ratio scale."""
    if score in USAGE:
        return USAGE[score](value, "")
    return f"{value:,.0f}" if 1000 <= value < 1e15 else f"{value:.4g}"


def ratio_as_change(ratio: float) -> str:
    return f"{round(ratio - 1, 3) or 0:+,.1%}"


MEASURES: dict[str, type[Measure]] = {"difference": Measure, "ratio": RatioMeasure}


def measure_of(signal: Signal) -> Measure:
    return MEASURES[signal.scale or "difference"](signal)


def largest_change(
    measures: Iterable[Measure], baseline: Mapping[str, float], candidate: Mapping[str, float]
) -> tuple[float, Signal | None]:
    """A case's largest loss, or else its largest gain, and the signal that has it."""
    changes = []
    for measure in measures:
        score = measure.signal.score
        if score in baseline and score in candidate:
            gain = round(measure.between(baseline[score], candidate[score]), 9) + 0.0
            changes.append((gain if abs(gain) > measure.unnoticed else 0.0, score, measure.signal))
    if not changes:
        return 0.0, None
    pick = min if any(gain < 0 for gain, _, _ in changes) else max
    gain, _, signal = pick(changes, key=lambda change: change[:2])
    return gain, signal
