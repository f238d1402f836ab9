"""A request to Anthropic's Messages API, as one for a chat completion.

`native` means that it will be translated back, so that what only Anthropic knows is kept.
"""

from collections.abc import Iterator
from typing import Any

from sluicegate.core.values import JsonObject, Message
from sluicegate_worker.agents.apps.proxy.chat_completions import app_request
from sluicegate_worker.agents.apps.proxy.wire import present, unsupported
from sluicegate_worker.models.http import encode
from sluicegate_worker.models.types import ChatRequest

_SAME = ("max_tokens", "temperature", "top_p", "top_k")
_ONLY_NATIVE = ("thinking", "output_config", "cache_control", "service_tier", "speed", "inference_geo")
_KNOWN = {
    *("model", "stream", "messages", "system", "tools", "tool_choice", "stop_sequences", "output_format"),
    *("metadata", "diagnostics", "user_profile_id", "workspace_id"),  # Bookkeeping at Anthropic.
    *_SAME,
    *_ONLY_NATIVE,
}
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_EFFORTS = {"xhigh": "high", "max": "high"}
_LEAST_BUDGETS = {"high": 10_000, "medium": 4096, "low": 0}


def as_chat_request(body: JsonObject, *, native: bool) -> ChatRequest:
    if unknown := [name for name, value in body.items() if value and name not in _KNOWN]:
        raise unsupported(f"`{unknown[0]}`")
    system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    messages: list[Message] = []
    for message in [*system, *body["messages"]]:
        blocks = _blocks(message["content"], native)
        if message["role"] == "assistant":
            messages.append(_reply(blocks, native))
        else:
            messages += _prompts(message["role"], blocks, native)
    tools = [_function(tool, native) for tool in body.get("tools") or ()]
    return app_request(messages, tools, _settings(body, native))


def prefill_of(body: JsonObject) -> str:
    """The start of the reply, if the app has written it."""
    begun = [message for message in body["messages"][-1:] if message["role"] == "assistant"]
    blocks = _blocks(begun[0]["content"], native=False) if begun else []
    return "".join(block.get("text", "") for block in blocks)


def _blocks(content: Any, native: bool) -> list[JsonObject]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block if native else block | {"cache_control": None} for block in content or ()]


def _reply(blocks: list[JsonObject], native: bool) -> Message:
    texts, calls, thoughts = [], [], []
    for block in blocks:
        if block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": encode(block["input"]).decode()}
            calls.append({"id": block["id"], "type": "function", "function": function})
        elif block["type"] in ("thinking", "redacted_thinking"):
            thoughts.append(present(block))
        else:
            texts.append(_part(block))
    # The recording gives any other model its own reasoning back, in the form that it wrote.
    extras = present({"tool_calls": calls or None, "thinking_blocks": (native and thoughts) or None})
    return {"role": "assistant", "content": _content(texts) or (None if calls else ""), **extras}


def _prompts(role: str, blocks: list[JsonObject], native: bool) -> Iterator[Message]:
    """A tool's result is a message of its own. Elsewhere it can hold only text, so its images follow it."""
    parts: list[JsonObject] = []
    for block in blocks:
        if block["type"] != "tool_result":
            parts.append(_part(block))
            continue
        result = [_part(each) for each in _blocks(block.get("content"), native)]
        if block.get("is_error"):
            result.insert(0, {"type": "text", "text": "The tool failed."})
        if not native:
            parts += [part for part in result if part["type"] != "text"]
            result = [part for part in result if part["type"] == "text"]
        answer = {"role": "tool", "tool_call_id": block["tool_use_id"], "content": _content(result)}
        yield answer | _cache_mark(block)
    if parts:
        yield {"role": role, "content": _content(parts)}


def _content(parts: list[JsonObject]) -> str | list[JsonObject]:
    is_plain = all(part.keys() == {"type", "text"} for part in parts)
    return "\n\n".join(part["text"] for part in parts) if is_plain else parts


def _part(block: JsonObject) -> JsonObject:
    part: JsonObject
    match block:
        case {"type": "text", "text": str(text)}:
            part = {"type": "text", "text": text}
        case {"type": "image", "source": {"type": "url", "url": url}}:
            part = {"type": "image_url", "image_url": {"url": url}}
        case {"type": "image", "source": {"type": "base64"} as source}:
            part = {"type": "image_url", "image_url": {"url": _data_url(source)}}
        case {"citations": {"enabled": True}}:
            raise unsupported("citations")
        case {"type": "document", "source": {"type": "text", "data": text}}:
            lines = filter(None, [block.get("title"), block.get("context"), text])
            part = {"type": "text", "text": "\n\n".join(lines)}
        case {"type": "document", "source": {"type": "base64"} as source}:
            part = {"type": "file", "file": {"filename": "document.pdf", "file_data": _data_url(source)}}
        case {"type": "image" | "document" as kind, "source": {"type": place}}:
            raise unsupported(f"content of the type {kind!r} from a source of the type {place!r}")
        case {"type": "text" | "image" | "document" as kind}:
            raise ValueError(f"a block of the type {kind!r} lacks its content")
        case _:
            raise unsupported(f"content of the type {block['type']!r}")
    return part | _cache_mark(block)


def _data_url(source: JsonObject) -> str:
    return f"data:{source['media_type']};base64,{source['data']}"


def _cache_mark(holder: JsonObject) -> JsonObject:
    return present({"cache_control": holder.get("cache_control")})


def _function(tool: JsonObject, native: bool) -> JsonObject:
    if tool.get("type") not in (None, "custom"):
        raise unsupported(f"a tool of the type {tool['type']!r}")
    description = tool.get("description")
    if examples := tool.get("input_examples"):
        description = f"{description or ''}\n\nExamples of its input: {encode(examples).decode()}".lstrip()
    function = {"name": tool["name"], "description": description, "parameters": tool["input_schema"]}
    # OpenAI's `strict` refuses schemas that Anthropic's takes, such as those with an optional property.
    function["strict"] = tool.get("strict") if native else None
    return {"type": "function", "function": present(function)} | (_cache_mark(tool) if native else {})


def _settings(body: JsonObject, native: bool) -> JsonObject:
    settings = {name: body.get(name) for name in _SAME} | {"stop": body.get("stop_sequences") or None}
    if choice := body.get("tool_choice"):
        named = {"type": "function", "function": {"name": choice.get("name")}}
        settings["tool_choice"] = named if choice["type"] == "tool" else _CHOICES[choice["type"]]
        settings["parallel_tool_calls"] = False if choice.get("disable_parallel_tool_use") else None
    output = present({"format": body.get("output_format")}) | (body.get("output_config") or {})
    if native:
        settings |= {name: body.get(name) for name in _ONLY_NATIVE} | {"output_config": output or None}
    else:
        settings["reasoning_effort"] = _effort(body.get("thinking") or {}, output.get("effort"))
        if form := output.get("format"):
            schema = {"name": "reply", "schema": form["schema"]}
            settings["response_format"] = {"type": "json_schema", "json_schema": schema}
    return present(settings)


def _effort(thinking: JsonObject, stated: str | None) -> str | None:
    if stated is not None:
        return _EFFORTS.get(stated, stated)
    if thinking.get("type") != "enabled":
        return None
    return next((name for name, least in _LEAST_BUDGETS.items() if thinking["budget_tokens"] >= least), None)
