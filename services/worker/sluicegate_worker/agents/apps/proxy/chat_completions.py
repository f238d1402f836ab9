"""OpenAI's `/chat/completions`, streamed or not."""

import time
from collections.abc import Iterator, Sequence

from aiohttp import web

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.values import JsonObject
from sluicegate_worker.agents.apps.answers import actions_in
from sluicegate_worker.agents.apps.proxy.wire import (
    Answered,
    Provider,
    Wire,
    event_stream,
    json_response,
    unsupported,
)
from sluicegate_worker.models.types import ChatRequest

_FINISHES: dict[StopReason | None, str] = {
    StopReason.TRUNCATED: "length",
    StopReason.CONTENT_FILTER: "content_filter",
}
_NOT_SETTINGS = {
    *("model", "messages", "tools", "stream", "stream_options", "n"),
    # Bookkeeping at OpenAI. Other providers refuse it, and it would keep a stored call from matching.
    *("user", "metadata", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"),
}
_UNSUPPORTED = ("functions", "logprobs", "audio", "web_search_options")


class OpenAI(Provider):
    root = "v1"
    url_variables = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
    key_variable = "OPENAI_API_KEY"
    usual_url = "https://api.openai.com/v1"

    def error_body(self, status: int, message: str, code: str | None) -> JsonObject:
        return {"error": {"message": message, "type": "sluicegate", "code": code}}


class ChatCompletions(Wire):
    provider = OpenAI()
    path = "chat/completions"

    def request_in(self, body: JsonObject) -> ChatRequest:
        if used := [name for name in _UNSUPPORTED if body.get(name)]:
            raise unsupported(f"`{used[0]}`")
        if body.get("n") not in (None, 1):
            raise unsupported("`n` above 1")
        settings = {
            name: value for name, value in body.items() if name not in _NOT_SETTINGS and value is not None
        }
        return app_request(body["messages"], body.get("tools") or (), settings)

    def response_to(self, body: JsonObject, answered: Answered) -> web.Response:
        reply = answered.reply
        message = dict(reply.message or {})
        if reply.failure is StopReason.REFUSAL:
            message |= {"content": None, "refusal": message["content"]}
        if reply.reasoning:
            message.setdefault("reasoning_content", reply.reasoning)
        finish = _FINISHES.get(reply.failure) or ("tool_calls" if message.get("tool_calls") else "stop")
        head = {"id": f"chatcmpl-{answered.id}", "created": int(time.time()), "model": body.get("model")}
        usage = _usage(answered)
        if body.get("stream"):
            wants_usage = (body.get("stream_options") or {}).get("include_usage")
            chunks = _chunks(message, finish, usage if wants_usage else None)
            return event_stream(
                (head | {"object": "chat.completion.chunk"} | each for each in chunks), named=False
            )
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return json_response(head | {"object": "chat.completion", "choices": [choice], "usage": usage})


def app_request(
    messages: Sequence[JsonObject], tools: Sequence[JsonObject], settings: JsonObject
) -> ChatRequest:
    if kinds := [tool.get("type") for tool in tools if tool.get("type") != "function"]:
        raise unsupported(f"a tool of the type {kinds[0]!r}")
    if not (messages and all(isinstance(message["role"], str) for message in messages)):
        raise ValueError("there are no messages")
    actions_in(tools)  # Raises if one is malformed.
    return ChatRequest(messages, tools, occasion="later_turn", may_go_on=True, settings=settings)


def _usage(answered: Answered) -> JsonObject:
    return {
        "prompt_tokens": answered.input_tokens,
        "prompt_tokens_details": {
            "cached_tokens": answered.cached_tokens,
            "cache_write_tokens": answered.cache_write_tokens,
        },
        "completion_tokens": answered.output_tokens,
        "completion_tokens_details": {"reasoning_tokens": answered.reasoning_tokens},
        "total_tokens": answered.input_tokens + answered.output_tokens,
    }


def _chunks(message: JsonObject, finish: str, usage: JsonObject | None) -> Iterator[JsonObject]:
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [{"index": index, **call} for index, call in enumerate(calls)]
    yield {"choices": [{"index": 0, "delta": message, "finish_reason": None}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    if usage:
        yield {"choices": [], "usage": usage}
