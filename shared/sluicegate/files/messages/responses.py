"""Finds the reply in a provider's response, and tells that from a reply which is merely JSON."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from sluicegate.core.values import JsonObject, Message
from sluicegate.files.messages.chats import as_one_reply, is_chat, read_chat, role_of, unwrapped
from sluicegate.files.messages.parts import are_parts
from sluicegate.files.messages.usage import COUNT_NAMES
from sluicegate.files.messages.values import (
    MALFORMED,
    FailedCall,
    Unreadable,
    by_plain_name,
    first_of,
    object_or_text,
)
from sluicegate.files.records.source import shown

_STREAM_EVENTS = ("message_start", "response.created", "response.completed")
# A response that isn't JSON: cut off, printed by Python, or a stream's events.
_PRINTED = re.compile(
    r"""\s*+(?:
        (?:ChatCompletion(?:Message)?|ModelResponse|Response|(?:AI)?Message|GenerateContentResponse)\(\s*+\w++=
        | \[?(?:TextBlock|ResponseOutputMessage|ResponseReasoningItem)\(\w++=
        | content=["'].*\ additional_kwargs=\{
        | (?:event:\ [\w.]++\s++)?data:\ \{"(?:id|type|choices|candidates)"
        | [\[{].{0,500}?(?:
            ["'](?:object|type)["']:\s*+["'](?:chat\.completion|response["']|message["'])
            | ["']role["']:\s*+["'](?:assistant|model)["']
            | ["'](?:finish_?reason|stop_?reason|additional_kwargs|ResponseMetadata)["']:
            | ["']candidates["']:\s*+\[\s*+\{\s*+["']content["']
        )
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


class Response(NamedTuple):
    reply: Message
    facts: JsonObject
    """What it says of its call, by plain names: `model`, `usage`, `created` and `latency_ms`."""
    id: str = ""
    """Only where a later request can go on from it."""
    previous: str = ""


def read_reply(value: Any) -> Message | None:
    response = read_response(value)
    return response.reply if response else None


def read_response(value: Any) -> Response | None:
    """None for text or mere JSON. Raises `Unreadable` for what is a provider's and can't be read."""
    given = object_or_text(value)
    if isinstance(given, str) and _PRINTED.match(given):
        raise Unreadable(f"{shown(value)} is a provider's response, but not whole JSON")
    try:
        if isinstance(given, list):
            return _from_list(given)
        return _from_object(given) if isinstance(given, dict) else None
    except Unreadable:
        raise
    except MALFORMED:
        raise Unreadable(f"{shown(value)} is a provider's response, in no shape that is known") from None


def _from_list(items: list[Any]) -> Response | None:
    if is_chat(items):
        return Response(_from_items(items), {})
    if are_parts(items) and all(item.keys() != {"text"} for item in items):
        return Response(_from_items([{"role": "assistant", "content": items}]), {})
    first = _from_object(items[0]) if items and isinstance(items[0], dict) else None
    if first and len(items) > 1:
        raise Unreadable("a reply is logged as the pieces of a stream")
    return first


def _from_object(body: JsonObject) -> Response | None:
    if _is_error(body):
        raise FailedCall(f"the provider answered with the error {shown(body.get('error'))}")
    for read in _SHAPES:
        if response := read(body):
            return response
    facts = _facts(body)
    has_counts = not COUNT_NAMES.isdisjoint(by_plain_name(facts.get("usage", {})))
    if has_counts or body.get("type") in _STREAM_EVENTS:
        raise Unreadable(f"{shown(body)} is a provider's response, in no shape that is known")
    return None


def _is_error(body: JsonObject) -> bool:
    error = body.get("error")
    if body.get("object") == "response":
        return bool(error) or body.get("status") in ("failed", "cancelled", "queued", "in_progress")
    is_providers = (
        isinstance(error, dict) and "message" in error and error.keys() & {"type", "status", "param"}
    )
    return bool(is_providers) and body.keys() <= {"error", "type", "request_id"}


def _chat_completion(body: JsonObject) -> Response | None:
    choice = _first_object(body.get("choices"))
    is_named = str(body.get("object")).startswith(("chat.completion", "text_completion"))
    if not (
        is_named or isinstance(choice.get("message"), dict) or choice.keys() & {"finish_reason", "delta"}
    ):
        return None
    if choice.get("error") or choice.get("finish_reason") == "error":
        raise FailedCall("the provider gave up on the reply")
    said = (choice.get("message") or {"content": choice["text"]}) if choice else {}
    return Response(_from_items([{"role": "assistant"} | said]), _facts(body))


def _responses_api(body: JsonObject) -> Response | None:
    first = _first_object(body.get("output"))
    if not (body.get("object") == "response" or ("type" in first and is_chat([first]))):
        return None
    final = [item for item in body["output"] if item.get("phase") == "final_answer"]
    items = [item for item in body["output"] if not (final and item.get("phase") == "commentary")]
    ids = (str(body.get(name) or "") for name in ("id", "previous_response_id"))
    return Response(_from_items(items), _facts(body), *ids)


def _gemini(body: JsonObject) -> Response | None:
    candidate = by_plain_name(_first_object(body.get("candidates")))
    content = candidate.get("content")
    has_parts = isinstance(content, dict) and "parts" in content
    if not (has_parts or "finish_reason" in candidate or first_of(body, "promptFeedback", "prompt_feedback")):
        return None
    return Response(_from_items([(content or {}) | {"role": "model"}]), _facts(body))


def _one_message(body: JsonObject) -> Response | None:
    """Anthropic's and LangChain's response is a message. Bedrock's and Ollama's hold one."""
    output = body.get("output")
    held = (body, body.get("message"), output.get("message") if isinstance(output, dict) else output)
    said = next((each for each in held if isinstance(each, dict) and role_of(each) == "assistant"), None)
    if said is None:
        return None
    return Response(_from_items([said]), _facts(body) | _facts(unwrapped(said)))


def _langchain_result(body: JsonObject) -> Response | None:
    """What a model's `generate` returns, or the state of a graph, which ends with its reply."""
    generations = body.get("generations")
    if isinstance(generations, list) and generations:
        first = _first_object(generations[0] if isinstance(generations[0], list) else generations)
        if first.keys() & {"message", "generation_info", "generationInfo"}:
            said = _one_message(first.get("message") or {"role": "assistant", "content": first["text"]})
            return said and said._replace(facts=_facts(body.get("llm_output") or {}) | said.facts)
    if is_chat(messages := body.get("messages")):
        # The last message's usage isn't that of all the graph's calls.
        return Response(as_one_reply(read_chat(messages)[-1:]), {})
    return None


def _ollama_generate(body: JsonObject) -> Response | None:
    if not {"model", "response", "done"} <= body.keys():
        return None
    return Response({"role": "assistant", "content": str(body["response"])}, _facts(body))


_SHAPES: tuple[Callable[[JsonObject], Response | None], ...] = (
    _chat_completion,
    _responses_api,
    _gemini,
    _one_message,
    _langchain_result,
    _ollama_generate,
)


def _from_items(items: list[Any]) -> Message:
    return as_one_reply(read_chat(items))


def _first_object(value: Any) -> JsonObject:
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}


def _facts(body: JsonObject) -> JsonObject:
    fields = by_plain_name(body)
    for name in ("response_metadata", "metrics"):  # LangChain's and Bedrock's
        if isinstance(fields.get(name), dict):
            fields = by_plain_name(fields[name]) | fields
    usage = first_of(fields, "usage_metadata", "usage", "token_usage")
    facts = {
        "model": first_of(fields, "model", "model_version", "model_name"),
        "usage": fields if usage is None and "eval_count" in fields else usage,
        "created": first_of(fields, "created", "created_at"),
        "latency_ms": fields.get("latency_ms"),
    }
    if not isinstance(facts["usage"], dict):
        del facts["usage"]
    return {name: value for name, value in facts.items() if value}
