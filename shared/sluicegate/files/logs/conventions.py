"""Reads a model call from a span's attributes, in the GenAI conventions or in OpenInference's."""

from collections.abc import Iterator
from typing import Any

from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject, Message
from sluicegate.files.logs.call import NO_REPLY, Call, Skipped, amount, decoded, message, text_of, tool_call

NO_CONTENT = "spans without content"
HOW_TO_RECORD = (
    "to record it, set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental, or for OpenInference unset "
    "OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_ settings"
)
_MEDIA = "calls with media that can't be sent again"
_OPERATIONS = ("chat", "text_completion", "generate_content")
_HIDDEN = "__REDACTED__"


def conversation_of(attributes: JsonObject) -> str:
    return str(attributes.get("gen_ai.conversation.id") or attributes.get("session.id") or "")


def is_model_call(attributes: JsonObject) -> bool:
    if kind := attributes.get("openinference.span.kind"):
        return bool(kind == "LLM")
    if operation := attributes.get("gen_ai.operation.name"):
        return operation in _OPERATIONS
    return "gen_ai.request.model" in attributes


def span_call(attributes: JsonObject) -> Call:
    def first(*names: str) -> Any:
        return next((attributes[name] for name in names if attributes.get(name) is not None), None)

    if asked := decoded(attributes.get("gen_ai.input.messages")):
        system = decoded(attributes.get("gen_ai.system_instructions"))
        parts = [{"type": "text", "content": system}] if isinstance(system, str) else system
        asked = [{"role": "system", "parts": parts}, *asked] if system else asked
        messages = [each for given in asked for each in _from_parts(given)]
        said = decoded(attributes.get("gen_ai.output.messages")) or []
        replies = [each for given in said[:1] for each in _from_parts(given)]
    else:
        messages = [_from_flat(each) for each in _numbered(attributes, "llm.input_messages.")]
        replies = [_from_flat(each) for each in _numbered(attributes, "llm.output_messages.")]
    if not messages or any(text_of(each["content"]) == _HIDDEN for each in messages + replies):
        raise Skipped(NO_CONTENT)
    if not replies:
        raise Skipped(NO_CONTENT if attributes.get("output.value") == _HIDDEN else NO_REPLY)
    offered = [tool["tool.json_schema"] for tool in _numbered(attributes, "llm.tools.")]
    return Call(
        messages,
        replies[0],
        model=str(first("gen_ai.response.model", "llm.model_name", "gen_ai.request.model") or ""),
        input_tokens=amount(first("gen_ai.usage.input_tokens", "llm.token_count.prompt")),
        output_tokens=amount(first("gen_ai.usage.output_tokens", "llm.token_count.completion")),
        tools=attributes.get("gen_ai.tool.definitions") or offered,
    )


def _from_parts(given: JsonObject) -> Iterator[Message]:
    """GenAI's message, which may hold the results of several tools."""
    content, calls, results = [], [], []
    for part in given["parts"]:
        if part["type"] == "text":
            content.append({"type": "text", "text": part["content"]})
        elif part["type"] == "tool_call":
            calls.append(tool_call(part.get("id"), part))
        elif part["type"] == "tool_call_response":
            result = as_text(part.get("response", part.get("result")))
            results.append(message("tool", result, tool_call_id=part.get("id") or "call"))
        elif part["type"] in ("uri", "blob") and part.get("modality") == "image":
            content.append(_image(part.get("uri") or f"data:{part['mime_type']};base64,{part['content']}"))
        elif part["type"] != "reasoning":
            raise Skipped(_MEDIA)
    yield from results
    if content or calls or not results:
        yield message(given["role"], _joined(content), calls)


def _from_flat(given: JsonObject) -> Message:
    """OpenInference's message, which has an attribute for each of its values."""
    content = []
    for part in _numbered(given, "message.contents."):
        if "message_content.text" in part:
            content.append({"type": "text", "text": part["message_content.text"]})
        elif (url := part.get("message_content.image.image.url", _HIDDEN)) != _HIDDEN:
            content.append(_image(url))
        elif part.get("message_content.type") not in ("reasoning", "tool_use"):
            raise Skipped(_MEDIA)
    calls = [
        tool_call(call.get("tool_call.id"), {key.rpartition(".")[2]: value for key, value in call.items()})
        for call in _numbered(given, "message.tool_calls.")
    ]
    text = given.get("message.content") or _joined(content)
    return message(given["message.role"], text, calls, tool_call_id=given.get("message.tool_call_id"))


def _numbered(attributes: JsonObject, prefix: str) -> list[JsonObject]:
    """The list that keys such as `PREFIX.0.name` spell."""
    items: dict[int, JsonObject] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key.removeprefix(prefix).partition(".")
            items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def _image(url: str) -> JsonObject:
    return {"type": "image_url", "image_url": {"url": url}}


def _joined(parts: list[JsonObject]) -> str | list[JsonObject] | None:
    if any(part["type"] != "text" for part in parts):
        return parts
    return "\n".join(part["text"] for part in parts) if parts else None
