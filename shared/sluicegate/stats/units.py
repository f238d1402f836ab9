"""A score's values as people read them: in its own units, and with the digits that a comparison needs."""

from math import floor, isclose, log10
from typing import NamedTuple

from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS, USAGE

_MOST_ERROR = 0.1
"""The share of a difference that rounding its two ends may add or hide."""
_MOST_FURTHER_DIGITS = 5


class _Unit(NamedTuple):
    template: str
    decimals: int
    """The fewest."""
    size: float = 1


def in_units(score: str, value: float) -> str:
    """A lone figure on the ratio scale."""
    if score in USAGE:
        return USAGE[score](value, "")
    return f"{value:,.0f}" if 1000 <= value < 1e15 else f"{value:.4g}"


def both_shares(first: float, second: float) -> tuple[str, str]:
    """Two scores in [0, 1]."""
    return _both(_Unit("{}", 3), first, second)


def both_in_units(score: str, first: float, second: float) -> tuple[str, str]:
    """Two figures on the ratio scale, written alike."""
    if max(abs(first), abs(second)) >= 1e15:
        return f"{first:.4g}", f"{second:.4g}"
    smaller = min(filter(None, (abs(first), abs(second))), default=1.0)
    if score == TOKENS:
        return _both(_Unit("{}", 0), first, second)
    if score == LATENCY and 10 <= smaller < 1000:  # A part of a millisecond is noise.
        return f"{first:,.0f} ms", f"{second:,.0f} ms"
    if score == LATENCY:
        return _both(_Unit("{} ms", 0) if smaller < 1000 else _Unit("{} s", 1, size=1000), first, second)
    if smaller < 1e-9:
        return f"{first:.4g}", f"{second:.4g}"
    fewest = max(2, _decimals_for(smaller, 2)) if score == COST else 0
    most = max(fewest, _decimals_for(smaller, 3))
    exact = (n for n in range(fewest, most) if all(isclose(round(v, n), v) for v in (first, second)))
    return _both(_Unit("${}" if score == COST else "{}", next(exact, most)), first, second)


def share_as_change(delta: float) -> str:
    """Rounding must not make a change look like none."""
    return f"{round(delta, 6) + 0.0:+.{6 if round(delta, 6) and not round(delta, 3) else 3}f}"


def ratio_as_change(ratio: float) -> str:
    change = round(ratio - 1, 6) + 0.0
    return f"{change:+,.{4 if change and not round(change, 3) else 1}%}"


def _decimals_for(value: float, significant: int) -> int:
    return max(significant - 1 - floor(log10(value)), 0)


def _both(unit: _Unit, first: float, second: float) -> tuple[str, str]:
    first, second = first / unit.size, second / unit.size

    def shows_difference(decimals: int) -> bool:
        shown = round(second, decimals) - round(first, decimals)
        return abs(shown - (second - first)) <= _MOST_ERROR * abs(second - first)

    tried = range(unit.decimals, unit.decimals + _MOST_FURTHER_DIGITS + 1)
    decimals = next(filter(shows_difference, tried), unit.decimals)
    return unit.template.format(f"{first:,.{decimals}f}"), unit.template.format(f"{second:,.{decimals}f}")
