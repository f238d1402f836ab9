"""Chat messages as people read them, where a page can't lay them out."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sluicegate.core.text.json_text import as_text

APP_CALLS = "app_tool_calls"
"""The key of the entry that lists an app's own tool calls, among the messages that a judge is shown."""


def is_conversation(value: Any) -> bool:
    """Entries without a role, such as an app's tool calls, may stand among the messages."""
    is_list_of_objects = isinstance(value, list) and all(isinstance(each, Mapping) for each in value)
    return is_list_of_objects and any("role" in each for each in value)


def readable(value: Any) -> str:
    """A conversation as a line for each thing said or called, and any other value as text."""
    if is_conversation(value):
        return "\n".join(conversation_lines(value))
    return content_text(value)


def conversation_lines(entries: Iterable[Mapping[str, Any]]) -> list[str]:
    return [line for entry in entries for line in _lines(entry)]


def content_text(content: Any) -> str:
    """A message's content. Of several parts, those that aren't text are only named."""
    if isinstance(content, list) and any(map(_is_known_part, content)):
        return "\n".join(map(_part_text, content))
    return as_text(content)


def call_text(call: Any) -> str:
    """Such as `find({"id": 1})`, with its result if it holds one."""
    function = call.get("function", call) if isinstance(call, Mapping) else call
    if not (isinstance(function, Mapping) and "name" in function):
        return as_text(call)
    text = f"{function['name']}({as_text(function.get('arguments') or '')})"
    return text if function.get("result") is None else f"{text} → {as_text(function['result'])}"


def calls_in(entry: Mapping[str, Any]) -> list[Any]:
    calls = entry.get("tool_calls") or entry.get(APP_CALLS) or []
    return calls if isinstance(calls, list) else [calls]


def _lines(entry: Mapping[str, Any]) -> Iterator[str]:
    content, calls = entry.get("content"), calls_in(entry)
    if "role" in entry and (content or not calls):
        yield f"{entry['role']}: {content_text('' if content is None else content)}"
    elif not calls:
        yield from (f"{name.replace('_', ' ')}: {readable(value)}" for name, value in entry.items())
    yield from (f"{entry.get('role', 'app')} calls {call_text(call)}" for call in calls)


def _is_known_part(part: Any) -> bool:
    kind = part.get("type") if isinstance(part, Mapping) else None
    return kind in ("text", "image_url") and kind in part


def _part_text(part: Any) -> str:
    if not _is_known_part(part):
        return as_text(part)
    return as_text(part["text"]) if part["type"] == "text" else "[image]"
