"""Reads the body of a request to a model."""

from typing import Any, NamedTuple

from sluicegate.core.values import JsonObject, Message
from sluicegate.files.messages.chats import is_chat, read_chat
from sluicegate.files.messages.parts import are_parts, joined
from sluicegate.files.messages.tools import read_tools
from sluicegate.files.messages.values import (
    MALFORMED,
    Unreadable,
    by_plain_name,
    first_of,
    object_in,
    object_or_text,
    text_of,
)
from sluicegate.files.records.columns import plain
from sluicegate.files.records.source import shown

CHAT_NAMES = ("messages", "contents", "input")
_SYSTEM_NAMES = ("system", "system_instruction", "system_prompt")
SYSTEM_NAMES = (*_SYSTEM_NAMES, "instructions")
TOOL_NAMES = ("tools", "functions", "tool_config")
KEPT_BY_PROVIDER = "?"
"""As `previous`: the request goes on from something that no log holds, such as a stored prompt."""


class Request(NamedTuple):
    messages: list[Message]
    tools: list[JsonObject]
    model: str = ""
    previous: str = ""
    """The id of the response that it goes on from, whose messages it doesn't repeat."""
    instructions: int = 0
    """How many of the first messages were given apart, and aren't passed on to a request that goes on."""


def read_request(body: JsonObject, chat: Any = None) -> Request | None:
    """None if the body has no messages. `chat` gives them, where they are under a name of the user's."""
    fields = by_plain_name(body)
    if config := object_in(fields.get("config")):  # Google's SDK
        fields = by_plain_name(config) | fields
    chat = first_of(fields, *CHAT_NAMES) if chat is None else chat
    if chat is None:
        return None
    is_text = isinstance(chat, str) and not is_chat(chat)
    messages = [{"role": "user", "content": chat}] if is_text else read_chat(chat)
    system = system_messages(first_of(fields, *system_names(fields)), messages)
    tools = read_tools(next((fields[name] for name in TOOL_NAMES if fields.get(name)), None))
    model = first_of(fields, "model", "model_id") or ""
    return Request([*system, *messages], tools, str(model), previous_of(fields), len(system))


def system_names(fields: JsonObject) -> tuple[str, ...]:
    """Only the Responses API has `instructions`. Beside other messages, they may be meant for a judge."""
    is_responses = "input" in map(plain, fields)
    return SYSTEM_NAMES if is_responses else _SYSTEM_NAMES


def previous_of(fields: JsonObject) -> str:
    prompt, conversation = fields.get("prompt"), fields.get("conversation")
    conversation = conversation.get("id") if isinstance(conversation, dict) else conversation
    is_stored = (isinstance(prompt, dict) and "id" in prompt) or fields.get("cached_content")
    if is_stored or (isinstance(conversation, str) and conversation.startswith("conv_")):
        return KEPT_BY_PROVIDER
    return str(fields.get("previous_response_id") or "")


def system_messages(given: Any, messages: list[Message]) -> list[Message]:
    """The system text that was given apart from the messages, unless they begin with it."""
    if not given:
        return []
    try:
        text = _system_text(given)
    except Unreadable:
        raise
    except MALFORMED:
        raise Unreadable(f"the system text {shown(given)} is in no shape that is known") from None
    is_there = any(text_of(each["content"]) == text for each in messages[:1] if each["role"] != "user")
    return [{"role": "system", "content": text}] if text and not is_there else []


def _system_text(given: Any) -> str:
    value = object_or_text(given)
    if is_chat(listed := [value] if isinstance(value, dict) else value):
        given = [each["content"] for each in read_chat(listed)]
    elif are_parts(listed):
        given = listed
    return text_of(joined(given, "\n"))
