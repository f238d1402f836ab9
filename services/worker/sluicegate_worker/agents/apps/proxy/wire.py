"""A wire is one of the protocols in which an app can call its model. `wires.py` lists them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from aiohttp import web

from sluicegate.core.errors import Unusable
from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.http import encode
from sluicegate_worker.models.types import ChatRequest, Reply


@dataclass(frozen=True, slots=True)
class Answered:
    """A call's reply, with an id that is the same when it is replayed. A count that is unknown is 0."""

    id: str
    reply: Reply
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int


class Provider(ABC):
    """Whom the proxy stands in for: how its clients find it, and how it words an error."""

    root: ClassVar[str]
    """The last part of the base URL that apps get, which tells the providers apart."""
    url_variables: ClassVar[tuple[str, ...]]
    key_variable: ClassVar[str]
    usual_url: ClassVar[str]

    @abstractmethod
    def error_body(self, status: int, message: str, code: str | None) -> JsonObject: ...

    def error(self, status: int, message: str, code: str | None = None) -> web.Response:
        response = json_response(self.error_body(status, message, code), status)
        response.headers["x-should-retry"] = "false"  # Whatever could be retried has been.
        return response

    def real_url(self) -> str:
        """Where an app's calls would go without the proxy."""
        return next(filter(None, map(os.environ.get, self.url_variables)), self.usual_url)


class Wire(ABC):
    """Each episode has its own, so it may keep what its provider would keep between calls."""

    provider: ClassVar[Provider]
    path: ClassVar[str]
    """Of its POST, below the base URL."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        """The side whose model gets the calls."""

    @abstractmethod
    def request_in(self, body: JsonObject) -> ChatRequest:
        """Raises `unsupported`, or for a malformed body whatever reading it raises."""

    @abstractmethod
    def response_to(self, body: JsonObject, answered: Answered) -> web.Response:
        """As a stream, if the body asks for one."""


def unsupported(feature: str) -> Unusable:
    return Unusable(f"the app's model call uses {feature}, which can't be carried to another model")


def present(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def json_response(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=encode(body), status=status, content_type="application/json")


def event_stream(events: Iterable[JsonObject], *, named: bool) -> web.Response:
    """All at once, as the reply is stored before the app sees any of it."""
    parts = [
        (f"event: {event['type']}\n".encode() if named else b"") + b"data: " + encode(event) + b"\n\n"
        for event in events
    ]
    return web.Response(
        body=b"".join(parts) + (b"" if named else b"data: [DONE]\n\n"), content_type="text/event-stream"
    )
