"""Turns pydantic's validation errors into one that names the field, the cause and the choices."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from sluicegate.core.errors import InvalidInput, unknown_name

# Pydantic's own messages for these speak of Python's types and of our classes.
_PLAINER = {"missing": "is required"} | dict.fromkeys(
    ("model_type", "model_attributes_type", "dict_type"), "must be an object"
)


def invalid_input(
    error: ValidationError, *, under: str | None = None, model: type[BaseModel] | None = None
) -> InvalidInput:
    """The first problem in `error`, as a field below `under`. With `model`, it lists the valid fields."""
    return first_problem(error.errors(include_input=False, include_url=False), under=under, model=model)


def first_problem(
    problems: Sequence[Mapping[str, Any]], *, under: str | None, model: type[BaseModel] | None
) -> InvalidInput:
    # A misspelt field is also a missing one, and the misspelling says more.
    problem = min(problems, key=lambda p: p["type"] != "extra_forbidden")
    path = list(problem["loc"])
    message = _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    if model is not None and path:
        parents, holders = _follow(model, path[:-1])
        if problem["type"] == "extra_forbidden":
            choices = {name for holder in holders if _is_model(holder) for name in holder.model_fields}
            path, message = [*parents, path[-1]], unknown_name("field", path[-1], choices)
        else:
            path = _follow(model, path)[0]
    misspelt_in = {p["loc"][:-1] for p in problems if p["type"] == "extra_forbidden"}
    count = sum(p["type"] != "missing" or p["loc"][:-1] not in misspelt_in for p in problems)
    if count > 1:
        message += f" (the first of {count:,} problems)"
    return InvalidInput(message, field=".".join(map(str, [under, *path] if under else path)) or None)


def _follow(model: type[BaseModel], location: Sequence[str | int]) -> tuple[list[str | int], list[Any]]:
    """The path without the labels of union members, which users never wrote, and the types at its end."""
    path: list[str | int] = []
    kinds: list[Any] = [model]
    for part in location:
        inner = [found for kind in kinds for found in _inside(kind, part)]
        if inner:
            path.append(part)
            kinds = [member for kind in inner for member in _members(kind)]
        else:
            labelled = [kind for kind in kinds if str(part).lower() in getattr(kind, "__name__", "").lower()]
            kinds = labelled or kinds
    return path, kinds


def _inside(kind: Any, part: str | int) -> Iterator[Any]:
    if _is_model(kind):
        if part in kind.model_fields:
            yield kind.model_fields[part].annotation
    elif get_origin(kind) is dict or (get_origin(kind) in (list, tuple) and isinstance(part, int)):
        yield get_args(kind)[-1]


def _members(kind: Any) -> Iterator[Any]:
    if get_origin(kind) is Annotated:
        yield from _members(get_args(kind)[0])
    elif get_origin(kind) in (None, list, tuple, dict):
        yield kind
    else:
        for member in get_args(kind):
            yield from _members(member)


def _is_model(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)
