"""Anthropic's `/v1/messages`, carried as chat completions.

litellm's own adapter isn't used: it takes seconds to import, and drops silently what it can't carry.
"""

from collections.abc import Iterator

from aiohttp import web

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent
from sluicegate_worker.agents.apps.answers import as_data
from sluicegate_worker.agents.apps.proxy.message_requests import as_chat_request, prefill_of
from sluicegate_worker.agents.apps.proxy.wire import Answered, Provider, Wire, event_stream, json_response
from sluicegate_worker.models.http import encode
from sluicegate_worker.models.types import ChatRequest, Reply

_STOPS: dict[StopReason | None, str] = {
    StopReason.TRUNCATED: "max_tokens",
    StopReason.CONTENT_FILTER: "refusal",
    StopReason.REFUSAL: "refusal",
}
_ERROR_TYPES = {400: "invalid_request_error", 404: "not_found_error"}
_NO_SIGNATURE = "unsigned"


class Anthropic(Provider):
    root = "anthropic"
    url_variables = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
    key_variable = "ANTHROPIC_API_KEY"
    usual_url = "https://api.anthropic.com"

    def error_body(self, status: int, message: str, code: str | None) -> JsonObject:
        if code == "context_length_exceeded":  # Its errors have no codes, so clients look for these words.
            message = f"prompt is too long: {message}"
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}


class Messages(Wire):
    """It keeps the threads that Anthropic would, as the SDK's tool runner sends only what is new."""

    provider = Anthropic()
    path = "v1/messages"

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._earlier: dict[str, tuple[JsonObject, list[JsonObject]]] = {}

    def request_in(self, body: JsonObject) -> ChatRequest:
        return as_chat_request(self._with_its_thread(body), native=self._is_native)

    def response_to(self, body: JsonObject, answered: Answered) -> web.Response:
        reply = answered.reply
        calls = list(_tool_uses(reply))
        # Other models start afresh where Anthropic's would go on from a reply that the app has begun.
        text = reply.text if self._is_native else reply.text.removeprefix(prefill_of(body))
        said: list[JsonObject] = [{"type": "text", "text": text}] if text or not calls else []
        message_id, content = f"msg_{answered.id}", [*self._thinking(body, reply), *said, *calls]
        if body.get("thread"):
            self._earlier[message_id] = body, content
        message = {
            "id": message_id,
            "type": "message",
            "role": "assistant",
            "model": body.get("model"),
            "content": content,
            "stop_reason": _STOPS.get(reply.failure) or ("tool_use" if calls else "end_turn"),
            "stop_sequence": None,
            "usage": _usage(answered),
        }
        return event_stream(_events(message), named=True) if body.get("stream") else json_response(message)

    def _with_its_thread(self, body: JsonObject) -> JsonObject:
        """`system` and `tools` are those of the request that began the thread."""
        first, messages = body, body["messages"]
        while previous := (first.get("thread") or {}).get("previous_message_id"):
            first, reply = self._earlier[previous]
            messages = [*first["messages"], {"role": "assistant", "content": reply}, *messages]
        kept = {name: first.get(name) for name in ("system", "tools")}
        return body | kept | {"messages": messages, "thread": None}

    @property
    def _is_native(self) -> bool:
        """Whether the side's model is called in this same protocol."""
        is_direct = self.agent.base_url is not None and self.agent.via is None
        return self.agent.model.startswith(("anthropic/", "claude")) and not is_direct

    def _thinking(self, body: JsonObject, reply: Reply) -> list[JsonObject]:
        """An app that didn't ask for thinking may take the first block for the text."""
        if self._is_native:
            return list((reply.message or {}).get("thinking_blocks") or ())
        asked = (body.get("thinking") or {}).get("type")
        if asked == "enabled" or (asked == "adaptive" and reply.reasoning):
            return [{"type": "thinking", "thinking": reply.reasoning or "", "signature": _NO_SIGNATURE}]
        return []


def _tool_uses(reply: Reply) -> Iterator[JsonObject]:
    for call in (reply.message or {}).get("tool_calls") or ():
        arguments = as_data(call["function"]["arguments"])
        given = arguments if isinstance(arguments, dict) else {}
        yield {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": given}


def _usage(answered: Answered) -> JsonObject:
    """Anthropic counts the cache's tokens apart from the other input."""
    return {
        "input_tokens": max(0, answered.input_tokens - answered.cached_tokens - answered.cache_write_tokens),
        "cache_read_input_tokens": answered.cached_tokens,
        "cache_creation_input_tokens": answered.cache_write_tokens,
        "output_tokens": answered.output_tokens,
        "output_tokens_details": {"thinking_tokens": answered.reasoning_tokens},
    }


def _events(message: JsonObject) -> Iterator[JsonObject]:
    usage = message["usage"]
    begun: JsonObject = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": message | begun}
    for index, block in enumerate(message["content"]):
        empty, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _in_pieces(block: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    """What is empty when a block is announced, and the deltas that fill it."""
    if block["type"] == "tool_use":
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": encode(block["input"]).decode()}]
    fields = [name for name in ("text", "thinking", "signature") if name in block]
    return dict.fromkeys(fields, ""), [{"type": f"{name}_delta", name: block[name]} for name in fields]
