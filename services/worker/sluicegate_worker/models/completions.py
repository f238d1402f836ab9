"""Turns a chat completion, however its server spelled it, into a `Reply`."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import orjson

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.text.json_text import as_text
from sluicegate.core.text.replies import UnreadableReply, read_arguments, split_reasoning
from sluicegate.core.text.wording import shortened
from sluicegate.core.values import JsonObject, Message, clean_text
from sluicegate_worker.models.failures import call_quoted_in
from sluicegate_worker.models.finishes import Finish, finish_of
from sluicegate_worker.models.redaction import Redactor
from sluicegate_worker.models.types import ChatRequest, Reply, Spend

# Signed or encrypted reasoning, without which a provider refuses the next request or forgets its plan.
_SENT_BACK = ("thinking_blocks", "reasoning_items", "reasoning_details", "extra_content", "phase")
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_SIGNATURES = ("thought_signature", "thought_signatures")
_LONGEST_WRITTEN = 10_000

_PART_TYPES = ("text", "output_text", "thinking", "redacted_thinking", "refusal", "reference", "image_url")
_FAILURE_OF_FINISH = {
    Finish.CUT_OFF: StopReason.TRUNCATED,
    Finish.FILTERED: StopReason.CONTENT_FILTER,
    Finish.REFUSED: StopReason.REFUSAL,
}


def first_choice(body: Any) -> JsonObject | None:
    """None when `body` is no completion, or says that the server gave up on it."""
    choices = body.get("choices") if isinstance(body, dict) and not body.get("error") else None
    choice = choices[0] if isinstance(choices, list) and choices else None
    if not isinstance(choice, dict):
        return None
    finish = finish_of(choice)
    if finish is not Finish.UNPARSED and (choice.get("error") or finish is Finish.ABORTED):
        return None
    has_message = isinstance(choice.get("message"), dict)
    return choice if has_message or finish in (Finish.FILTERED, Finish.UNPARSED) else None


def model_named(body: Any) -> str | None:
    """`body` is a reply as it came over the wire, in any provider's protocol."""
    named = _object(body).get("model") or _object(body).get("modelVersion")
    return _text(named).strip() or None


def read_reply(choice: JsonObject, request: ChatRequest, spend: Spend | None, redactor: Redactor) -> Reply:
    finish = finish_of(choice)
    if finish is Finish.UNPARSED:
        quoted = as_kept(call_quoted_in(_text(choice.get("finish_message"))), redactor)
        return Reply.not_parsed("the finish reason says that the tool call was malformed", quoted, spend)
    raw = _object(choice.get("message"))
    failure = _FAILURE_OF_FINISH.get(finish)
    content, thought, refusal = _read_content(raw)
    written, verbatim = redactor.text(content or refusal), request.settings is not None
    text, tagged = (clean_text(written), "") if verbatim else split_reasoning(written)
    reasoning = "\n".join(filter(None, (clean_text(redactor.text(thought)), tagged))) or None
    calls, unreadable, as_written = _read_calls(
        raw, request.messages, redactor, cut_off=finish is Finish.CUT_OFF, verbatim=verbatim
    )
    if refusal:
        failure = StopReason.REFUSAL
    elif failure is None and not calls and not text.strip():
        failure = StopReason.EMPTY_REPLY

    message: Message = {"role": "assistant", "content": text, **_sent_back(raw, redactor)}
    if calls:
        message["content"] = text or None
        message["tool_calls"] = calls
    # DeepSeek and Kimi refuse a history that has lost this field, even an empty one.
    if (calls or request.may_go_on) and "thinking_blocks" not in message:
        for name in _REASONING_FIELDS:
            if isinstance(raw.get(name), str):
                message[name] = clean_text(redactor.text(raw[name]))
    return Reply(message, reasoning, failure, unreadable, spend, written_arguments=as_written)


def as_kept(malformed_call: str, redactor: Redactor) -> str:
    return shortened(clean_text(redactor.text(malformed_call)), _LONGEST_WRITTEN)


def _read_content(message: JsonObject) -> tuple[str, str, str]:
    """The text, reasoning and refusal."""
    content = message.get("content")
    thought = _text(message.get("reasoning_content")) or _text(message.get("reasoning"))
    refusal = _text(message.get("refusal"))
    if content is None or isinstance(content, str):
        return content or "", thought, refusal
    parts = content if isinstance(content, list) else [content]
    if not all(isinstance(part, str) or _object(part).get("type") in _PART_TYPES for part in parts):
        return json.dumps(content, ensure_ascii=False), thought, refusal
    return _joined(parts, "text"), thought or _joined(parts, "thinking"), refusal or _joined(parts, "refusal")


def _joined(parts: list[Any], field: str) -> str:
    values = (
        {"text": part}.get(field) if isinstance(part, str) else _object(part).get(field) for part in parts
    )
    return "".join(_joined(value, "text") if isinstance(value, list) else _text(value) for value in values)


def _read_calls(
    message: JsonObject, history: Sequence[Message], redactor: Redactor, *, cut_off: bool, verbatim: bool
) -> tuple[list[JsonObject], dict[str, str], dict[str, str]]:
    """The calls; and by id, why one could not be read, and its arguments as they were written."""
    raw_calls = message.get("tool_calls") or message.get("function_call")
    if not raw_calls:
        return [], {}, {}
    calls, unreadable, written = [], {}, {}
    taken = {earlier.get("tool_call_id") for earlier in history}
    for raw in map(_object, raw_calls if isinstance(raw_calls, list) else [raw_calls]):
        function = _object(raw.get("function")) or raw
        call_id = clean_text(redactor.text(_text(raw.get("id"))))
        while not call_id or call_id in taken:
            # Nine letters and digits is the only form that every provider takes.
            call_id = hashlib.sha256(f"{call_id} {len(taken)}".encode()).hexdigest()[:9]
        taken.add(call_id)
        name = clean_text(redactor.text(_text(function.get("name"))))
        try:
            arguments = orjson.dumps(redactor.json(_arguments_of(function, cut_off))).decode()
        except UnreadableReply as error:
            arguments, unreadable[call_id] = "{}", error.reason
            written[call_id] = as_kept(as_text(function.get("arguments", "")), redactor)
        if verbatim and isinstance(function.get("arguments"), str):
            arguments = clean_text(redactor.text(function["arguments"]))
        function = {"name": name or "unnamed", "arguments": arguments}
        calls.append({"id": call_id, "type": "function", "function": function, **_sent_back(raw, redactor)})
    return calls, unreadable, written


def _arguments_of(function: JsonObject, cut_off: bool) -> JsonObject:
    arguments = function.get("arguments")
    if not _text(function.get("name")):
        raise UnreadableReply("The tool call names no tool.")
    if cut_off and not arguments:
        raise UnreadableReply("The arguments were cut off.")
    return read_arguments(arguments if isinstance(arguments, str) else json.dumps(arguments))


def _sent_back(source: JsonObject, redactor: Redactor) -> JsonObject:
    kept = {name: source[name] for name in _SENT_BACK if source.get(name)}
    if fields := _object(source.get("provider_specific_fields")):
        signatures = {name: fields[name] for name in _SIGNATURES if fields.get(name)}
        kept |= {"provider_specific_fields": signatures} if signatures else {}
    return redactor.json(read_arguments(json.dumps(kept))) if kept else kept


def _object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
