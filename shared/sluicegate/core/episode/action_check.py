"""Whether an action is known and fits its schema."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import orjson

from sluicegate.core.episode.environment import Action, ActionSpec
from sluicegate.core.errors import unknown_name

_MAX_CACHED_BYTES = 8_192


def canonical(value: Any) -> bytes:
    """JSON that is the same whatever the order of keys."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except TypeError:  # huge integers, deep nesting, keys that aren't text
        return json.dumps(value, default=repr).encode()


def misfit_heading(action: Action) -> str:
    """How a step's error starts if its arguments didn't fit. The agent sees it, so it is part of the play."""
    return f"invalid arguments for {action.name}: "


def action_problem(action: Action, actions: Sequence[ActionSpec]) -> str | None:
    """Why the action is unknown or doesn't fit its schema.

    A broken schema isn't the agent's fault, so whatever can't be checked counts as fitting.
    """
    for spec in actions:
        if spec.name == action.name:
            schema, arguments = canonical(spec.parameters), canonical(action.arguments)
            small = len(schema) + len(arguments) <= _MAX_CACHED_BYTES
            fault = (_cached_misfit if small else _misfit)(schema, arguments)
            return fault and misfit_heading(action) + fault
    return unknown_name("action", action.name[:100], (spec.name for spec in actions))


def _misfit(schema: bytes, arguments: bytes) -> str | None:
    from sluicegate.core.episode.schemas import misfit  # Slow to import.

    try:
        return misfit(json.loads(schema), json.loads(arguments))
    except Exception:  # a schema can pass its own check and still fail here, by referring to itself
        return None


_cached_misfit = lru_cache(maxsize=2_048)(_misfit)
