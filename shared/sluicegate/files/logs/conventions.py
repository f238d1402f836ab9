"""Reads a model call from a span's attributes: GenAI's, OpenInference's, OpenLLMetry's or the AI SDK's."""

from collections.abc import Callable
from typing import Any

from sluicegate.core.values import JsonObject
from sluicegate.files.logs.call import NO_REPLY, Call, Skipped
from sluicegate.files.messages import Request, read_chat, read_request, read_response, read_tools, read_usage
from sluicegate.files.messages.chats import as_one_reply
from sluicegate.files.messages.parts import are_parts
from sluicegate.files.messages.requests import previous_of, system_messages
from sluicegate.files.messages.values import decoded, first_of, object_in, object_or_text, text_of

NO_CONTENT = "spans without content"
HOW_TO_RECORD = (
    "to record it, set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental; for OpenInference unset "
    "OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_ settings; "
    "for OpenLLMetry unset TRACELOOP_TRACE_CONTENT; for the AI SDK leave recordInputs and recordOutputs on"
)
_DROPPED = "spans that lost messages to OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
_OPERATIONS = ("chat", "completion", "text_completion", "generate_content")
_HIDDEN = "__REDACTED__"
_CONVERSATION_NAMES = (
    "gen_ai.conversation.id",
    "session.id",
    *(
        f"traceloop.association.properties.{name}_id"
        for name in ("conversation", "session", "thread", "chat")
    ),
    *(f"ai.telemetry.metadata.{name}Id" for name in ("conversation", "session", "thread", "chat")),
)
_MODEL_NAMES = (
    "gen_ai.response.model",
    "llm.model_name",
    "ai.response.model",
    "gen_ai.request.model",
    "ai.model.id",
)
_USAGE_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage.")


def conversation_of(attributes: JsonObject) -> str:
    return str(first_of(attributes, *_CONVERSATION_NAMES) or "")


def is_model_call(attributes: JsonObject) -> bool:
    if kind := attributes.get("openinference.span.kind"):
        return bool(kind == "LLM")
    if operation := attributes.get("ai.operationId"):
        return str(operation).endswith((".doGenerate", ".doStream"))
    if operation := first_of(attributes, "gen_ai.operation.name", "llm.request.type"):
        return operation in _OPERATIONS
    return "gen_ai.request.model" in attributes


def span_call(attributes: JsonObject) -> Call:
    call = next((call for read in _CONVENTIONS if (call := read(attributes))), None)
    if call is None:
        raise Skipped(NO_CONTENT)
    call.model = str(first_of(attributes, *_MODEL_NAMES) or "")
    counts = {
        key.removeprefix(prefix): value
        for key, value in attributes.items()
        if key.startswith(_USAGE_PREFIXES)
        for prefix in _USAGE_PREFIXES
        if key.startswith(prefix)
    }
    call.usage = read_usage(counts, call.unread, cache_is_included=True)
    return call


def _genai(attributes: JsonObject) -> Call | None:
    if not (asked := decoded(attributes.get("gen_ai.input.messages"))):
        return None
    messages = read_chat(asked)
    messages[:0] = system_messages(attributes.get("gen_ai.system_instructions"), messages)
    choices = decoded(attributes.get("gen_ai.output.messages")) or []
    return _call(Request(messages, read_tools(attributes.get("gen_ai.tool.definitions"))), choices[:1])


def _openinference(attributes: JsonObject) -> Call | None:
    asked = [_inferred(each) for each in _numbered(attributes, "llm.input_messages.")]
    said = [_inferred(each) for each in _numbered(attributes, "llm.output_messages.")]
    is_hidden = any(text_of(each["content"]) == _HIDDEN for each in asked + said)
    if is_hidden or (not said and attributes.get("output.value") == _HIDDEN):
        raise Skipped(NO_CONTENT)
    if call := _responses_call(attributes):
        return call
    if not asked:
        return None
    _refuse_gaps(attributes, "llm.input_messages.")
    settings = object_in(attributes.get("llm.invocation_parameters"))
    tools = read_tools([tool["tool.json_schema"] for tool in _numbered(attributes, "llm.tools.")])
    # Several messages are the items of one reply, unless several replies were asked for.
    has_choices = (first_of(settings, "n", "candidate_count") or 1) > 1
    request = Request(read_chat(asked), tools, previous=previous_of(settings))
    return _call(request, said[:1] if has_choices else said)


def _responses_call(attributes: JsonObject) -> Call | None:
    """Only the bodies have the response's id, and tell instructions from messages."""
    body = object_in(attributes.get("output.value"))
    request = (
        read_request(object_in(attributes.get("input.value"))) if body.get("object") == "response" else None
    )
    if not (request and (response := read_response(body))):
        return None
    call = Call.of(request, response.reply)
    call.response = response.id
    return call


def _inferred(flat: JsonObject) -> JsonObject:
    """OpenInference's message, which has an attribute for each of its values."""
    parts: list[Any] = []
    for part in _numbered(flat, "message.contents."):
        kind = part.get("message_content.type")
        if kind in ("reasoning", "tool_use"):
            continue
        if "message_content.text" in part:
            parts.append(part["message_content.text"])
        else:
            url = part.get("message_content.image.image.url", _HIDDEN)
            parts.append({"type": kind or "image", "url": url})
    calls = [
        {key.rpartition(".")[2]: value for key, value in call.items()}
        for call in _numbered(flat, "message.tool_calls.")
    ]
    return {
        "role": flat.get("message.role"),
        "content": flat.get("message.content") or parts or None,
        "tool_calls": calls,
        "tool_call_id": flat.get("message.tool_call_id"),
    }


def _openllmetry(attributes: JsonObject) -> Call | None:
    """Its attributes before it took up GenAI's."""

    def messages(prefix: str, role: str) -> list[JsonObject]:
        return [
            {"role": role, **flat, "content": _content(flat), "tool_calls": _numbered(flat, "tool_calls.")}
            for flat in _numbered(attributes, prefix)
            if flat.get("role") != "thinking"
        ]

    if not (asked := messages("gen_ai.prompt.", "user")):
        return None
    _refuse_gaps(attributes, "gen_ai.prompt.")
    request = Request(read_chat(asked), read_tools(_numbered(attributes, "llm.request.functions.")))
    return _call(request, messages("gen_ai.completion.", "assistant")[:1])


def _content(flat: JsonObject) -> Any:
    """A list of parts is recorded as its JSON."""
    content = first_of(flat, "content", "user")
    parts = object_or_text(content)
    return parts if are_parts(parts) and all("type" in part for part in parts) else content


def _ai_sdk(attributes: JsonObject) -> Call | None:
    if not (asked := attributes.get("ai.prompt.messages")):
        return None
    text = first_of(attributes, "ai.response.text", "ai.response.object", "ai.result.text")
    calls = decoded(first_of(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
    request = Request(read_chat(asked), read_tools(attributes.get("ai.prompt.tools")))
    return _call(request, [{"role": "assistant", "content": text, "tool_calls": calls}])


_CONVENTIONS: tuple[Callable[[JsonObject], Call | None], ...] = (
    _genai,
    _openinference,
    _openllmetry,
    _ai_sdk,
)


def _call(request: Request, said: list[JsonObject]) -> Call:
    if not said:
        raise Skipped(NO_REPLY)
    return Call.of(request, as_one_reply(read_chat(said)))


def _numbered(attributes: JsonObject, prefix: str) -> list[JsonObject]:
    """The list that keys such as `PREFIX.0.name` spell."""
    items: dict[int, JsonObject] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key.removeprefix(prefix).partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def _refuse_gaps(attributes: JsonObject, prefix: str) -> None:
    """An SDK keeps a span's newest 128 attributes, so a long chat loses its beginning."""
    # The place 0 may be left free for instructions.
    if not any(key.startswith((f"{prefix}0.", f"{prefix}1.")) for key in attributes):
        raise Skipped(_DROPPED)
