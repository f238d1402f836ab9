"""What OpenAI's two APIs have in common, as the proxy reads and answers them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from sluicegate.core.errors import Unusable
from sluicegate.core.values import JsonObject
from sluicegate_worker.models.http import encode
from sluicegate_worker.models.types import Reply


@dataclass(frozen=True, slots=True)
class Answered:
    """A call's reply, with an id that is the same when it is replayed."""

    id: str
    reply: Reply
    input_tokens: int
    output_tokens: int


def unsupported(feature: str) -> Unusable:
    return Unusable(f"the app's model call uses {feature}, which can't be carried to another model")


def json_response(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=encode(body), status=status, content_type="application/json")


def error_response(status: int, message: str, code: str | None = None) -> web.Response:
    response = json_response({"error": {"message": message, "type": "sluicegate", "code": code}}, status)
    response.headers["x-should-retry"] = "false"  # Whatever could be retried has been.
    return response


def event_stream(events: Iterable[JsonObject], *, named: bool) -> web.Response:
    """All at once, as the reply is stored before the app sees any of it."""
    parts = [
        (f"event: {event['type']}\n".encode() if named else b"") + b"data: " + encode(event) + b"\n\n"
        for event in events
    ]
    return web.Response(
        body=b"".join(parts) + (b"" if named else b"data: [DONE]\n\n"), content_type="text/event-stream"
    )
