"""An MCP server whose tools an agent may call."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from sluicegate.core.urls import split_url
from sluicegate.core.values import Name, Spec
from sluicegate.specs.code import Argument, Command, Program, refuse_code
from sluicegate.specs.model_access import has_key_in_query
from sluicegate.specs.variables import Headers, variables_in

_VariableName = Annotated[str, StringConstraints(pattern=r"^[^=\x00]+$")]


def _checked(url: str) -> str:
    split_url(url)
    return url


class _Offer(Spec):
    model_config = ConfigDict(hide_input_in_errors=True)

    url: Annotated[str, AfterValidator(_checked)] | None = None
    """The address of a server that speaks streamable HTTP."""
    headers: Headers | None = None
    """The headers to send to `url`. In a value, `${NAME}` stands for a variable on the worker."""
    only: list[str] | None = Field(default=None, min_length=1)
    """The tools to offer. By default all of the server's are offered."""
    replayable: bool = False
    """Says that its tools have no effects, so that an interrupted episode may call them again."""

    @property
    def variables(self) -> list[str]:
        return variables_in(self.headers)

    @model_validator(mode="after")
    def _headers_have_a_url(self) -> Self:
        if self.headers and self.url is None:
            raise ValueError("`headers` go with a `url`; a command takes `env`, and a name takes neither")
        return self


class McpServer(_Offer, Program):
    command: Command | None = None
    """A program that speaks MCP on its stdin and stdout, with its arguments."""
    env: dict[_VariableName, Argument] | None = None
    """The program's variables. Beside them it gets only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and
    `USER`. A value may hold `${NAME}`."""

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("give either `url` or `command`")
        if self.env and self.command is None:
            raise ValueError("`env` goes with a `command`; a URL takes `headers`")
        return self


class McpChoice(_Offer):
    """An MCP server, as a request gives it. A plain string stands for its URL or its name."""

    name: Name | None = None
    """A server under `mcp_servers` in the operator's config. A request can narrow its `only`, but not widen
    it."""

    @field_validator("url")
    @classmethod
    def _holds_no_key(cls, url: str | None) -> str | None:
        if url and has_key_in_query(split_url(url).query):
            raise ValueError(
                "can't have a key in its query, as it is stored; send the key in `headers`, "
                "or name the server under `mcp_servers:` in the operator's config"
            )
        return url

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
