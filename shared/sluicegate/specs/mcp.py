"""An MCP server whose tools an agent may call."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sluicegate.core.urls import split_url
from sluicegate.core.values import Name, Spec
from sluicegate.specs.code import Command, Program, refuse_code


def _checked(url: str) -> str:
    split_url(url)
    return url


class _Offer(Spec):
    url: Annotated[str, AfterValidator(_checked)] | None = None
    """A server that speaks streamable HTTP."""
    only: list[str] | None = Field(default=None, min_length=1)
    """The tools to offer. Left out: all."""
    replayable: bool = False
    """Its tools have no effects, so an interrupted episode may call them again."""


class McpServer(_Offer, Program):
    command: Command | None = None
    """A program that speaks MCP on its stdin and stdout."""

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("give either `url` or `command`")
        return self


class McpChoice(_Offer):
    """An MCP server, as a request gives it. A plain string stands for its URL or its name."""

    name: Name | None = None
    """One under `mcp_servers:` in the operator's config, whose own `only` can be narrowed but not widened."""

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if (self.url is None) == (self.name is None):
            raise ValueError("give either `url` or `name`")
        return self


def _as_choice(value: object) -> object:
    if isinstance(value, str):
        return {"url" if "://" in value else "name": value}
    return refuse_code(value, "mcp_servers")


McpChoiceOrName = Annotated[McpChoice, BeforeValidator(_as_choice, json_schema_input_type=McpChoice | str)]
