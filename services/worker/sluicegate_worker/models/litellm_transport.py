"""Carries litellm's requests over our own HTTP client.

litellm only translates. What leaves the worker and what a failure means are decided as on the direct route.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx
from yarl import URL

from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.failures import CallFailed, Kind
from sluicegate_worker.models.http import Http, Response, decode, encode
from sluicegate_worker.models.routes import failure_in, is_error

_SET_BY_AIOHTTP = ("host", "content-length", "accept-encoding", "connection", "transfer-encoding")
_UNDONE_BY_AIOHTTP = ("content-length", "content-encoding", "transfer-encoding", "set-cookie")


@dataclass(slots=True)
class Exchange:
    """One call through litellm, and what came back over the wire."""

    http: Http
    agent: Agent
    screen: Callable[[URL, dict[str, str]], dict[str, str]]
    """Returns the headers that may go to a URL, or raises `CallFailed`."""
    extra_params: JsonObject
    """Added to the finished body, so that litellm can't take one of them for a switch of its own."""
    response: Response | None = None
    body: Any = None
    failure: CallFailed | None = None

    async def carry(self, request: httpx.Request) -> httpx.Response:
        url = URL(str(request.url), encoded=True)
        headers = {name: value for name, value in request.headers.items() if name not in _SET_BY_AIOHTTP}
        content = await request.aread()
        if self.extra_params and content:
            if headers.get("authorization", "").startswith("AWS4"):
                names = ", ".join(self.extra_params)
                raise CallFailed(
                    Kind.UNUSABLE, f"this provider signs its requests, so it can't be sent {names}"
                )
            content = encode(_merged(decode(content), self.extra_params))
        response = await self.http.send(request.method, url, self.screen(url, headers), content)
        self.response, self.body = response, decode(response.body)
        if response.status >= 300 or is_error(self.body):
            raise failure_in(self.body, response, self.agent)
        passed = [
            (name.encode(), value.encode(errors="replace"))
            for name, value in response.headers.items()
            if name.lower() not in _UNDONE_BY_AIOHTTP
        ]
        return httpx.Response(response.status, headers=passed, content=response.body)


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


def _merged(body: Any, extra: Any) -> Any:
    """What litellm wrote wins, so a param can't replace the conversation under a provider's name for it."""
    if not (isinstance(body, dict) and isinstance(extra, dict)):
        return body
    return body | {
        name: _merged(body[name], value) if name in body else value for name, value in extra.items()
    }
