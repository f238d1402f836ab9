"""An app: a program of the user's in an agent's place."""

from typing import Annotated, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from sluicegate.core.values import JsonObject, Spec
from sluicegate.specs.code import Argument, Command, Program


class _App(Spec):
    model_config = ConfigDict(hide_input_in_errors=True)

    version: str | None = Field(default=None, max_length=100, coerce_numbers_to_str=True)
    """Your own label for what is deployed, such as a commit."""
    timeout_seconds: float = Field(default=300, gt=0, le=86_400)
    """For one turn."""


class UrlApp(_App):
    url: str
    body: JsonObject | None = None


class CodeApp(_App, Program):
    python: Argument | None = None
    command: Command | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.python is None) == (self.command is None):
            raise ValueError("give one of `url`, `python` and `command`")
        return self


def _kind_of_app(value: object) -> str:
    return "url" if isinstance(value, UrlApp) or (isinstance(value, dict) and "url" in value) else "code"


App = Annotated[Annotated[UrlApp, Tag("url")] | Annotated[CodeApp, Tag("code")], Discriminator(_kind_of_app)]
