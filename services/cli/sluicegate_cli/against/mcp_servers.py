"""An MCP server, defined once in the working tree and once in the revision's copy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from sluicegate.config import Config
from sluicegate.core.values import JsonObject
from sluicegate.specs.app import CodeApp
from sluicegate.specs.mcp import McpServer
from sluicegate_cli.against.revision import Revision
from sluicegate_cli.requests.local_code import command_label, validated_code, written


@dataclass(frozen=True, slots=True)
class Server:
    """Two are equal if they are written alike, whichever copy they are in."""

    choice: JsonObject
    """As a request gives it, but for a command, which has no name yet."""
    placeless: str = ""
    definition: McpServer | None = field(default=None, compare=False)
    """Set for a command, and for a name in the local config."""

    @property
    def program(self) -> CodeApp | None:
        """It is led to its copy as an app is."""
        if self.definition is None or self.definition.command is None:
            return None
        given = self.definition
        return CodeApp.model_construct(command=given.command, directory=given.directory, env=given.env or {})

    @property
    def address(self) -> str | None:
        """Its URL, or a name that only the server which runs the gate knows."""
        address = self.definition.url if self.definition else self.choice.get("url", self.choice.get("name"))
        return address if isinstance(address, str) else None

    def requested(self, in_its_copy: Callable[[CodeApp], CodeApp]) -> JsonObject:
        """Under a name of its own, as one from the config would mean the working tree's on both sides."""
        if (definition := self.definition) is None:
            return self.choice
        if self.program is not None:
            moved = in_its_copy(self.program)
            variables = moved.env | (moved.checkout.variables if moved.checkout else {})
            changes = {"command": moved.command, "directory": moved.directory, "env": variables}
            definition = definition.model_copy(update=changes)
        label = self.choice.get("name") or command_label(definition.command or ())
        return self.choice | {"name": written("mcp_servers", label, definition, "environment.options.mcp")}


def servers_in(revision: Revision, option: object, folder: Path, config: Config) -> list[Server]:
    """The paths in `option` start at `folder`."""
    servers = []
    for position, given in enumerate(option if isinstance(option, list) else ()):
        choice = given if isinstance(given, dict) else {"url" if "://" in str(given) else "name": given}
        definition = config.mcp_servers.get(str(choice.get("name")))
        if code := validated_code(McpServer, given, f"environment.options.mcp.{position}"):
            choice, definition = {}, code.located(folder)
        placeless = revision.placeless(definition.model_dump_json()) if definition else ""
        servers.append(Server(choice, placeless, definition))
    return servers
