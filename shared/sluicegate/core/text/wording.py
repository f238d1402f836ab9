"""Counts, figures and names as people read them. A figure that isn't known is never shown as 0."""

from collections.abc import Iterable, Sequence
from math import floor, log10


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}{'' if clause.endswith('.') else '.'}"


def sentences(clauses: Iterable[str]) -> str:
    """Without the empty ones."""
    return " ".join(map(sentence, filter(None, clauses)))


def whole(value: float | None, unknown: str = "unknown") -> str:
    return unknown if value is None else f"{value:,.0f}"


def score(value: float | None, unknown: str = "-") -> str:
    return unknown if value is None else f"{value:.3f}"


def delta(value: float | None, unknown: str = "-") -> str:
    return unknown if value is None else f"{round(value, 3) or 0:+.3f}"


def percent(share: float) -> str:
    return f"{share * 100:.10g}%"


def dollars(amount: float | None, unknown: str = "unknown") -> str:
    """To the cent, or to two significant figures if that is finer: one call can cost far less than a cent."""
    if amount is None:
        return unknown
    digits = max(2, 1 - floor(log10(amount))) if amount > 0 else 2
    return f"${amount:,.{digits}f}"


def duration(milliseconds: float | None, unknown: str = "–") -> str:
    if milliseconds is None:
        return unknown
    if milliseconds < 999.5:
        return f"{milliseconds:.0f} ms"
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f} s"
    hours, seconds = divmod(round(milliseconds / 1000), 3600)
    return f"{hours} h {seconds // 60} min" if hours else f"{seconds // 60} min {seconds % 60} s"


def shortened(text: str, most: int | None) -> str:
    return text if most is None or len(text) <= most else f"{text[: most - 1]}…"
