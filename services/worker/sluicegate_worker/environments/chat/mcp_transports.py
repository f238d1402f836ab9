"""The two ways to an MCP server. Each tells `lose` why it broke, which the package would only log."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter
from pydantic import ValidationError

from sluicegate.processes import Launch
from sluicegate.proxies import proxy_for
from sluicegate.specs.mcp import McpServer
from sluicegate_worker.models.http import MAX_REPLY_BYTES
from sluicegate_worker.runtime.children import Child, Stderr

Streams = tuple[Any, Any]
"""From the server and to it. The package keeps their types to itself."""
Lose = Callable[[str], None]

_CONNECT_SECONDS = 10
_EXIT_SECONDS = 1
_NOT_LET_IN = (401, 403, 407, 429, 502, 503, 504)
_TOO_LONG = f"its reply is longer than {MAX_REPLY_BYTES // 2**20} MiB"


@asynccontextmanager
async def over_http(server: McpServer, lose: Lose) -> AsyncIterator[Streams]:
    async def watch(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            response.stream = _WatchedBody(response.stream, lose)
            if response.status_code in _NOT_LET_IN:
                lose(f"HTTP {response.status_code}")

    url = str(server.url)
    address = httpx2.URL(url)
    proxy = proxy_for(address.scheme, address.host)
    client = httpx2.AsyncClient(
        headers=server.headers,
        verify=_tls(),
        proxy=str(proxy) if proxy else None,
        trust_env=False,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        event_hooks={"response": [watch]},
    )
    transport = streamable_http_client(url, http_client=client, max_sse_event_size=MAX_REPLY_BYTES)
    async with client, transport as streams:
        yield streams


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class _WatchedBody(httpx2.AsyncByteStream):
    def __init__(self, body: Any, lose: Lose) -> None:
        self._body = body
        self._lose = lose

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            async for chunk in self._body:
                if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                    self._lose(_TOO_LONG)
                    return
                yield chunk
        except httpx2.TransportError:
            self._lose("the connection broke")
            raise

    async def aclose(self) -> None:
        await self._body.aclose()


@asynccontextmanager
async def over_stdio(server: McpServer, lose: Lose) -> AsyncIterator[Streams]:
    """The package's own would leave the process running if the worker were killed."""
    variables = get_default_environment() | (server.env or {})
    child = await Child.launch(Launch(server.command or (), server.directory, variables))
    to_session, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
    pumps = [
        asyncio.create_task(_read(child, to_session, lose)),
        asyncio.create_task(_write(child, from_session)),
        asyncio.create_task(_tell_of_exit(child, lose)),
    ]
    try:
        yield incoming, outgoing
        await child.let_exit(_EXIT_SECONDS)
    finally:
        for pump in pumps:
            pump.cancel()
        for stream in (to_session, incoming, outgoing, from_session):
            stream.close()
        await child.close()


async def _read(
    child: Child, session: MemoryObjectSendStream[SessionMessage | Exception], lose: Lose
) -> None:
    try:
        while line := await child.stdout.readline():
            # Servers print other things too, and the session may have ended.
            with suppress(ValidationError, anyio.BrokenResourceError):
                await session.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))
    except ValueError:
        lose(_TOO_LONG)


async def _write(child: Child, session: MemoryObjectReceiveStream[SessionMessage]) -> None:
    async for sent in session:
        if not child.stdin.is_closing():
            child.stdin.write(
                sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
            )


async def _tell_of_exit(child: Child, lose: Lose) -> None:
    stderr = Stderr(child, kept_bytes=300)
    code = await child.wait()
    await stderr.hear_out()
    lose(f"it exited with code {code}: {stderr.last_line}".removesuffix(": "))
