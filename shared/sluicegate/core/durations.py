"""Lengths of time as people type them, such as `7d`."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator

from sluicegate.core.text.wording import count

_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_SECONDS = {spelt: seconds for unit, seconds in _UNITS.items() for spelt in (unit[0], unit, f"{unit}s")}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([a-z]+)")
_LONGEST = timedelta(days=3650)


def read_duration(text: str) -> timedelta:
    """Raises `ValueError`. `M` is refused, as it may mean months."""
    found = _DURATION.fullmatch(text.strip())
    if found is None or found[2] not in _SECONDS:
        raise ValueError("must be a number with a unit (s, m, h, d or w), such as 7d or 12h")
    if (seconds := float(found[1]) * _SECONDS[found[2]]) > _LONGEST.total_seconds():
        raise ValueError(f"can be at most {_LONGEST.days}d")
    return timedelta(seconds=seconds)


def in_words(seconds: float) -> str:
    """Rounded, in the largest unit of which there are two or more."""
    unit = next((unit for unit in ("day", "hour", "minute") if seconds >= 2 * _UNITS[unit]), "second")
    return count(round(seconds / _UNITS[unit]), unit)


def _checked(value: object) -> str:
    read_duration(str(value))
    return str(value).strip()


Duration = Annotated[str, BeforeValidator(_checked)]
