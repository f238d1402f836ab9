"""Reads a log's numbers, which may be written as text and with a unit. None is one that can't be read."""

import math
from contextlib import suppress
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.files.records.quantities import in_unit, unit_of


def amount(value: Any) -> float | None:
    if value is None:
        return None
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)) and number >= 0:
            return number
    return None


def token_count(value: Any) -> int | None:
    if type(value) is int:
        return value if 0 <= value < 2**53 else None
    if isinstance(value, str) and "." in value.strip().removesuffix(".0"):
        return None  # `1.300` may be a thousand and more
    count = _measured(value, "tokens", "tokens")
    return round(count) if count is not None and count < 2**53 else None


def milliseconds(value: Any, unit: str | None = "ms") -> float | None:
    """`unit` is that of a bare number, which can't be read without one."""
    return _measured(value, unit, "ms")


def _measured(value: Any, bare_unit: str | None, wanted: str) -> float | None:
    if bare_unit == wanted and (number := amount(value)) is not None:
        return number
    with suppress(InvalidInput):
        return in_unit(value if unit_of(value) or not bare_unit else f"{value} {bare_unit}", wanted)
    return None
