"""One model call, in the same shape whichever log it came from."""

import json
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sluicegate.core.values import JsonObject, Message

FAILED = "calls that failed"
NO_REPLY = "calls without a reply"
UNREADABLE = "calls that can't be read"
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError, OverflowError)
"""What reading a value raises when it hasn't the shape that its format promises."""

_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool")},
    **dict.fromkeys(("gpt", "chatgpt", "ai", "bot", "model"), "assistant"),
    "human": "user",
    "observation": "tool",
}


@dataclass(slots=True)
class Call:
    input: Any
    """Chat messages, or a table's cell."""
    reply: Message
    model: str = ""
    input_tokens: float | None = None
    output_tokens: float | None = None
    latency_ms: float | None = None
    tools: Any = None
    conversation: str = ""
    """The id that the log gives its conversation."""
    trace: str = ""
    """An id that a part of a conversation shares, such as the calls for one message."""
    time: float = 0.0
    is_chat: bool = True
    others: JsonObject = field(default_factory=dict)
    """The fields of its entry that its case keeps."""
    unread: JsonObject = field(default_factory=dict)
    """Its fields that should hold a number or a date, and don't."""

    def logged(self) -> JsonObject:
        """`metadata.logged`. The reply is its text, or the whole message if that calls tools."""
        tokens = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        known = {
            "reply": self.reply if "tool_calls" in self.reply else text_of(self.reply["content"]),
            "model": self.model or None,
            **{name: round(count) for name, count in tokens.items() if count is not None},
            "latency_ms": None if self.latency_ms is None else round(self.latency_ms, 3),
        }
        return {name: value for name, value in known.items() if value is not None}


class Link(NamedTuple):
    """Says which conversation a trace belongs to."""

    trace: str
    conversation: str


class Skipped(Exception):
    """Something in a log that gives no case. Its text is the cause that the report counts."""


Found = Call | Link | Skipped
Reader = Callable[[JsonObject], Iterable[Found]]
"""Gives what one entry of a log holds."""


def attempt(read: Callable[..., Call], *arguments: Any) -> Call | Skipped:
    try:
        call = read(*arguments)
        call.tools = [tool for item in decoded(call.tools) or () if (tool := _tool(item))]
        if not (text_of(call.reply["content"]).strip() or "tool_calls" in call.reply):
            return Skipped(NO_REPLY)
    except Skipped as skipped:
        return skipped
    except MALFORMED:
        return Skipped(UNREADABLE)
    has_input = (
        any(each["content"] for each in call.input) if call.is_chat else call.input not in (None, "", [])
    )
    return call if has_input else Skipped("calls without an input")


def message(role: str, content: Any, calls: Iterable[JsonObject] = (), **more: Any) -> Message:
    """With only the fields that every provider takes."""
    if not isinstance(content, str | list | None):
        content = json.dumps(content, ensure_ascii=False)
    optional = {"tool_calls": list(calls), **more}
    return {"role": _ROLES[role.strip().lower()], "content": content} | {
        k: v for k, v in optional.items() if v
    }


def openai_message(given: JsonObject) -> Message:
    calls = given.get("tool_calls") or ([given["function_call"]] if given.get("function_call") else ())
    return message(
        given.get("role", "assistant"),
        given.get("refusal") or given.get("content"),
        (tool_call(call.get("id"), call.get("function", call)) for call in calls),
        tool_call_id=given.get("tool_call_id"),
        name=given.get("name"),
    )


def tool_call(call_id: str | None, function: JsonObject) -> JsonObject:
    arguments = function.get("arguments") or {}
    spelled = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {
        "id": call_id or "call",
        "type": "function",
        "function": {"name": function["name"], "arguments": spelled},
    }


def _tool(given: Any) -> JsonObject | None:
    """None for a provider's own tool, such as a web search, which another model can't be offered."""
    given = decoded(given)
    if given.get("type", "function") != "function":
        return None
    function = given.get("function", given)
    optional = {"description": function.get("description"), "parameters": decoded(function.get("parameters"))}
    return {"name": function["name"]} | {key: value for key, value in optional.items() if value}


def text_of(content: Any) -> str:
    if not isinstance(content, list):
        return content or ""
    return "".join(str(part.get("text") or "") if isinstance(part, dict) else str(part) for part in content)


def decoded(value: Any) -> Any:
    """Logs and cells often hold an object as the text of its JSON."""
    return json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value


def amount(value: Any) -> float | None:
    if value is None:
        return None
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)) and number >= 0:
            return number
    return None


def moment(value: Any) -> float:
    """Seconds for a date in ISO 8601, a number as it is, and 0 for anything else."""
    if (number := amount(value or 0)) is not None:
        return number
    with suppress(TypeError, ValueError, OverflowError):
        time = datetime.fromisoformat(value)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return 0.0
