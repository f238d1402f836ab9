"""Puts the chats of a case file in OpenAI's shape, whichever provider's they were written in."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.files.messages import is_chat, read_request
from sluicegate.files.messages.chats import is_openai_chat
from sluicegate.files.messages.parts import are_parts
from sluicegate.files.messages.requests import TOOL_NAMES, system_names
from sluicegate.files.messages.values import MALFORMED, object_or_text
from sluicegate.files.records.columns import key_of, plain
from sluicegate.files.records.json_text import checked
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import at, shown

_CHAT_START = re.compile(
    r"""\s*+(?:\{\s*+["']messages["']\s*+:\s*+)?"""
    r"""\[\s*+\{\s*+["'“”‘’](?:role|content|parts|from)["'“”‘’]\s*+:"""
)
_SPEAKER = re.compile(r"(?:role|from)\W{1,6}(?:system|developer|user|human|assistant|gpt|model)\b", re.I)


def read_chat_inputs(records: Records) -> None:
    """A chat that is in that shape already stays as it is, unless its system text is given as blocks."""
    column = records.report.columns.get("input")
    for place, record in records.rows if column else ():
        key = key_of(record, column or "")
        with at(place):
            chat = _chat_in(record.get(key), is_cell=records.from_table)
        if chat is None:
            continue
        known = system_names(record)
        systems = [name for name in record if plain(name) in known and name != key]
        if is_openai_chat(chat) and not any(_has_blocks(record[name]) for name in systems):
            record[key] = checked(chat) if records.from_table else record[key]
            continue
        # `tools` may say what each returns, so it is left to the environment.
        body = {name: value for name, value in record.items() if plain(name) != "tools"}
        with at(place):
            request = read_request(body, chat)
            if request and all(each["role"] in ("system", "developer") for each in request.messages):
                raise InvalidInput("the chat has no message from the user, or only a blank one")
            record[key] = checked(request and request.messages)
        for name in systems:
            del record[name]
        if request and request.tools:
            for name in [name for name in body if plain(name) in TOOL_NAMES]:
                del record[name]
            record["tools"] = request.tools


def _chat_in(value: Any, *, is_cell: bool) -> list[Any] | None:
    if is_cell and isinstance(value, str):
        value = _read_cell(value)
    chat = value["messages"] if isinstance(value, dict) and value.keys() == {"messages"} else value
    return chat if isinstance(chat, list) and is_chat(chat) else None


def _read_cell(text: str) -> Any:
    """Sent as text, a chat that can't be read would show the model its own answer."""
    if not _CHAT_START.match(text):
        return object_or_text(text)
    with suppress(*MALFORMED):
        return json.loads(text, strict=False)  # People break lines inside a cell's strings.
    # pandas writes Python's spelling. Without commas, as NumPy has it, that is no list.
    with suppress(*MALFORMED, SyntaxError, MemoryError):
        return json.loads(json.dumps(ast.literal_eval(text)))
    if not _SPEAKER.search(text):  # A question about some JSON.
        return text
    raise InvalidInput(f"the input {shown(text)} begins as a chat does, but isn't valid JSON")


def _has_blocks(system: Any) -> bool:
    return isinstance(system, list | dict) or are_parts(object_or_text(system))
