"""The templates' filters: the shared wording, and what only a page needs."""

import json
from datetime import UTC, datetime
from typing import Any

from sluicegate.agents.providers import scripted_name
from sluicegate.core.text import json_text
from sluicegate.core.text.wording import count, dollars, duration, percent, shortened, whole
from sluicegate.core.values import JsonObject
from sluicegate.resources import EpisodeSummary, Submitted
from sluicegate.specs.agent import Agent, agent_name
from sluicegate.stats import SignalResult
from sluicegate.wording import gates as gate_wording
from sluicegate.wording.agents import clipped
from sluicegate.wording.gates import signal_name

_NONE = "–"
_GLOSSES = {
    "task": "How well the case was solved, as its environment scores it",
    "trajectory": "How cleanly the agent acted, whatever it achieved",
    "valid_actions": "Share of calls to a known action whose arguments fit its schema",
    "error_recovery": "Share of failed calls followed by one that didn't fail",
    "repeated_actions": "Share of calls that repeat an earlier one; lower is better",
    "loops": "Streaks of three or more identical calls; lower is better",
    "distinct_results": "Share of observations that are distinct",
    "path_distance": "Edits from the actions taken to the reference path; lower is better",
    "path_efficiency": "The reference path's length divided by the calls made",
}


def score(value: float | None) -> str:
    if value is None:
        return _NONE
    # Rounding must not make a score look perfect, or a small change look like none.
    rounded = round(value, 3)
    digits = 6 if rounded in (-1, 0, 1) and rounded != round(value, 6) else 3
    return f"{round(value, digits) + 0.0:,.{digits}f}".replace("-", "−")


def signed(value: float | None) -> str:
    return f"+{score(value)}" if value is not None and round(value, 6) > 0 else score(value)


def in_units(value: float | None, signal: SignalResult | None) -> str:
    return gate_wording.figure(signal, value, _NONE) if signal and signal.scale == "ratio" else score(value)


def allowance(value: float, signal: SignalResult) -> str:
    return percent(value) if signal.scale == "ratio" else plain(value)


def plain(value: float) -> str:
    return f"{round(value, 9) + 0.0:g}".replace("-", "−")


def took(resource: Submitted | EpisodeSummary, now: datetime) -> str:
    start = resource.created_at if isinstance(resource, Submitted) else resource.started_at
    if start is None:
        return _NONE
    stopped = resource.stopped_seconds if isinstance(resource, Submitted) else 0
    return duration(max(((resource.finished_at or now) - start).total_seconds() - stopped, 0) * 1000)


def share(value: float | None) -> str:
    return _NONE if value is None else f"{value:.0%}"


def moment(value: datetime) -> str:
    return f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def as_text(value: Any) -> str:
    """Text as it is, and JSON on one line if that is short."""
    line = json_text.as_text(value)
    return line if isinstance(value, str) or len(line) <= 100 else pretty(value)


def brief(value: Any, length: int = 160) -> str:
    return shortened(" ".join(json_text.as_text(value).split()), length)


def ends(value: Any) -> str:
    """A reply's start and end, where its final answer tends to be."""
    line = " ".join(as_text(value).split())
    return line if len(line) <= 140 else f"{line[:60]} … {line[-70:]}"


def gloss(score_name: str) -> str | None:
    return _GLOSSES.get(score_name)


def name_of(agent: JsonObject) -> str:
    return agent_name(agent.get("model", ""), agent.get("app"))


def is_scripted(agent: JsonObject) -> bool:
    return scripted_name(Agent.model_construct(**agent)) is not None


FILTERS = {
    each.__name__: each
    for each in (
        *(whole, count, score, signed, plain, percent, dollars, duration, took, moment),
        *(
            pretty,
            as_text,
            brief,
            ends,
            signal_name,
            gloss,
            is_scripted,
            in_units,
            allowance,
            share,
            clipped,
            name_of,
        ),
    )
}
