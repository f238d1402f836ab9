"""One session with an MCP server."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

import anyio
import httpx
from mcp import ClientSession, McpError, types

from sluicegate.core.episode.environment import Action, ActionSpec, Transition
from sluicegate.core.errors import EpisodeError
from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import clean_json, clean_text
from sluicegate.envs.chat.environment import failed
from sluicegate.envs.chat.options import MAX_TOOLS
from sluicegate.specs.mcp import McpServer
from sluicegate_worker.environments.chat.mcp_transports import over_http, over_stdio
from sluicegate_worker.environments.types import SessionLost

_Result = TypeVar("_Result")

_CLOSE_SECONDS = 3
_SESSION_ENDED = (types.CONNECTION_CLOSED, 32600)  # The second is the package's own, for HTTP 404.


class _BadArguments(EpisodeError):
    """In a tool's call, the agent's mistake."""


class Connection:
    def __init__(self, label: str, server: McpServer, timeout: float) -> None:
        self._label = label
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._session: asyncio.Future[ClientSession] = self._loop.create_future()
        self._loss: asyncio.Future[str] = self._loop.create_future()
        self._hung_up = asyncio.Event()
        self.keeper = asyncio.create_task(self._keep(server))
        """The package cancels the task that opened a session when it fails, so that is never an episode's."""

    async def begin(self) -> list[ActionSpec]:
        """Returns the server's tools."""
        return await self._ask("listing its tools", self._begin())

    async def call(self, action: Action) -> Transition:
        calling = self._session.result().call_tool(action.name, action.arguments)
        try:
            result = await self._ask(f"the call of {action.name}", calling)
        except _BadArguments as error:
            return failed(str(error))
        blocks = (b.text if isinstance(b, types.TextContent) else _other_text(b) for b in result.content)
        seen = clean_json("\n".join(blocks) or result.structuredContent or "")
        return Transition(seen, error=(as_text(seen)[:500] or "the tool failed") if result.isError else None)

    def hang_up(self) -> None:
        """`keeper` ends soon, whatever the server does."""
        if not self._hung_up.is_set():
            self._hung_up.set()
            deadline = self._loop.call_later(_CLOSE_SECONDS, self.keeper.cancel)
            self.keeper.add_done_callback(lambda _: deadline.cancel())

    async def _keep(self, server: McpServer) -> None:
        transport = over_http(server.url, self._lose) if server.url else over_stdio(server, self._lose)
        try:
            async with transport as streams, ClientSession(*streams, message_handler=self._notice) as session:
                self._session.set_result(session)
                await self._hung_up.wait()
        except Exception as error:
            self._lose(_cause(error))

    async def _notice(self, message: object) -> None:
        if isinstance(message, Exception):
            self._lose("its reply isn't MCP")

    def _lose(self, cause: str) -> None:
        if not self._loss.done():
            self._loss.set_result(cause)

    async def _begin(self) -> list[ActionSpec]:
        session = await asyncio.shield(self._session)
        await session.initialize()
        tools: list[ActionSpec] = []
        cursor = None
        for _ in range(MAX_TOOLS):
            page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            tools += map(_as_action, page.tools)
            if len(tools) > MAX_TOOLS:
                break
            if not (cursor := page.nextCursor):
                return tools
        raise ValueError(f"it has more than {MAX_TOOLS:,} tools or pages")

    async def _ask(self, what: str, request: Awaitable[_Result]) -> _Result:
        asking = asyncio.ensure_future(request)
        either: list[asyncio.Future[Any]] = [asking, self._loss]
        try:
            await asyncio.wait(either, timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            unanswered = asking.cancel()
        error = None if unanswered else asking.exception()
        if not unanswered and error is None:
            return asking.result()
        code = error.error.code if isinstance(error, McpError) else None
        if code == types.INVALID_PARAMS:
            raise _BadArguments(_cause(error))
        if code in _SESSION_ENDED or isinstance(error, anyio.ClosedResourceError | anyio.BrokenResourceError):
            await asyncio.wait([self._loss], timeout=0.2)  # The transport may know why.
            self._lose("it ended the session, or speaks no MCP there")
        if self._loss.done():
            raise SessionLost(f"{self._label} failed during {what}: {self._loss.result()}")
        cause = _cause(error) if error else f"no reply within {self._timeout:g} s"
        raise EpisodeError(f"{self._label} failed during {what}: {cause}")


def _as_action(tool: types.Tool) -> ActionSpec:
    schema = {"type": "object", "properties": {}} | clean_json(tool.inputSchema)
    return ActionSpec(clean_text(tool.name), clean_text(tool.description or ""), schema)


def _other_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return str(block.uri) if isinstance(block, types.ResourceLink) else f"[{block.type} left out]"


def _cause(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, httpx.HTTPStatusError):  # Its own text repeats the URL.
        return f"HTTP {error.response.status_code}"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return f"can't connect: {error}".removesuffix(": ")
    return " ".join(clean_text(str(error)).split())[:500] or type(error).__name__
