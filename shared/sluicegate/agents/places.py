"""Where in a request the model is that a cause blames."""

from collections.abc import Iterator
from typing import Any

from sluicegate.core.causes import Cause
from sluicegate.core.values import JsonObject


def agents_in(value: Any, path: str = "") -> Iterator[tuple[str, JsonObject]]:
    """Sides, judges and simulated users, by their dotted paths in the request."""
    if isinstance(value, dict) and isinstance(value.get("model"), str) and path != "labels":
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from agents_in(item, f"{path}.{key}" if path else str(key))


def blamed_agents(cause: Cause, request: JsonObject) -> dict[str, JsonObject]:
    return {
        path: agent
        for path, agent in agents_in(request)
        if all(agent.get(name) == cause.facts.get(name) for name in ("model", "base_url", "endpoint"))
    }


def located(cause: Cause, request: JsonObject) -> Cause:
    """With the path of the first agent that it blames."""
    return cause.at(next(iter(blamed_agents(cause, request)), None))
