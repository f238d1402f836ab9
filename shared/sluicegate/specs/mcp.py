"""An MCP server whose tools an agent may call."""

from typing import Self

from pydantic import model_validator

from sluicegate.specs.code import Command, Program
from sluicegate.specs.model_access import BaseUrl


class McpServer(Program):
    url: BaseUrl | None = None
    """A server that speaks streamable HTTP."""
    command: Command | None = None
    """A program that speaks MCP on its stdin and stdout."""
    only: list[str] | None = None
    """The tools to offer. Left out: all."""
    replayable: bool = False
    """Its tools have no effects, so an interrupted episode may call them again."""

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("give either `url` or `command`")
        return self
