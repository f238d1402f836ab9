"""Reads a list of messages."""

from contextlib import suppress
from typing import Any

from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject, Message
from sluicegate.files.messages.parts import Parts, Result, is_openai_content, is_part
from sluicegate.files.messages.values import MALFORMED, Unreadable, decoded, first_of, text_of
from sluicegate.files.records.source import shown

_SPEAKERS = ("system", "developer", "user", "assistant")
_OPENAI_ROLES = (*_SPEAKERS, "tool")
_ROLES = {
    **{role: role for role in _OPENAI_ROLES},
    **dict.fromkeys(("gpt", "chatgpt", "ai", "bot", "model"), "assistant"),
    **dict.fromkeys(("observation", "function"), "tool"),
    "human": "user",
}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat", "AIMessageChunk")
_ITEM_TYPES = ("function_call", "function_call_output", "reasoning", "item_reference")
_BODY_NAMES = ("content", "parts", "tool_calls", "function_call", "refusal")


def is_chat(value: Any) -> bool:
    """Whether a value, or the JSON that it spells, is a list that begins with a message."""
    with suppress(*MALFORMED):
        first = _listed(value)[0]
        if isinstance(first, dict) and first.get("type") in _ITEM_TYPES:
            return bool(first.keys() & {"call_id", "summary", "id"})
        return role_of(first) is not None
    return False


def is_openai_chat(items: list[Any]) -> bool:
    """Whether the messages can be sent as they are."""
    return all(
        isinstance(item, dict)
        and item.get("role") in _OPENAI_ROLES
        and bool(item.keys() & {"content", "tool_calls"})
        and item.get("type") is None
        and is_openai_content(item.get("content"))
        for item in items
    )


def role_of(given: Any) -> str | None:
    """None unless this is a message."""
    with suppress(*MALFORMED):
        fields = unwrapped(given)
        if fields.keys() & _BODY_NAMES:
            return _ROLES.get(fields["role"].strip().lower())
    return None


def read_chat(value: Any) -> list[Message]:
    """The messages, with only the fields that every provider takes."""
    chat = _Chat()
    try:
        for given in _listed(value):
            chat.add(given)
    except Unreadable:
        raise
    except MALFORMED:
        raise Unreadable(f"the messages {shown(value)} are in no shape that is known") from None
    return chat.messages


def as_one_reply(messages: list[Message]) -> Message:
    """One turn of the assistant, which a provider gave as several items."""
    if any(each["role"] != "assistant" for each in messages):
        raise Unreadable("a reply holds messages that aren't the assistant's")
    if len(messages) == 1:
        return messages[0]
    text = "\n\n".join(filter(None, (text_of(each["content"]) for each in messages)))
    calls = [call for each in messages for call in each.get("tool_calls", ())]
    return {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})


def unwrapped(given: Any) -> JsonObject:
    """A message's own fields, with a `role`, out of LangChain's or ShareGPT's wrapping."""
    if isinstance(given, list):
        role, content = given
        return {"role": role, "content": content}
    fields: JsonObject = given
    if fields.get("role"):
        return fields
    if "from" in fields:
        if fields["from"] == "function_call":
            return {"role": "assistant", "tool_calls": decoded(fields["value"])}
        return {"role": fields["from"], "content": fields["value"], "answers_all": True}
    if fields.get("type") == "constructor":
        return {"role": fields["id"][-1].removesuffix("Chunk").removesuffix("Message"), **fields["kwargs"]}
    if fields.get("type") in _LANGCHAIN_TYPES:
        own: JsonObject = fields.get("data") or fields
        return {"role": fields["type"].removesuffix("MessageChunk")} | own
    is_geminis = isinstance(fields.get("parts"), list) and all(map(is_part, fields["parts"]))
    return fields | {"role": "user"} if is_geminis and fields.keys() <= {"role", "parts"} else fields


def _listed(value: Any) -> list[Any]:
    items = decoded(value)
    if not isinstance(items, list):
        raise TypeError
    is_batch_of_one = len(items) == 1 and isinstance(items[0], list) and isinstance(items[0][0], dict)
    return items[0] if is_batch_of_one else items


class _Chat:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._waiting: dict[str, str] = {}
        """The tool's name for each call of the last turn that has no result yet."""

    def add(self, given: Any) -> None:
        fields = unwrapped(given)
        # Most messages are only this, and a log has millions.
        if len(fields) == 2 and type(fields.get("content")) is str and fields.get("role") in _SPEAKERS:
            self.messages.append({"role": fields["role"], "content": fields["content"]})
            return
        parts = Parts()
        if "role" not in fields:  # an item of the Responses API
            parts.add(fields | {"type": fields["type"]})
            self._add_parts("assistant", parts, None, continues=True)
            return
        if (role := _ROLES.get(fields["role"].strip().lower())) is None:
            raise Unreadable(f"a message has the role {shown(fields['role'])}, which isn't known")
        content = fields.get("refusal") or first_of(fields, "content", "parts")
        is_data = not (is_openai_content(content) or _holds_parts(content, role))
        content = as_text(content) if is_data else content
        is_kept = is_data or is_openai_content(content)
        if not is_kept:
            parts.add(content)
            content = parts.joined("" if role == "assistant" else "\n")
        _add_listed_calls(fields, parts)
        if role == "tool" and not parts.results:
            # ShareGPT has one result for all the calls of a turn, and providers want one for each.
            count = max(len(self._waiting), 1) if fields.get("answers_all") else 1
            parts.results += [Result(fields.get("tool_call_id"), fields.get("name"), content)] * count
            content = None
        if is_kept and not (parts.calls or parts.results):
            self.messages.append({"role": role, "content": content})
        else:
            self._add_parts(role, parts, content, continues=not content)
        if fields.get("name") and self.messages and self.messages[-1]["role"] == role:
            self.messages[-1]["name"] = fields["name"]

    def _add_parts(self, role: str, parts: Parts, content: Any, *, continues: bool) -> None:
        for result in parts.results:
            call_id = self._call_of(result)
            self.messages.append({"role": "tool", "content": result.content, "tool_call_id": call_id})
        if not (content or parts.calls):
            return
        # Calls that come one to an item belong to one turn, or providers refuse their results.
        if not (continues and self.messages and self.messages[-1]["role"] == role):
            self.messages.append({"role": "user" if role == "tool" else role, "content": content})
            self._waiting = {}
        for call in parts.calls:
            calls = self.messages[-1].setdefault("tool_calls", [])
            call["id"] = call["id"] or f"call_{len(self.messages) - 1}_{len(calls)}"
            calls.append(call)
            self._waiting[call["id"]] = call["function"]["name"]

    def _call_of(self, result: Result) -> str:
        """Gemini's results name their tool, and come in the order of the calls."""
        fitting = (key for key, name in self._waiting.items() if result.name in (None, name))
        call_id = result.call_id or next(fitting, "call")
        self._waiting.pop(call_id, None)
        return call_id


def _holds_parts(content: Any, role: str) -> bool:
    """False for content that is merely JSON, as a tool's often is."""
    if not isinstance(content, list):
        return False
    if role == "tool":
        return all(map(is_part, content))
    return any(
        isinstance(part, str)
        or is_part(part)
        or (isinstance(part, dict) and ("type" in part or len(part) == 1))
        for part in content
    ) or all(isinstance(part, dict) and part.keys() & {"text", "thought"} for part in content)


def _add_listed_calls(fields: JsonObject, parts: Parts) -> None:
    listed = fields.get("tool_calls") or fields.get("function_call") or fields.get("invalid_tool_calls")
    if not listed and (more := fields.get("additional_kwargs")):
        listed = more.get("tool_calls") or more.get("function_call")
    if listed:
        parts.calls.clear()  # LangChain has them among the message's blocks as well
        for call in listed if isinstance(listed, list) else [listed]:
            parts.add_call(call)
