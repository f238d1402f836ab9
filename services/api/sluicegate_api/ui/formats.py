"""Values as the pages word them. A figure that isn't known is never shown as 0."""

import json
from datetime import UTC, datetime
from math import floor, log10
from typing import Any

from sluicegate.core.gate import SignalResult
from sluicegate.core.values import JsonObject
from sluicegate.providers import scripted_name
from sluicegate.resources import EpisodeSummary, Submitted
from sluicegate.specs.agent import Agent

_UNKNOWN = "unknown"
_NONE = "–"


def number(value: float | None) -> str:
    return _UNKNOWN if value is None else f"{value:,.0f}"


def count(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def score(value: float | None) -> str:
    if value is None:
        return _NONE
    # Rounding must not make a score look perfect, or a small change look like none.
    rounded = round(value, 3)
    digits = 6 if rounded in (-1, 0, 1) and rounded != round(value, 6) else 3
    return f"{round(value, digits) + 0.0:,.{digits}f}".replace("-", "−")


def signed(value: float | None) -> str:
    return f"+{score(value)}" if value is not None and round(value, 6) > 0 else score(value)


def plain(value: float) -> str:
    return f"{round(value, 9) + 0.0:g}".replace("-", "−")


def percent(share: float) -> str:
    return f"{share * 100:.10g}%"


def dollars(value: float | None) -> str:
    if value is None:
        return _UNKNOWN
    digits = max(2, 1 - floor(log10(value))) if value > 0 else 2
    return f"${value:,.{digits}f}"


def milliseconds(value: float | None) -> str:
    if value is None:
        return _NONE
    if value < 999.5:
        return f"{value:.0f} ms"
    if value < 59_950:
        return f"{value / 1000:.1f} s"
    hours, seconds = divmod(round(value / 1000), 3600)
    return f"{hours} h {seconds // 60} min" if hours else f"{seconds // 60} min {seconds % 60} s"


def took(resource: Submitted | EpisodeSummary, now: datetime) -> str:
    start = resource.created_at if isinstance(resource, Submitted) else resource.started_at
    if start is None:
        return _NONE
    return milliseconds(max(((resource.finished_at or now) - start).total_seconds(), 0) * 1000)


def moment(value: datetime) -> str:
    return f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def as_text(value: Any) -> str:
    """Text as it is, and JSON on one line if that is short."""
    if isinstance(value, str):
        return value
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= 100 else pretty(value)


def brief(value: Any, length: int = 160) -> str:
    line = " ".join((value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def ends(value: Any) -> str:
    """A reply's start and end, where its final answer tends to be."""
    line = " ".join(as_text(value).split())
    return line if len(line) <= 140 else f"{line[:60]} … {line[-70:]}"


def signal_name(signal: SignalResult) -> str:
    return signal.score if signal.tag is None else f"{signal.score} on tag {signal.tag}"


def is_scripted(agent: JsonObject) -> bool:
    return scripted_name(Agent.model_construct(**agent)) is not None


FILTERS = {
    each.__name__: each
    for each in (
        *(number, count, score, signed, plain, percent, dollars, milliseconds, took, moment),
        *(pretty, as_text, brief, ends, signal_name, is_scripted),
    )
}
