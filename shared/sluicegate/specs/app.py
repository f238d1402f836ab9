"""An app: a program of the user's in an agent's place."""

import re
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    field_validator,
    model_validator,
)

from sluicegate.core.episode.body_templates import body_fields
from sluicegate.core.text.json_text import parse_path
from sluicegate.core.urls import split_url
from sluicegate.core.values import JsonObject, Name, Spec, clean_json
from sluicegate.specs.code import Argument, Command, Program, refuse_code
from sluicegate.specs.model_access import names_a_secret

HEADER_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]{0,99})\}")

_HEADER_NAME = re.compile(r"(?!(host|content-length|transfer-encoding|connection)$)[\w-]{1,100}", re.I | re.A)
_FUNCTION = re.compile(r"(.+\.py|[\w.]+):[^\W\d][\w.]*")


def _check_path(path: str) -> str:
    parse_path(path)
    return path


JsonPath = Annotated[str, StringConstraints(max_length=500), AfterValidator(_check_path)]


class _App(Spec):
    model_config = ConfigDict(hide_input_in_errors=True)

    answer: JsonPath | None = None
    """Where its reply has the answer, such as `$.result.text`."""
    tool_calls: JsonPath | None = None
    """Where its reply lists the tools that it called, each with `name`, `arguments` and perhaps `result`."""
    usage: JsonPath | None = None
    """Where its reply counts tokens, as `input_tokens` and `output_tokens` or by OpenAI's names."""
    version: str | None = Field(
        default=None, pattern=r"^[^\x00]*$", max_length=100, coerce_numbers_to_str=True
    )
    """Your own label for what is deployed, such as a commit."""
    timeout_seconds: float = Field(default=300, gt=0, le=86_400)
    """For one turn."""


class UrlApp(_App):
    """An HTTP endpoint that gets a POST for each turn."""

    url: str
    """Where the POST goes."""
    body: JsonObject = Field(default={"messages": "{messages}"})
    """A template, with `{input}`, `{messages}`, `{conversation_id}`, `{model}` and the case's fields."""
    headers: dict[str, str] = Field(default_factory=dict, max_length=50)
    """In a value, `${NAME}` stands for a variable on the worker."""
    concurrency: int | None = Field(default=None, ge=1, le=10_000)
    """Episodes at once, for each side on each worker."""

    @property
    def variables(self) -> list[str]:
        return [name for value in self.headers.values() for name in HEADER_VARIABLE.findall(value)]

    @field_validator("url")
    @classmethod
    def _is_plain(cls, url: str) -> str:
        query = split_url(url, key_advice="; send a key in `headers`").query
        if any(names_a_secret(pair.partition("=")[0]) for pair in query.split("&")):
            raise ValueError("can't have a key in its query, as it is stored; send the key in `headers`")
        return url

    @field_validator("body")
    @classmethod
    def _depends_on_the_case(cls, body: JsonObject) -> JsonObject:
        if not body_fields(body) - {"model", "conversation_id"}:
            raise ValueError("names no field of the case, so every case would be the same; add {input}")
        return dict(clean_json(body))

    @field_validator("headers")
    @classmethod
    def _hold_no_key(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ValueError("must be plain ASCII, and can't set the host or the framing")
            if names_a_secret(name) and not HEADER_VARIABLE.search(value):
                raise ValueError(f"{name} can't hold a key, as it is stored; name a variable as ${{MY_KEY}}")
        return headers


class CodeApp(_App, Program):
    python: Argument | None = None
    """A function, as `bot.py:answer` or `package.module:answer`."""
    interpreter: Argument | None = None
    """The Python that runs it. By default, the worker's own."""
    command: Command | None = None
    """A program that reads one JSON object and prints its reply."""
    replaces: str | None = Field(default=None, min_length=1)
    """Swap only the calls that ask for this model."""
    concurrency: int = Field(default=8, ge=1, le=1000)
    """Processes, for each side on each worker."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.python is None) == (self.command is None):
            raise ValueError("give one of `url`, `python` and `command`")
        if self.python is None and self.interpreter is not None:
            raise ValueError("`interpreter` is for `python`; a command names its own")
        if self.python is not None and not _FUNCTION.fullmatch(self.python):
            raise ValueError("`python` must name a function, as in bot.py:answer or package.module:answer")
        return self


class AppIdentity(Spec):
    """What an app was when it was named."""

    definition: str = Field(pattern="^[0-9a-f]{16}$")
    """A digest of its definition, apart from its folder, timeout and concurrency."""
    version: str | None = Field(default=None, pattern=r"^[^\x00]*$", max_length=100)
    """The `version` that its definition gives."""
    file_sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """Of the file that its `python` or `command` names."""
    lists_tool_calls: bool = False
    """Its definition says where its reply has them."""
    runs_on_worker: bool = False
    """It is a function or a command, and not a URL."""


def _kind_of_app(value: object) -> str:
    return "url" if isinstance(value, UrlApp) or (isinstance(value, dict) and "url" in value) else "code"


def _as_requested(value: object) -> object:
    if isinstance(value, str) and value.startswith(("http://", "https://")):
        return {"url": value}
    if isinstance(value, str) and _FUNCTION.fullmatch(value):
        value = {"python": value}
    return refuse_code(value, "apps")


App = Annotated[Annotated[UrlApp, Tag("url")] | Annotated[CodeApp, Tag("code")], Discriminator(_kind_of_app)]

RequestedApp = Annotated[
    Annotated[Name, Tag("name")] | Annotated[UrlApp, Tag("urlApp")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "urlApp"),
    BeforeValidator(_as_requested),
]
