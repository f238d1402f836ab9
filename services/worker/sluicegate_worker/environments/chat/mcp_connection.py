"""One session with an MCP server."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import Any, TypeVar

import httpx2
from mcp import ClientSession, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.episode.environment import Action, ActionSpec, Transition
from sluicegate.core.errors import EpisodeError
from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import clean_json, clean_text
from sluicegate.envs.chat.environment import failed
from sluicegate.envs.chat.options import MAX_TOOLS
from sluicegate.specs.mcp import McpServer
from sluicegate_worker.environments.chat.mcp_results import observation_of
from sluicegate_worker.environments.chat.mcp_transports import over_http, over_stdio
from sluicegate_worker.environments.chat.mcp_variables import with_variables
from sluicegate_worker.environments.types import SessionLost
from sluicegate_worker.models.redaction import worker_secrets

_Result = TypeVar("_Result")

_CLOSE_SECONDS = 3

# Its records quote what a server sent, which may hold a key. Each failure reaches the episode anyway.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).setLevel(logging.CRITICAL)


class _BadArguments(EpisodeError):
    """In a tool's call, the agent's mistake."""


class Connection:
    def __init__(self, label: str, server: McpServer, timeout: float) -> None:
        server = with_variables(server, label)
        self._secrets = worker_secrets(server.env)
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
        seen = self._secrets.json(observation_of(result))
        return Transition(seen, error=(as_text(seen)[:500] or "the tool failed") if result.is_error else None)

    def hang_up(self) -> None:
        """`keeper` ends soon, whatever the server does."""
        if not self._hung_up.is_set():
            self._hung_up.set()
            deadline = self._loop.call_later(_CLOSE_SECONDS, self.keeper.cancel)
            self.keeper.add_done_callback(lambda _: deadline.cancel())

    async def _keep(self, server: McpServer) -> None:
        transport = (over_http if server.url else over_stdio)(server, self._lose)
        try:
            async with transport as streams, ClientSession(*streams, message_handler=self._notice) as session:
                self._session.set_result(session)
                await self._hung_up.wait()
        except Exception as error:
            self._lose(self._described(error))

    async def _notice(self, message: object) -> None:
        if isinstance(message, Exception):
            self._lose("its reply isn't MCP")

    def _lose(self, reason: str) -> None:
        if not self._loss.done():
            self._loss.set_result(self._secrets.error(reason))

    async def _begin(self) -> list[ActionSpec]:
        session = await asyncio.shield(self._session)
        await _agree_on_revision(session)
        tools: list[ActionSpec] = []
        cursors: list[str | None] = [None]
        while max(len(tools), len(cursors)) <= MAX_TOOLS:
            page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursors[-1]))
            # A server that ignores the cursor sends its first page again.
            new = [tool for tool in map(self._as_action, page.tools) if tool not in tools]
            tools += new
            is_last = not page.next_cursor or (page.next_cursor in cursors and not new)
            if is_last and len(tools) <= MAX_TOOLS:
                return tools
            cursors.append(page.next_cursor)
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
        if isinstance(error, ConnectionClosedError | SessionNotFoundError):
            await asyncio.wait([self._loss], timeout=0.2)  # The transport may know why.
            self._lose("it ended the session, or speaks no MCP there")
        elif isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
            raise _BadArguments(self._described(error))
        if self._loss.done():
            raise SessionLost(
                f"{self._label} failed during {what}: {self._loss.result()}",
                Cause(code=CauseCode.UNREACHABLE),
            )
        reason = self._described(error) if error else f"no reply within {self._timeout:g} s"
        raise EpisodeError(f"{self._label} failed during {what}: {reason}")

    def _as_action(self, tool: types.Tool) -> ActionSpec:
        listed = clean_json([tool.name, tool.description or "", tool.input_schema])
        name, description, schema = self._secrets.json(listed)
        return ActionSpec(name, description, {"type": "object", "properties": {}} | schema)

    def _described(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            return f"can't connect: {error}".removesuffix(": ")
        return " ".join(clean_text(self._secrets.error(str(error))).split())[:500] or type(error).__name__


async def _agree_on_revision(session: ClientSession) -> None:
    """The handshake comes first, as some older servers exit or fall silent at any other first request."""
    try:
        await session.initialize()
    except (ConnectionClosedError, SessionNotFoundError):
        raise
    except MCPError as refusal:
        try:
            await session.discover()  # Since the revision of 2026-07-28 there is no handshake.
        except MCPError as error:
            raise (error if error.code == types.UNSUPPORTED_PROTOCOL_VERSION else refusal) from None
