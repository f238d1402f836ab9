"""Reads the logs that have an entry for each call or chat: messages, ShareGPT, requests and table rows."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject, Message
from sluicegate.files.logs.call import (
    FAILED,
    MALFORMED,
    NO_REPLY,
    Call,
    Skipped,
    amount,
    decoded,
    message,
    moment,
    openai_message,
    tool_call,
)
from sluicegate.files.records.columns import TAG_NAMES, plain

_CONVERSATION_NAMES = ("conversation_id", "session_id", "thread_id", "chat_id")
_TRACE_NAMES = ("trace_id", "case_id", "id", "sample_id", "request_id")
_TIME_NAMES = ("timestamp", "start_time", "created_at", "created", "time")
_DECIMAL_COMMA = re.compile(r",(?=\d\d?$)")
_FAILED_WORDS = ("error", "errored", "failure", "failed")


def by_plain_name(entry: JsonObject) -> JsonObject:
    return {plain(key): value for key, value in entry.items()}


def is_chat(value: Any) -> bool:
    with suppress(*MALFORMED):
        first = decoded(value)[0]
        return "role" in first.keys() or {"from", "value"} <= first.keys()  # noqa: SIM118
    return False


def is_exchange(entry: JsonObject) -> bool:
    """Whether the entry has a request for a chat completion, and a response to it."""
    fields = by_plain_name(entry)
    with suppress(*MALFORMED):
        request, response = _bodies(fields)
        has_both = fields.keys() & {"request", "request_body"} and fields.keys() & {
            "response",
            "response_body",
        }
        return is_chat(request["messages"]) and bool(has_both or "choices" in response)
    return False


def chat_call(entry: JsonObject, column: str) -> Call:
    """The last reply of the chat under the plain name `column`."""
    fields = by_plain_name(entry)
    if not is_chat(fields.get(column)):
        raise Skipped("entries without a chat")
    _refuse_failed(fields)
    chat = _messages(decoded(fields[column]))
    if isinstance(fields.get("system"), str) and fields["system"] and chat[0]["role"] != "system":
        chat.insert(0, message("system", fields["system"]))
    last = max((n for n, each in enumerate(chat) if each["role"] == "assistant"), default=None)
    if last is None:
        raise Skipped(NO_REPLY)
    call = _described(Call(chat[:last], chat[last], tools=fields.get("tools")), fields)
    call.others = {key: value for key, value in entry.items() if plain(key) not in (column, "tools")}
    return call


def exchange_call(entry: JsonObject) -> Call:
    fields = by_plain_name(entry)
    request, response = _bodies(fields)
    _refuse_failed(fields, decoded(fields.get("response")), response)
    if "messages" not in request:
        raise Skipped("entries that aren't chat completions")
    if not response.get("choices"):
        raise Skipped(NO_REPLY)
    call = Call(
        _messages(decoded(request["messages"])),
        openai_message(response["choices"][0]["message"]),
        tools=request.get("tools") or request.get("functions"),
    )
    # The rest is left behind, as a gateway's entry may hold headers and keys.
    call.others = {key: value for key, value in entry.items() if plain(key) in TAG_NAMES}
    answered = {key: response[key] for key in ("model", "usage", "created") if response.get(key)}
    return _described(call, _metadata(request) | {"model": request.get("model")} | fields | answered)


def row_call(row: JsonObject, input_column: str, reply_column: str) -> Call:
    fields = by_plain_name(row)
    asked, said = fields.get(plain(input_column)), fields.get(plain(reply_column))
    _refuse_failed(fields)
    chat = is_chat(asked)
    call = Call(_messages(decoded(asked)) if chat else asked, _reply(said), is_chat=chat)
    if chat and call.input[-1]["role"] == "assistant":
        call.input.pop()  # or the agent would be sent the reply
    used = (plain(input_column), plain(reply_column))
    call.others = {key: value for key, value in row.items() if plain(key) not in used}
    return _described(call, fields)


def _reply(said: Any) -> Message:
    with suppress(*MALFORMED):
        given = decoded(said)
        given = given["choices"][0]["message"] if "choices" in given else given
        if given["role"] == "assistant":
            return openai_message(given)
    return message("assistant", None if said is None else as_text(said))


def _bodies(fields: JsonObject) -> tuple[JsonObject, JsonObject]:
    request = decoded(fields.get("request") or fields.get("request_body")) or fields
    response = decoded(fields.get("response") or fields.get("response_body"))
    response = response if isinstance(response, dict) else {}
    return decoded(request.get("body", request)), decoded(response.get("body") or response)


def _messages(given: list[JsonObject]) -> list[Message]:
    if "role" in given[0]:
        return [openai_message(each) for each in given]
    chat: list[Message] = []
    waiting: list[str] = []
    for turn in given:
        if turn["from"] == "function_call":
            asked = decoded(turn["value"])
            functions = asked if isinstance(asked, list) else [asked]
            waiting = [f"call_{len(chat)}_{n}" for n in range(len(functions))]
            chat.append(message("assistant", None, map(tool_call, waiting, functions)))
        elif turn["from"] in ("observation", "tool"):
            # ShareGPT has one result for all the calls of a turn, and providers want one for each.
            chat += [message("tool", turn["value"], tool_call_id=each) for each in waiting or ["call"]]
        else:
            chat.append(message(turn["from"], turn["value"]))
    return chat


def _refuse_failed(*holders: Any) -> None:
    for holder in (holder for holder in holders if isinstance(holder, dict)):
        status = holder.get("status_code") or holder.get("status")
        error = holder.get("error")
        if error and str(error).lower() not in ("false", "0", "none", "null", "no"):
            raise Skipped(FAILED)
        if str(status).lower() in _FAILED_WORDS or (amount(status) or 0) >= 400:
            raise Skipped(FAILED)


def _metadata(holder: JsonObject) -> JsonObject:
    with suppress(*MALFORMED):
        return by_plain_name(decoded(holder.get("metadata") or {}))
    return {}


def _described(call: Call, fields: JsonObject) -> Call:
    """With what the entry says of its model, usage, time and conversation."""
    usage = fields.get("usage")
    known = _metadata(fields) | fields | (usage if isinstance(usage, dict) else {})

    def first(*names: str, read: Callable[[Any], Any] = _as_name) -> Any:
        for name in names:
            if (given := known.get(name)) not in (None, ""):
                if (value := read(given)) is None:
                    call.unread[name] = given
                return value
        return None

    call.model = first("model", "model_name") or ""
    call.input_tokens = first("input_tokens", "prompt_tokens", read=_count)
    call.output_tokens = first("output_tokens", "completion_tokens", read=_count)
    call.latency_ms = first("latency_ms", "duration_ms", "response_time_ms", read=_duration)
    call.conversation, call.trace = first(*_CONVERSATION_NAMES) or "", first(*_TRACE_NAMES) or ""
    call.time = first(*_TIME_NAMES, read=lambda given: moment(given) or None) or 0.0
    return call


def _as_name(given: Any) -> str:
    return str(int(given) if isinstance(given, float) and given.is_integer() else given)


def _count(given: Any) -> float | None:
    """`1.300` may be a thousand and more."""
    return None if isinstance(given, str) and not given.removesuffix(".0").isdecimal() else amount(given)


def _duration(given: Any) -> float | None:
    return amount(_DECIMAL_COMMA.sub(".", given) if isinstance(given, str) else given)
