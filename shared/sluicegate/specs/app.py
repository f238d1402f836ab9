"""An app: a program of the user's in an agent's place."""

import os
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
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
from sluicegate.specs.copies import absolute, copy_of
from sluicegate.specs.model_access import VariableName, has_key_in_query
from sluicegate.specs.variables import Headers, variables_in

_FUNCTION = re.compile(r"(.+\.py|[\w.]+):[^\W\d][\w.]*")
LEFT_ITS_COPY = 214
"""The exit code of an app that, in a gate against a revision, reached for the other side's files."""
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")


def active_python() -> str | None:
    """That of the environment which is activated in this process's shell. Conda's base always is."""
    conda = os.environ.get("CONDA_PREFIX") if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
    set_up_on_github = os.environ.get("pythonLocation")  # noqa: SIM112
    folder = os.environ.get("VIRTUAL_ENV") or conda or set_up_on_github
    return str(python) if folder and (python := Path(folder, "bin/python").absolute()).exists() else None


def _check_path(path: str) -> str:
    parse_path(path)
    return path


JsonPath = Annotated[str, StringConstraints(max_length=500), AfterValidator(_check_path)]


class _App(Spec):
    model_config = ConfigDict(hide_input_in_errors=True)

    answer: JsonPath | None = None
    """Where a JSON reply has the answer, such as `$.result.text`."""
    tool_calls: JsonPath | None = None
    """Where a JSON reply lists the tools that the app called, each with `name`, `arguments` and perhaps
    `result`."""
    usage: JsonPath | None = None
    """Where a JSON reply counts tokens, as `input_tokens` and `output_tokens` or by OpenAI's names. With the
    agent's `price`, this gives a cost."""
    version: str | None = Field(
        default=None, pattern=r"^[^\x00]*$", max_length=100, coerce_numbers_to_str=True
    )
    """Your own label for what is deployed, such as a commit."""
    timeout_seconds: float = Field(default=300, gt=0, le=86_400)
    """How long one turn may take. Time that its model calls spend queued or retried doesn't count."""


class UrlApp(_App):
    """An HTTP endpoint that gets a POST for each turn."""

    url: str
    """The address that gets a POST for each turn."""
    body: JsonObject = Field(default={"messages": "{messages}"})
    """The JSON to post. Its texts may hold `{input}`, `{messages}`, `{conversation_id}`, `{model}` and the
    case's columns, but not its target."""
    headers: Headers = Field(default_factory=dict)
    """The headers to send. In a value, `${NAME}` stands for a variable on the worker."""
    concurrency: int | None = Field(default=None, ge=1, le=10_000)
    """The most episodes at once, for each side on each worker."""

    @property
    def variables(self) -> list[str]:
        return variables_in(self.headers)

    @field_validator("url")
    @classmethod
    def _is_plain(cls, url: str) -> str:
        split_url(url, key_advice="; send a key in `headers`")
        return url

    @field_validator("body")
    @classmethod
    def _depends_on_the_case(cls, body: JsonObject) -> JsonObject:
        if not body_fields(body) - {"model", "conversation_id"}:
            raise ValueError("names no field of the case, so every case would be the same; add {input}")
        return dict(clean_json(body))


class Checkout(Spec):
    """The copy of a repository that one side of a gate against a revision runs in."""

    top: Argument
    """All the files under it count as the app's, as it may read any of them."""
    left_out: list[Argument] = Field(default_factory=list)
    """Except for these: the gate's spec and its cases."""
    definition: str = Field(pattern="^[0-9a-f]{16}$")
    """A digest of the app as it is written, which is the same wherever the copy lies."""
    variables: dict[str, Argument] = Field(default_factory=dict)
    """They lead its imports to this copy."""


class CodeApp(_App, Program):
    python: Argument | None = None
    """The function to call, as `bot.py:answer` or `package.module:answer`."""
    interpreter: Argument | None = None
    """The Python, 3.9 or later, that runs the function. By default it is the nearest `.venv` above the app's
    file, then the active environment, then sluicegate's own."""
    active_python: Argument | None = None
    """Filled in by a command, whose active environment a running `serve` doesn't know."""
    command: Command | None = None
    """In place of `python`: a program to start for each turn, with its arguments."""
    replaces: str | None = Field(default=None, min_length=1)
    """Swaps only the calls that ask for this model, and leaves the app's other calls alone."""
    concurrency: int = Field(default=8, ge=1, le=1000)
    """The most processes at once, for each side on each worker. Each plays one episode at a time."""
    env: dict[VariableName, Argument] = Field(default_factory=dict)
    """Further variables for the app. In a value, `${NAME}` stands for a variable on the worker."""
    checkout: Checkout | None = None
    """Filled in for a gate against a revision."""

    @property
    def root(self) -> Path:
        """The folder whose files are the app's."""
        return Path(self.checkout.top if self.checkout else self.directory or "").resolve()

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.python is None) == (self.command is None):
            raise ValueError("give one of `url`, `python` and `command`")
        if self.python is None and self.interpreter is not None:
            raise ValueError("`interpreter` is for `python`; a command names its own")
        if self.python is not None and not _FUNCTION.fullmatch(self.python):
            raise ValueError("`python` must name a function, as in bot.py:answer or package.module:answer")
        return self

    def script(self, folder: Path) -> Path | None:
        """The file that it is written in, if it names one. Its paths start at `folder`."""
        return absolute(folder, name) if (name := self._script_name(folder)) else None

    def located(self, folder: Path) -> Self:
        folder = folder.resolve()
        if self.directory is None and (script := self.script(folder)):
            return self.in_copy(copy_of(script, folder), folder)
        return super().located(folder)

    def in_copy(self, copy: Path, folder: Path) -> Self:
        """Running in `copy`, though its paths were written in `folder`."""
        changes: JsonObject = {"directory": str(copy.resolve())}
        if copy != folder and (script := self._script_name(folder)):
            name = str(absolute(folder, script).relative_to(copy))
            if self.python is not None:
                changes["python"] = name + self.python.removeprefix(script)
            if self.command is not None:
                moved = {word: _from_anywhere(folder, word) for word in self.command}
                moved[script] = f"./{name}" if script == self.command[0] else name
                changes["command"] = [moved[word] for word in self.command]
            if self.interpreter is not None:
                changes["interpreter"] = _from_anywhere(folder, self.interpreter)
        return self.model_copy(update=changes)

    def _script_name(self, folder: Path) -> str | None:
        words = self.command or [(self.python or "").rpartition(":")[0]]
        names = [word for word in words if word.endswith(_SCRIPTS)]
        if "/" in words[0] and not words[0].startswith("/") and len(words) == 1:
            names.append(words[0])  # A program of its own.
        return next((name for name in names if os.path.isfile(folder / name)), None)  # noqa: PTH113


def _from_anywhere(folder: Path, word: str) -> str:
    is_path = ("/" in word or "." in word.strip(".")) and os.path.exists(folder / word)  # noqa: PTH110
    return str(absolute(folder, word)) if is_path else word


class AppIdentity(Spec):
    """What an app was when it was named."""

    definition: str = Field(pattern="^[0-9a-f]{16}$")
    """A digest of its definition, apart from its folder, timeout and concurrency."""
    version: str | None = Field(default=None, pattern=r"^[^\x00]*$", max_length=100)
    """The `version` that its definition gives."""
    file_sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """Of the file that its `python` or `command` names."""
    files: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """A digest of the files in its folder, and of the modules that it imports from the same repository."""
    files_as_of: AwareDatetime | None = None
    """In place of `files`, for a deployment that was set without them: no file may be newer than this."""
    ignored_files: str | None = Field(default=None, pattern="^[0-9a-f]{16}$")
    """A digest of its `.env` and the ignored data that it names. If they change, plays aren't reused."""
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


def _holding_no_key(app: UrlApp) -> UrlApp:
    if has_key_in_query(split_url(app.url).query):
        raise ValueError(
            "can't have a key in its URL's query, as it is stored; send the key in `headers`, "
            "or name the app under `apps:` in the operator's config"
        )
    return app


App = Annotated[Annotated[UrlApp, Tag("url")] | Annotated[CodeApp, Tag("code")], Discriminator(_kind_of_app)]

RequestedApp = Annotated[
    Annotated[Name, Tag("name")] | Annotated[UrlApp, AfterValidator(_holding_no_key), Tag("urlApp")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "urlApp"),
    BeforeValidator(_as_requested),
]
