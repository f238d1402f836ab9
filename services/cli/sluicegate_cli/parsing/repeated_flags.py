"""Flags that are given more than once. The parser alone would keep the last value and drop the others."""

import copy
import json
from collections.abc import Sequence
from typing import Any

import typer
from typer.core import TyperOption

from sluicegate.core.errors import InvalidInput

_LONGEST_SHOWN = 200


def settle_repeats(command: Any, arguments: Sequence[str]) -> None:
    """A flag that takes one value may not be given two. One that takes a list gets each value once."""
    subcommands = getattr(command, "commands", {})
    if start := next((n for n, word in enumerate(arguments, 1) if word in subcommands), 0):
        settle_repeats(subcommands[arguments[start - 1]], arguments[start:])
        return
    flags = [parameter for parameter in command.params if isinstance(parameter, TyperOption)]
    given = _every_value(command, flags, arguments)
    for flag in flags:
        values = list(dict.fromkeys(given.get(flag.name, ())))
        if flag.multiple:
            flag.callback = lambda _context, _flag, items: items and list(dict.fromkeys(items))
        elif len(values) > 1 and flag.is_flag:
            raise InvalidInput(f"give {flag.opts[0]} or {flag.secondary_opts[0]}, not both")
        elif len(values) > 1:
            raise given_twice(flag.opts[0], *values[:2])


def given_twice(flag: str, first: str, second: str) -> InvalidInput:
    shown = [text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…" for text in (first, second)]
    both = " and as ".join(json.dumps(text, ensure_ascii=False) for text in shown)
    return InvalidInput(f"was given twice, as {both}; keep one", field=flag)


def _every_value(command: Any, flags: list[TyperOption], arguments: Sequence[str]) -> Any:
    """By the command's own parser, as if each flag took a list. Other mistakes are for the real parse."""
    collector = copy.copy(command)
    collector.params = [copy.copy(flag) for flag in flags]
    for flag in collector.params:
        flag.multiple = True
    context = typer.Context(collector, resilient_parsing=True)
    return collector.make_parser(context).parse_args(list(arguments))[0]
