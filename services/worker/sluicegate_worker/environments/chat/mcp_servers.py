"""The MCP servers that a worker's episodes use. Each episode has a session of its own with each."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from sluicegate.agents.definitions import Definitions
from sluicegate.core.episode.environment import Action, ActionSpec, Transition
from sluicegate.core.errors import EpisodeError, InvalidInput, Unusable, unknown_name
from sluicegate.specs.mcp import McpChoice, McpServer
from sluicegate_worker.environments.plugins.remote import ProcessLimit
from sluicegate_worker.runtime.slots import Waiter

if TYPE_CHECKING:
    from sluicegate_worker.environments.chat.mcp_connection import Connection

_MOST_EPISODES_WITH_PROCESSES = 16


class McpServers:
    def __init__(self, definitions: Definitions, timeout: float) -> None:
        self.processes = ProcessLimit(_MOST_EPISODES_WITH_PROCESSES)
        self._definitions = definitions
        self._timeout = timeout
        self._reached: set[str] = set()
        self._open: set[Connection] = set()
        self._is_imported = False

    def toolbox(self, choices: Sequence[McpChoice]) -> "Toolbox":
        return Toolbox(self, [(choice, self._server(choice)) for choice in choices])

    async def connect(self, label: str, server: McpServer) -> "Connection":
        if not self._is_imported:  # `mcp` takes long to import, and most runs don't need it.
            await asyncio.to_thread(import_module, f"{__package__}.mcp_connection")
            self._is_imported = True
        from sluicegate_worker.environments.chat.mcp_connection import Connection

        connection = Connection(label, server, self._timeout)
        self._open.add(connection)
        connection.keeper.add_done_callback(lambda _: self._open.discard(connection))
        return connection

    async def greet(self, connection: "Connection", label: str, server: McpServer) -> list[ActionSpec]:
        identity = f"{label} {server.headers}"  # That one key opened it says nothing of another.
        try:
            tools = await connection.begin()
        except EpisodeError as error:
            if identity in self._reached:
                raise
            raise Unusable(str(error), error.cause) from None  # Every other episode would fail alike.
        self._reached.add(identity)
        return tools

    async def close(self) -> None:
        await _close_all(list(self._open))

    def _server(self, choice: McpChoice) -> McpServer:
        if choice.name is None:
            return McpServer(url=choice.url, headers=choice.headers)
        try:
            return self._definitions.mcp_server(choice.name)
        except InvalidInput as error:
            raise Unusable(f"environment.options.mcp: {error.message}") from None


class Toolbox:
    """One episode's sessions."""

    def __init__(self, servers: McpServers, chosen: Sequence[tuple[McpChoice, McpServer]]) -> None:
        self.replayable = all(choice.replayable or server.replayable for choice, server in chosen)
        self._servers = servers
        self._chosen = chosen
        self._connections: list[Connection] = []
        self._connection_of: dict[str, Connection] = {}
        self._holds_processes = False

    async def open(self, waiter: Waiter) -> list[ActionSpec]:
        if any(server.command for _, server in self._chosen):
            await self._servers.processes.take(waiter)
            self._holds_processes = True
        offered = []
        for choice, server in self._chosen:
            # A URL's query may hold a secret.
            label = f"the MCP server {choice.name or str(choice.url).partition('?')[0]}"
            connection = await self._servers.connect(label, server)
            self._connections.append(connection)
            tools = await self._servers.greet(connection, label, server)
            tools = _narrowed(_narrowed(tools, server.only, label), choice.only, label)
            self._connection_of |= {tool.name: connection for tool in tools}
            offered += tools
        return offered

    async def call(self, action: Action) -> Transition:
        return await self._connection_of[action.name].call(action)

    async def close(self) -> None:
        connections, self._connections = self._connections, []
        try:
            await _close_all(connections)
        finally:
            if self._holds_processes:
                self._holds_processes = False
                self._servers.processes.give_back()


async def _close_all(connections: Sequence["Connection"]) -> None:
    for connection in connections:
        connection.hang_up()
    if connections:
        await asyncio.wait([connection.keeper for connection in connections])


def _narrowed(tools: list[ActionSpec], only: Sequence[str] | None, label: str) -> list[ActionSpec]:
    names = [tool.name for tool in tools]
    if not names:
        raise Unusable(f"{label} lists no tools")
    for name in only or ():
        if name not in names:
            raise Unusable(f"{label}, `only`: {unknown_name('tool', name, names)}")
    return [tool for tool in tools if only is None or tool.name in only]
