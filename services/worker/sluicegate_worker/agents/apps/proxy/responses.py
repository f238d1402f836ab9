"""OpenAI's `/responses`, carried as chat completions, since that is what every model's server takes."""

import time
from collections.abc import Iterator
from typing import Any

from aiohttp import web

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.values import JsonObject, Message
from sluicegate.specs.agent import Agent
from sluicegate_worker.agents.apps.proxy.chat_completions import OpenAI, app_request
from sluicegate_worker.agents.apps.proxy.response_events import events_of
from sluicegate_worker.agents.apps.proxy.wire import (
    Answered,
    Wire,
    event_stream,
    json_response,
    present,
    unsupported,
)
from sluicegate_worker.models.types import ChatRequest

_INCOMPLETE: dict[StopReason | None, str] = {
    StopReason.TRUNCATED: "max_output_tokens",
    StopReason.CONTENT_FILTER: "content_filter",
}
_UNSUPPORTED = ("conversation", "prompt", "background", "top_logprobs")
_SAME_SETTINGS = ("temperature", "top_p", "parallel_tool_calls", "store", "service_tier", "truncation")


class Responses(Wire):
    """It keeps what OpenAI would, for requests that refer to earlier ones."""

    provider = OpenAI()
    path = "responses"

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._earlier: dict[str, tuple[str | None, list[JsonObject]]] = {}
        self._items: dict[str, JsonObject] = {}

    def request_in(self, body: JsonObject) -> ChatRequest:
        if used := [name for name in _UNSUPPORTED if body.get(name)]:
            raise unsupported(f"`{used[0]}`")
        items, previous = _input_of(body), body.get("previous_response_id")
        while previous:
            previous, before = self._earlier[previous]
            items = before + items
        messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
        for item in items:
            _add(self._items[item["id"]] if item.get("type") == "item_reference" else item, messages)
        tools = [_as_function(tool) for tool in body.get("tools") or ()]
        return app_request(_with_one_system_message(messages), tools, _settings(body))

    def response_to(self, body: JsonObject, answered: Answered) -> web.Response:
        wants_summary = bool((body.get("reasoning") or {}).get("summary"))
        output = [*_reasoning(answered, wants_summary=wants_summary), *_output(answered)]
        incomplete = _INCOMPLETE.get(answered.reply.failure)
        sent, received = answered.input_tokens, answered.output_tokens
        response: JsonObject = {
            "id": f"resp_{answered.id}",
            "object": "response",
            "created_at": int(time.time()),
            "model": body.get("model"),
            "status": "incomplete" if incomplete else "completed",
            "error": None,
            "incomplete_details": incomplete and {"reason": incomplete},
            "output": output,
            "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
            "tool_choice": body.get("tool_choice") or "auto",
            "tools": body.get("tools") or [],
            "usage": {
                "input_tokens": sent,
                "input_tokens_details": {
                    "cached_tokens": answered.cached_tokens,
                    "cache_write_tokens": answered.cache_write_tokens,
                },
                "output_tokens": received,
                "output_tokens_details": {"reasoning_tokens": answered.reasoning_tokens},
                "total_tokens": sent + received,
            },
        }
        self._items |= {item["id"]: item for item in output}
        if body.get("store") is not False:
            self._earlier[response["id"]] = body.get("previous_response_id"), _input_of(body) + output
        return (
            event_stream(events_of(response), named=True) if body.get("stream") else json_response(response)
        )


def _input_of(body: JsonObject) -> list[JsonObject]:
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _add(item: JsonObject, messages: list[Message]) -> None:
    match item.get("type") or "message":
        case "message":
            role = "system" if item["role"] == "developer" else item["role"]
            if (content := _content(item["content"])) or role != "assistant":
                messages.append({"role": role, "content": content})
        case "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            function = {"name": item["name"], "arguments": item["arguments"]}
            call = {"id": item["call_id"], "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        case "function_call_output":
            messages.append(
                {"role": "tool", "tool_call_id": item["call_id"], "content": _content(item["output"])}
            )
        case "reasoning":
            pass  # The recording gives the model its own back, in the form that it wrote.
        case other:
            raise unsupported(f"an input of the type {other!r}")


def _with_one_system_message(messages: list[Message]) -> list[Message]:
    """Many chat templates refuse a system message that isn't the first."""
    texts = [message["content"] for message in messages if message["role"] == "system"]
    others = [message for message in messages if message["role"] != "system"]
    if not all(isinstance(text, str) for text in texts):
        raise unsupported("an image or a file in a system message")
    return [{"role": "system", "content": "\n\n".join(texts)}, *others] if texts else others


def _content(given: Any) -> Any:
    if isinstance(given, str):
        return given
    parts = [_part(part) for part in given]
    return "".join(part["text"] for part in parts) if all("text" in part for part in parts) else parts


def _part(part: JsonObject) -> JsonObject:
    if part["type"] in ("input_text", "output_text", "refusal"):
        return {"type": "text", "text": part.get("text", part.get("refusal"))}
    if part["type"] == "input_image" and part.get("image_url"):
        return {
            "type": "image_url",
            "image_url": present({"url": part["image_url"], "detail": part.get("detail")}),
        }
    if part["type"] == "input_file" and part.get("file_data"):
        return {"type": "file", "file": _without_type(part)}
    raise unsupported(f"content of the type {part['type']!r} that isn't in the request")


def _as_function(tool: JsonObject) -> JsonObject:
    return {"type": tool["type"], "function": _without_type(tool)}


def _settings(body: JsonObject) -> JsonObject:
    text, choice = body.get("text") or {}, body.get("tool_choice")
    if isinstance(choice, dict) and choice["type"] != "function":
        raise unsupported(f"a tool_choice of the type {choice['type']!r}")
    form = text.get("format") or {"type": "text"}
    if form["type"] == "json_schema":
        form = {"type": "json_schema", "json_schema": _without_type(form)}
    return present(
        {
            **{name: body.get(name) for name in _SAME_SETTINGS},
            "verbosity": text.get("verbosity"),
            "max_completion_tokens": body.get("max_output_tokens"),
            "reasoning_effort": (body.get("reasoning") or {}).get("effort"),
            "tool_choice": _as_function(choice) if isinstance(choice, dict) else choice,
            "response_format": None if form["type"] == "text" else form,
        }
    )


def _reasoning(answered: Answered, *, wants_summary: bool) -> Iterator[JsonObject]:
    """The model's own items if it speaks this protocol, or else one that holds its text."""
    head = {"id": f"rs_{answered.id}", "type": "reasoning", "summary": []}
    given = (answered.reply.message or {}).get("reasoning_items")
    if isinstance(given, list):
        yield from (head | present(item) for item in given if isinstance(item, dict))
    elif text := answered.reply.reasoning:
        summary = [{"type": "summary_text", "text": text}] if wants_summary else []
        yield head | {"summary": summary, "content": [{"type": "reasoning_text", "text": text}]}


def _output(answered: Answered) -> Iterator[JsonObject]:
    message = answered.reply.message or {}
    text, calls = message.get("content") or "", message.get("tool_calls") or ()
    if text or not calls:
        part: JsonObject = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
        if answered.reply.failure is StopReason.REFUSAL:
            part = {"type": "refusal", "refusal": text}
        head = {"id": f"msg_{answered.id}", "type": "message", "status": "completed"}
        yield head | {"role": "assistant", "content": [part]}
    for index, call in enumerate(calls):
        head = {"id": f"fc_{answered.id}_{index}", "type": "function_call", "status": "completed"}
        yield head | {"call_id": call["id"], **call["function"]}


def _without_type(fields: JsonObject) -> JsonObject:
    return present(fields | {"type": None})
