"""Reads the logs that have an entry for each call or chat: messages, requests and table rows."""

from contextlib import suppress
from typing import Any

from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject, Message
from sluicegate.files.logs.call import NO_REPLY, NO_SURE_REPLY, Call, Skipped
from sluicegate.files.logs.facts import FACT_NAMES, described, metadata_of, refuse_failed
from sluicegate.files.messages import (
    Request,
    Response,
    Unreadable,
    is_chat,
    read_request,
    read_response,
    text_of,
)
from sluicegate.files.messages.requests import CHAT_NAMES, SYSTEM_NAMES, TOOL_NAMES, system_names
from sluicegate.files.messages.values import MALFORMED, by_plain_name, decoded, first_of, object_or_text
from sluicegate.files.records.columns import TAG_NAMES, plain
from sluicegate.files.records.source import shown

_REQUEST_NAMES = ("request", "request_body")
_RESPONSE_NAMES = ("response", "response_body")
_REPLY_NAMES = (*_RESPONSE_NAMES, "reply", "completion", "output", "outputs")
_NEVER_REPLIES = frozenset(
    {*FACT_NAMES, *SYSTEM_NAMES, *TOOL_NAMES, *TAG_NAMES, "source", "user", "user_id", "language"}
)


def is_exchange(entry: JsonObject) -> bool:
    """Whether the entry has a request to a model, and the response to it."""
    fields = by_plain_name(entry)
    if fields.keys().isdisjoint(_RESPONSE_NAMES):
        return False
    with suppress(*MALFORMED):
        request, response = _bodies(fields)
        asked, is_wrapped = first_of(request, *CHAT_NAMES), not fields.keys().isdisjoint(_REQUEST_NAMES)
        if is_wrapped and is_chat(asked):
            return True
        found = read_response(response) if asked else None
        return bool(found and (is_wrapped or found.facts))
    return False


def exchange_call(entry: JsonObject) -> Call:
    fields = by_plain_name(entry)
    asked, answered = _bodies(fields)
    refuse_failed(fields, object_or_text(fields.get("response")), answered)
    response = read_response(answered)
    is_to_model = response or is_chat(first_of(asked, *CHAT_NAMES))
    if not (is_to_model and (request := read_request(asked))):
        raise Skipped("entries that aren't chat completions")
    if response is None:
        # Here an object is a server's body, and so is never a reply that is merely JSON.
        if answered and not isinstance(answered, str):
            raise Unreadable(f"the response {shown(answered)} is in no shape that is known")
        response = _plain_reply(answered)
    call = _answered(request, response, metadata_of(asked) | fields)
    # The rest is left behind, as a gateway's entry may hold headers and keys.
    call.others = {key: value for key, value in entry.items() if plain(key) in TAG_NAMES}
    return call


def chat_call(entry: JsonObject, *, column: str, target: str, logged: bool) -> Call:
    """The last reply of the chat under the plain name `column`, or the reply that stands beside it."""
    fields = by_plain_name(entry)
    if not (is_chat(fields.get(column)) and (request := read_request(entry, fields[column]))):
        raise Skipped("entries without a chat")
    refuse_failed(fields)
    chat = request.messages
    beside = next((name for name in _REPLY_NAMES if logged and name != target and name in fields), "")
    if beside and chat[-1]["role"] != "assistant":
        response = _reply_in(fields[beside])
    else:
        last = max((n for n, each in enumerate(chat) if each["role"] == "assistant"), default=None)
        if last is None:
            raise Skipped(NO_REPLY)
        response = Response(chat[last], {})
        if fields.get(beside):
            response = _reply_in(fields[beside])
            if _words(response.reply) != _words(chat[last]):
                raise Skipped(NO_SURE_REPLY, f"{beside!r} differs from the chat's last message")
        elif logged and chat[-1]["role"] == "user":
            _refuse_other_texts(fields, column)
        del chat[last:]
    call = _answered(request, response, fields)
    call.others = _without(entry, column, beside, *system_names(entry), *TOOL_NAMES)
    return call


def row_call(row: JsonObject, input_column: str, reply_column: str) -> Call:
    fields = by_plain_name(row)
    used = (plain(input_column), plain(reply_column))
    asked = fields.get(used[0])
    refuse_failed(fields)
    response = _reply_in(fields.get(used[1]))
    # A text that the Responses API answered is a message, which a later call may go on from.
    is_message = isinstance(asked, str) and response.id
    tool_names = [name for name in TOOL_NAMES if _were_offered(fields.get(name))]
    body = _without(row, *(name for name in TOOL_NAMES if name not in tool_names))
    request = _request_in(asked) or (read_request(body, asked) if is_chat(asked) or is_message else None)
    if request is None:
        call = Call(asked, response.reply, is_chat=False, others=_without(row, *used))
        return described(call, fields, response.facts)
    if request.messages[-1]["role"] == "assistant":
        request.messages.pop()  # or the agent would be sent the reply
    call = _answered(request, response, fields)
    call.others = _without(row, *used, *system_names(row), *tool_names)
    return call


def _were_offered(cell: Any) -> bool:
    """False for a note, and for the environment's tools, which say what they return."""
    tools = object_or_text(cell)
    items = tools if isinstance(tools, list) else [tools]
    return all(isinstance(tool, dict) and "returns" not in tool for tool in items)


def _request_in(cell: Any) -> Request | None:
    """For an input that is a request's whole body."""
    body = object_or_text(cell)
    return read_request(body) if isinstance(body, dict) and is_chat(first_of(body, *CHAT_NAMES)) else None


def _answered(request: Request, response: Response, fields: JsonObject) -> Call:
    call = Call.of(request, response.reply)
    call.response, call.previous = response.id, request.previous or response.previous
    return described(call, fields, response.facts)


def _reply_in(said: Any) -> Response:
    return read_response(said) or _plain_reply(said)


def _plain_reply(said: Any) -> Response:
    return Response({"role": "assistant", "content": None if said is None else as_text(said)}, {})


def _words(reply: Message) -> str:
    return text_of(reply["content"]).strip()


def _refuse_other_texts(fields: JsonObject, column: str) -> None:
    """A chat may end with the user's thanks. But a field beside it may as well answer that last message."""
    for name, value in (metadata_of(fields) | fields).items():
        if name not in _NEVER_REPLIES and name != column and value and isinstance(value, str | dict | list):
            raise Skipped(NO_SURE_REPLY, f"a chat ends with the user's message, which {name!r} may answer")


def _without(entry: JsonObject, *names: str) -> JsonObject:
    return {key: value for key, value in entry.items() if plain(key) not in names}


def _bodies(fields: JsonObject) -> tuple[JsonObject, Any]:
    request = decoded(fields.get("request") or fields.get("request_body")) or fields
    response = object_or_text(fields.get("response") or fields.get("response_body"))
    if isinstance(response, dict):
        response = object_or_text(response.get("body") or response)
    return decoded(request.get("body", request)), response
