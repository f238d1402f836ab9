"""The models that users write: in a request, in a case or in the operator's config."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import get_args

from pydantic import BaseModel

from docs.generate.api import body_types
from sluicegate.config import Config
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.envs.chat.options import ChatParams

Model = type[BaseModel]

FILLED_IN = {
    "Agent.app_identity",
    "CodeApp.active_python",
    "CodeApp.checkout",
    "PythonScorerSpec.scores",
    "SuiteSpec.report",
}
"""sluicegate fills these in itself, so no table shows them or what they hold."""


@dataclass(frozen=True)
class Field:
    model: Model
    name: str

    @property
    def owner(self) -> type:
        """The class that declares it. One row serves all the models that inherit it."""
        return next(each for each in self.model.__mro__ if self.name in inspect.get_annotations(each))

    @property
    def key(self) -> str:
        return f"{self.owner.__name__}.{self.name}"

    @property
    def spelling(self) -> str:
        return self.model.model_fields[self.name].alias or self.name

    @property
    def models(self) -> list[Model]:
        """Those that it can hold."""
        return list(_models_in(self.model.model_fields[self.name].annotation))


def fields_of(model: Model) -> list[Field]:
    return [field for name in model.model_fields if (field := Field(model, name)).key not in FILLED_IN]


@cache
def written_models() -> dict[str, Model]:
    """By name."""
    # A request holds an environment's options and a case's params as plain objects, which are checked later.
    waiting: list[Model] = [Config, ChatParams, *(each.environment.Options for each in BUILT_IN.values())]
    waiting += [model for body in body_types() for model in _models_in(body)]
    found: dict[str, Model] = {}
    while waiting:
        model = waiting.pop()
        if model.__name__ not in found:
            waiting += [inner for field in fields_of(model) for inner in field.models]
        if found.setdefault(model.__name__, model) is not model:
            raise TypeError(f"two models are named {model.__name__}")
    return found


def _models_in(annotation: object) -> Iterator[Model]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
