"""Sorts the parts of one message into its content, its calls and its tools' results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject
from sluicegate.files.messages.values import Unsendable, first_of
from sluicegate.files.records.source import shown

_ID_NAMES = ("call_id", "tool_use_id", "tool_call_id", "toolUseId", "toolCallId", "id")
_MEDIA_OF_OPENAI = ("image_url", "input_audio", "file", "audio_url", "video_url")


class Result(NamedTuple):
    call_id: str | None
    name: str | None
    content: Any


@dataclass(slots=True)
class Parts:
    content: list[JsonObject] = field(default_factory=list)
    calls: list[JsonObject] = field(default_factory=list)
    """Their `id` is None where the provider gives none."""
    results: list[Result] = field(default_factory=list)

    def add(self, given: Any) -> None:
        """Takes text, a part, or a list of them."""
        if isinstance(given, list):
            for part in given:
                self.add(part)
        elif isinstance(given, str):
            self.content += [{"type": "text", "text": given}] if given else []
        elif given is None or given.get("thought"):
            return
        elif _is_openais(given):
            self.content.append(given)
        elif kind := given.get("type"):
            _BY_TYPE.get(kind, _refuse)(self, given)
        elif key := next((key for key in _BY_KEY if given.get(key) is not None), None):
            _BY_KEY[key](self, given[key])
        elif any(value for key, value in given.items() if not key.startswith("thought")):
            _refuse(self, given)

    def add_call(self, given: JsonObject) -> None:
        function = given.get("function") or given
        call_id, name = first_of(given, *_ID_NAMES), function.get("toolName") or function["name"]
        arguments = as_text(first_of(function, "arguments", "input", "args") or {})
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        self.calls.append(call)

    def add_result(self, given: JsonObject) -> None:
        result = first_of(given, "content", "output", "response", "result")
        if "toolCallId" in given and isinstance(result, dict) and result.keys() == {"type", "value"}:
            result = result["value"]
        content = joined(result, "\n") if are_parts(result) else as_text("" if result is None else result)
        self.results.append(Result(first_of(given, *_ID_NAMES), given.get("name"), content or ""))

    def add_image(self, given: JsonObject) -> None:
        source = given.get("source") or given
        media_type = first_of(source, "media_type", "mime_type", "mimeType", "mediaType")
        media_type = media_type or f"image/{given.get('format', 'png')}"
        place = first_of(source, "url", "image_url", "uri", "fileUri", "file_uri")
        data = first_of(source, "data", "base64", "bytes", "content", "image") or place
        is_image = media_type.startswith("image/") and given.get("modality", "image") == "image"
        if not (is_image and isinstance(data, str)):
            raise Unsendable("a message has a file or media that can't be sent again")
        if not data.startswith(("http://", "https://", "data:")):
            if place:
                raise Unsendable(f"a message has the image {shown(place)}, which only its provider can fetch")
            # Google's SDK writes the alphabet that is safe in URLs.
            data = f"data:{media_type};base64,{data.replace('-', '+').replace('_', '/')}"
        self.content.append({"type": "image_url", "image_url": {"url": data}})

    def joined(self, between: str) -> str | list[JsonObject] | None:
        if any(part["type"] != "text" for part in self.content):
            return self.content
        return between.join(part["text"] for part in self.content) if self.content else None


def joined(given: Any, between: str) -> str | list[JsonObject] | None:
    parts = Parts()
    parts.add(given)
    return parts.joined(between)


def is_openai_content(content: Any) -> bool:
    if isinstance(content, list):
        return all(isinstance(part, dict) and _is_openais(part) for part in content)
    return content is None or isinstance(content, str)


def are_parts(value: Any) -> bool:
    """Whether a value is a list of parts, and not merely JSON."""
    return isinstance(value, list) and bool(value) and all(map(is_part, value))


def is_part(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(kind := value.get("type"), str):
        if kind in ("text", "image", "file"):  # everyday words
            return bool(value.keys() & {"text", "content", "source", "file", "mediaType", "base64"})
        return kind in _BY_TYPE or kind in _MEDIA_OF_OPENAI
    given = [key for key, item in value.items() if item is not None and not key.startswith("thought")]
    return len(given) == 1 and given[0] in _BY_KEY


def _is_openais(part: JsonObject) -> bool:
    kind = part.get("type")
    if kind == "text":
        return isinstance(part.get("text"), str) and part.keys() <= {"type", "text", "cache_control"}
    return kind in _MEDIA_OF_OPENAI and kind in part


def _text(parts: Parts, given: JsonObject) -> None:
    parts.add(first_of(given, "text", "content", "refusal"))


def _leave_out(parts: Parts, given: Any) -> None:
    """For reasoning, marks for a cache, and the work of a provider's own tools."""


def _refuse(parts: Parts, given: JsonObject) -> None:
    kind = given.get("type") or next(key for key, value in given.items() if value)
    raise Unsendable(f"a message has a part of the kind {shown(kind)}, which can't be sent again")


_OWN_TOOLS = ("web_search", "web_fetch", "tool_search", "code_execution", "bash_code_execution", "mcp")
_BY_TYPE: dict[str, Callable[[Parts, Any], None]] = {
    **dict.fromkeys(("text", "input_text", "output_text", "refusal"), _text),
    **dict.fromkeys(("tool_use", "tool_call", "tool-call", "function_call"), Parts.add_call),
    **dict.fromkeys(
        ("tool_result", "tool_call_response", "tool-result", "function_call_output"), Parts.add_result
    ),
    **dict.fromkeys(("image", "input_image", "uri", "blob", "file"), Parts.add_image),
    **dict.fromkeys(("thinking", "redacted_thinking", "reasoning", "reasoning_content"), _leave_out),
    **dict.fromkeys(
        ("server_tool_use", "server_tool_call", "server_tool_result", "mcp_tool_use"), _leave_out
    ),
    **dict.fromkeys((f"{tool}_tool_result" for tool in _OWN_TOOLS), _leave_out),
    **dict.fromkeys(("web_search_call", "file_search_call", "code_interpreter_call"), _leave_out),
    **dict.fromkeys(("mcp_call", "mcp_list_tools"), _leave_out),
}
# Gemini's and Bedrock's parts have no type.
_BY_KEY: dict[str, Callable[[Parts, Any], None]] = {
    "text": Parts.add,
    "json": lambda parts, value: parts.add(as_text(value)),
    "guardContent": Parts.add,
    "citationsContent": _text,
    **dict.fromkeys(("functionCall", "function_call", "toolUse"), Parts.add_call),
    **dict.fromkeys(("functionResponse", "function_response", "toolResult"), Parts.add_result),
    **dict.fromkeys(("inlineData", "inline_data", "fileData", "file_data", "image"), Parts.add_image),
    **dict.fromkeys(("reasoningContent", "cachePoint", "executableCode", "executable_code"), _leave_out),
    **dict.fromkeys(("codeExecutionResult", "code_execution_result"), _leave_out),
}
