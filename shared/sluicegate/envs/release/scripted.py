"""Agents that need no model, for the demo and for tests. Each maps the latest observation to an action."""

import re
from collections.abc import Callable, Mapping, Sequence

from sluicegate.core.episode.environment import Action
from sluicegate.core.values import JsonObject
from sluicegate.envs.release import reading

__all__ = ["SCRIPTED_AGENTS"]


def _careful(observation: JsonObject) -> Action:
    """Read every current document, and follow the policy."""
    documents = reading.current_documents(observation["document_index"])
    return _next_action(observation, documents, reading.channel_by_policy)


def _hasty(observation: JsonObject) -> Action:
    """Read the reports but skip the policy, and pick the channel by rule of thumb."""
    index = observation["document_index"]
    documents = [name for name in reading.current_documents(index) if "policy" not in index[name].lower()]
    return _next_action(observation, documents, _channel_by_feel)


def _channel_by_feel(text: str) -> str:
    if reading.has_blocker(text):
        return "hold"
    return "public" if re.search(r" is (?:complete|signed off|done)\b", text) else "beta"


def _next_action(observation: JsonObject, documents: Sequence[str], decide: Callable[[str], str]) -> Action:
    visible, package = observation["visible_documents"], observation["package_snapshot"]
    for name in documents:
        if name not in visible:
            return Action("inspect", {"target": name})
    text = " ".join(word for name in documents for word in visible[name].split())
    channel = decide(text)
    for field in observation["available_fields"]:
        value = (reading.field_value(field, text, channel) or "").strip()
        if value and value != package[field]:
            return Action("set_field", {"target": field, "value": value})
    if channel != package["release_channel"]:
        return Action("set_decision", {"value": channel})
    return Action("submit")


SCRIPTED_AGENTS: Mapping[str, Callable[[JsonObject], Action]] = {"careful": _careful, "hasty": _hasty}
