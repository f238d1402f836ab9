"""Options that several commands share, and a way to take many at once."""

import dataclasses
import functools
import inspect
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.parsing.repeated_flags import given_twice

DEFAULT_HOST, DEFAULT_PORT, DEFAULT_CONCURRENCY = "127.0.0.1", 8000, 64

Json = Annotated[bool, Option("--json", help="Print JSON alone on stdout.")]
Limit = Annotated[int, Option(min=1, metavar="N", help="Show at most this many.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")]
Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, metavar="PORT", help="The port to listen on.")]
LabelFilter = Annotated[
    list[str] | None, Option("--label", metavar="NAME=VALUE", help="Only with this label. Repeatable.")
]


def flag(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def with_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Make each field of a dataclass parameter an option of the command."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters.extend(inspect.signature(groups[name]).parameters.values())
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def call(**given: Any) -> Any:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        return command(**given)

    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


def given(**values: Any) -> dict[str, Any]:
    """Those that the user set."""
    return {name: value for name, value in values.items() if value is not None}


def flag_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def text_pairs(items: Iterable[str] | None, option: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in items or ()]
    if not all(name and equals for name, equals, _ in pairs):
        raise InvalidInput("must look like NAME=VALUE", field=option)
    values: dict[str, str] = {}
    for name, _, value in pairs:
        if values.setdefault(name, value) != value:
            raise given_twice(option, f"{name}={values[name]}", f"{name}={value}")
    return values


def json_pairs(items: Iterable[str] | None, option: str) -> dict[str, Any]:
    return {name: json_or_text(value) for name, value in text_pairs(items, option).items()}


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
