"""Reads a number that is written with its unit: `1200 ms`, `1.2s`, `$0.003`, `1,500 tokens`."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from sluicegate.core.errors import InvalidInput
from sluicegate.files.records.source import shown


class Unit(NamedTuple):
    base: str
    """The unit that it is a multiple of: `ms`, `usd` or `tokens`."""
    size: Decimal


UNITS = {
    name: Unit(base, Decimal(size))
    for base, size, names in (
        ("ms", "0.000001", "ns nanosecond nanoseconds"),
        ("ms", "0.001", "us μs microsecond microseconds"),
        ("ms", "1", "ms msec msecs millis millisecond milliseconds"),
        ("ms", "1000", "s sec secs second seconds"),
        ("ms", "60000", "min mins minute minutes"),
        ("usd", "1", "$ us$ usd dollar dollars"),
        ("tokens", "1", "tok token tokens"),
    )
    for name in names.split()
}
_QUANTITY = re.compile(r"(\$|us\$|usd)?\s?([0-9.][0-9.,' ]{0,30}?(?:e[-+]?[0-9]{1,2})?)\s?([^\W\d]+|\$)?")
_PLAIN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"0,[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,})")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[,' ][0-9]{3})+(?:\.[0-9]+)?")
_ONE_COMMA = re.compile(r"[0-9]+,[0-9]+")


def unit_of(value: object) -> str | None:
    """The key of `UNITS` that a cell is written in. None for a bare number, and for any other value."""
    written = _split(value)
    return written and written[1]


def in_unit(value: object, unit: str) -> float | None:
    """A cell such as `1200 ms` in `unit`, a key of `UNITS`. None if the cell isn't a number with a unit."""
    written = _split(value)
    if written is None:
        return None
    digits, name = written
    given, wanted = UNITS[name], UNITS[unit]
    if given.base != wanted.base:
        raise InvalidInput(f"{shown(value)} can't be read as {unit}")
    # Tokens, and milliseconds as people write them, have no thousandths. `1,200 s` could be either.
    may_be_grouped = not _ONE_COMMA.fullmatch(digits) or (given.base != "usd" and given.size <= 1)
    if _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(",", ".")
    elif _GROUPED.fullmatch(digits) and may_be_grouped:
        digits = re.sub("[,' ]", "", digits)
    if not _PLAIN.fullmatch(digits):
        raise InvalidInput(f"write {shown(value)} with a decimal point and no thousands separator")
    return float(Decimal(digits) * given.size / wanted.size)


def _split(value: object) -> tuple[str, str] | None:
    if not isinstance(value, str) or len(value) > 60:
        return None
    parts = _QUANTITY.fullmatch(unicodedata.normalize("NFKC", value).strip().lower())
    if parts is None or (parts[1] and parts[3]):
        return None
    name = parts[1] or parts[3]
    return (parts[2].strip(), name) if name in UNITS else None
