"""The step from a pair to a number in [-1, 1], which is all that the rules see of a signal."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from math import exp, log
from typing import NamedTuple

from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS
from sluicegate.core.text.wording import percent, shortened
from sluicegate.core.values import JsonObject
from sluicegate.stats.decision import Ratios
from sluicegate.stats.means import ROUNDING, Reading, SideMeans, read_score, tidy
from sluicegate.stats.pairs import Pair, lacks_answer
from sluicegate.stats.policy import Signal
from sluicegate.stats.units import both_in_units, both_shares, ratio_as_change

Repeats = Sequence[Mapping[str, float]]

_CLIP = log(4)
_USAGE_NAMES = {COST: "cost", TOKENS: "token count", LATENCY: "latency"}
_NEARLY_ALL = 0.99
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

    def beyond_tolerance(self, further: float) -> float:
        """The mean loss that is this much more than the tolerance, short of the largest there can be."""
        return min(self._as_loss(min(self.signal.tolerance + further, self._most_allowance)), _NEARLY_ALL)

    @property
    def _most_allowance(self) -> float:
        return 1.0

    @property
    def unnoticed(self) -> float:
        """Up to this gain or loss, a case is listed as the same."""
        return 0.0

    def check(self, repeats: Repeats, case_id: str, field: str) -> None:
        """Refuse a value, NaN included, that would void the guarantees."""
        score = self.signal.score
        for scores in repeats:
            if not 0 <= scores.get(score, 0) <= self.highest:
                problem = f"score {score!r} of case {case_id!r} is {scores[score]}, but {self._range}"
                raise InvalidInput(problem, field=field)

    def check_pair(self, pair: Pair) -> None:
        self.check(pair.baseline, pair.case_id, "baseline")
        self.check(pair.candidate, pair.case_id, "candidate")

    def unanswered_scores(self) -> dict[str, float]:
        """What an episode without an answer scores, whatever its scorer said."""
        return {self.signal.score: self.worst_score}

    def between(self, baseline: float, candidate: float) -> float:
        """The gain from one score to the other."""
        return self._sign * (candidate - baseline)

    def gain(self, pair: Pair) -> Gain:
        old, new = read_score(pair.baseline, self.signal.score), read_score(pair.candidate, self.signal.score)
        ends = self.between(old.high, new.low), self.between(old.low, new.high)
        return Gain(min(ends), max(ends), old, new)

    def is_near_worst(self, mean: float) -> bool:
        """Whether a fall from it to the worst value is one that the test needn't catch."""
        return abs(mean - self.worst_score) <= self.caught + ROUNDING

    def totals_allow(self, sides: SideMeans, loss: float) -> bool:
        """Whether the sides' totals are within `loss`, where the mean gain doesn't already say so."""
        return True

    def bounds(self, sides: SideMeans, least: float, usual: float, most: float) -> JsonObject:
        """The fields of a `SignalResult` that tell how far the mean gain is known."""
        lower, upper = sorted((self._sign * least, self._sign * most))
        return {"lower": tidy(lower), "upper": tidy(upper)}

    def amount(self, loss: float) -> str:
        """A mean loss, as the policy would state it."""
        return f"{loss:g}"

    def tested_loss(self, loss: float, qualifier: str = "") -> str:
        """What the rule tests for, such as "a drop of 0.05"."""
        return f"a {self.loss} of {qualifier}{self.amount(loss)}"

    @property
    def name(self) -> str:
        """How a sentence names the signal."""
        score, tag = self.signal.score, self.signal.tag
        name = f"the {_USAGE_NAMES[score]} of an episode" if self.signal.is_usage else f"the {score} score"
        return name if tag is None else f"{name} on tag {shortened(tag, 60)!r}"

    def figures(self, first: float, second: float) -> tuple[str, str]:
        return both_shares(first, second)

    def movement(self, sides: SideMeans) -> str:
        """Such as "the task score fell from 0.793 to 0.690"."""
        baseline, candidate = sides.means
        if baseline is None or candidate is None:
            return f"{self.name} has no figure for the {'candidate' if candidate is None else 'baseline'}"
        old, new = self.figures(baseline, candidate)
        if old == new:
            return f"{self.name} stayed at {old}"
        verb = "rose" if candidate > baseline else "fell"
        return f"{self.name} {verb} from {old} to {new}{self._relative_change(sides)}"

    def _relative_change(self, sides: SideMeans) -> str:
        return ""


class RatioMeasure(Measure):
    """The logarithm of the sides' ratio, clipped at four times either way."""

    highest = _LARGEST
    _range = f"scores on the ratio scale must lie between 0 and {_LARGEST:g}"

    def _as_loss(self, allowance: float) -> float:
        return -self._sign * log(1 - self._sign * allowance) / _CLIP

    @property
    def _most_allowance(self) -> float:
        return abs(self._ratio(-1) - 1)

    def unanswered_scores(self) -> dict[str, float]:
        return {}  # No figure is the worst, so `gain` sees to it.

    @property
    def unnoticed(self) -> float:
        return self.accepted  # No two timings are equal.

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
        if pair.is_answered or self.signal.is_usage:  # What an episode used, it used.
            gain = self.between(old.low, new.low)
            return Gain(gain, gain, old, new)
        # A crash has no loops. Its figure is left out, and it loses to an answer by as much as can be.
        old, old_share = self._of_answers(pair.baseline, pair.baseline_stops)
        new, new_share = self._of_answers(pair.candidate, pair.candidate_stops)
        gain = old_share * new_share * self.between(old.low, new.low) + new_share - old_share
        return Gain(gain, gain, old, new)

    def _of_answers(self, repeats: Repeats, stops: Sequence[str | None]) -> tuple[Reading, float]:
        """The score over the repeats that answered, and their share."""
        answers = [scores for scores, stop in zip_longest(repeats, stops) if not lacks_answer(stop)]
        return read_score(answers, self.signal.score)._replace(errored=False), len(answers) / len(repeats)

    def is_near_worst(self, mean: float) -> bool:
        return mean == self.worst_score  # Any other figure can fall by any share.

    def totals_allow(self, sides: SideMeans, loss: float) -> bool:
        baseline, candidate = sides.means
        return sides.delta is None or self.between(baseline or 0.0, candidate or 0.0) >= -loss - ROUNDING

    def bounds(self, sides: SideMeans, least: float, usual: float, most: float) -> JsonObject:
        lower, typical, upper = sorted(round(self._ratio(gain), 6) for gain in (least, usual, most))
        return {"ratio": Ratios(total=_total_ratio(sides), typical=typical, lower=lower, upper=upper)}

    def amount(self, loss: float) -> str:
        share = percent(float(f"{abs(self._ratio(-loss) - 1):.3g}"))
        return share if loss < 1 else f"{share} or more"

    def figures(self, first: float, second: float) -> tuple[str, str]:
        return both_in_units(self.signal.score, first, second)

    def tested_loss(self, loss: float, qualifier: str = "") -> str:
        return f"a typical {self.loss} of {qualifier}{self.amount(loss)}"

    def _relative_change(self, sides: SideMeans) -> str:
        total = _total_ratio(sides)
        return "" if total is None else f" ({ratio_as_change(total)})"


def _total_ratio(sides: SideMeans) -> float | None:
    baseline, candidate = sides.means
    if sides.delta is None or not baseline:
        return 1.0 if sides.delta == 0 else None
    return round(min((candidate or 0.0) / baseline, _LARGEST), 6)


MEASURES: dict[str, type[Measure]] = {"difference": Measure, "ratio": RatioMeasure}


def measure_of(signal: Signal) -> Measure:
    return MEASURES[signal.scale or "difference"](signal)


def with_worst_for_no_answer(pair: Pair, measures: Iterable[Measure]) -> Pair:
    """A crash scores 0, which is the best value where lower is better. `measures` cover the pair's case."""
    if pair.is_answered:
        return pair
    for measure in sorted(measures, key=lambda measure: not measure.signal.advisory):
        seen, worst = pair.as_seen_by(measure.signal.score), measure.unanswered_scores()
        pair = replace(
            pair,
            baseline=_filled(pair.baseline, seen.baseline_stops, worst),
            candidate=_filled(pair.candidate, seen.candidate_stops, worst),
        )
    return pair


def _filled(repeats: Repeats, stops: Sequence[str | None], worst: Mapping[str, float]) -> Repeats:
    return [{**one, **worst} if lacks_answer(stop) else one for one, stop in zip_longest(repeats, stops)]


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
