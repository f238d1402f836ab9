"""Carries litellm's requests over our own HTTP client.

litellm only translates. What leaves the worker and what a failure means are decided as on the direct route.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx
from yarl import URL

from sluicegate.agents.providers import load_litellm
from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.failures import CallFailed, Kind
from sluicegate_worker.models.http import Http, Response, decode, encode
from sluicegate_worker.models.responses_api import with_chat_defaults
from sluicegate_worker.models.routes import failure_in, is_error

_SET_BY_AIOHTTP = ("host", "content-length", "accept-encoding", "connection", "transfer-encoding")
_UNDONE_BY_AIOHTTP = ("content-length", "content-encoding", "transfer-encoding", "set-cookie")


class Sent(NamedTuple):
    url: URL
    headers: dict[str, str]
    content: bytes


@dataclass(slots=True)
class Exchange:
    """One call through litellm, and what came back over the wire."""

    http: Http
    agent: Agent
    screen: Callable[[URL, dict[str, str]], dict[str, str]]
    """Returns the headers that may go to a URL, or raises `CallFailed`."""
    extra_params: JsonObject
    """Added to the finished body, so that litellm can't take one of them for a switch of its own."""
    reasons: bool
    """Whether the model is a reasoning one."""
    sent: list[Sent] = field(default_factory=list)
    response: Response | None = None
    body: Any = None
    failure: CallFailed | None = None

    async def carry(self, request: httpx.Request) -> httpx.Response:
        url = URL(str(request.url), encoded=True)
        headers = {name: value for name, value in request.headers.items() if name not in _SET_BY_AIOHTTP}
        content = await request.aread()
        if not headers.get("authorization", "").startswith("AWS4"):
            content = self._finished(url, content)
        elif self.extra_params:
            names = ", ".join(self.extra_params)
            raise CallFailed(Kind.UNUSABLE, f"this provider signs its requests, so it can't be sent {names}")
        self.sent.append(sent := Sent(url, self.screen(url, headers), content))
        response = await self.http.send(request.method, *sent)
        self.response, self.body = response, decode(response.body)
        if response.status >= 300 or is_error(self.body):
            raise failure_in(self.body, response, self.agent)
        passed = [
            (name.encode(), value.encode(errors="replace"))
            for name, value in response.headers.items()
            if name.lower() not in _UNDONE_BY_AIOHTTP
        ]
        return httpx.Response(response.status, headers=passed, content=response.body)

    def _finished(self, url: URL, content: bytes) -> bytes:
        is_bridged = url.path.endswith("/responses")
        if not (self.extra_params or is_bridged) or not isinstance(body := decode(content), dict):
            return content
        body = _merged(body, self.extra_params)
        return encode(with_chat_defaults(body, reasons=self.reasons) if is_bridged else body)


# litellm keeps its clients for the life of the process, so a client can't belong to one call.
EXCHANGE: ContextVar[Exchange] = ContextVar("exchange")


class Transport(httpx.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        exchange = EXCHANGE.get()
        if exchange.failure is None:  # retrying is for our policy alone
            try:
                return await exchange.carry(request)
            except CallFailed as failure:
                exchange.failure = failure
        raise httpx.TransportError("the call failed")


@functools.cache
def install_transport() -> Any:
    """Makes litellm send our calls through `Transport`, and returns the client that its providers take."""
    litellm = load_litellm()
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    ours = litellm.aclient_session = httpx.AsyncClient(transport=Transport(), trust_env=False)
    # The bridge to `/responses`, and a few providers, ignore the client that they are given.
    theirs: Any = vars(AsyncHTTPHandler)["client"]
    chosen = property(lambda handler: ours if EXCHANGE.get(None) else theirs.fget(handler), theirs.fset)
    setattr(AsyncHTTPHandler, "client", chosen)  # noqa: B010
    return AsyncHTTPHandler(client=ours, follow_redirects=False)


def _merged(body: Any, extra: Any) -> Any:
    """What litellm wrote wins, so a param can't replace the conversation under a provider's name for it."""
    if not (isinstance(body, dict) and isinstance(extra, dict)):
        return body
    return body | {
        name: _merged(body[name], value) if name in body else value for name, value in extra.items()
    }
