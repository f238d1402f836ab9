"""Tables of the command's subcommands and flags."""

from functools import cache
from typing import Any

import typer
from typer.core import TyperArgument, TyperOption

from docs.generate.table import Table, code, described, picked
from sluicegate_cli.parsing.app import COMMANDS, load_command


def commands(*, only: str = "") -> Table:
    """`only` lists commands or groups of them, such as `gate,gates`."""
    groups = picked(only, list(COMMANDS)) or list(COMMANDS)
    rows = [
        (f"`{' '.join([name, *_arguments(command)])}`", described(name, command.help).partition("\n\n")[0])
        for name, command in _commands().items()
        if name.split()[0] in groups
    ]
    return Table(("Command", "What it does"), rows)


def flags(command: str, *, only: str = "") -> Table:
    """One command's flags. `only` lists headings of its `--help`, such as `Policy,Limits`."""
    [name] = picked(command, list(_commands()))
    options = _options(name)
    panels = [option.rich_help_panel or "Options" for option in options]
    headings = picked(only, panels) or list(dict.fromkeys(panels))
    rows = []
    for heading in headings:
        if len(headings) > 1:
            rows.append((f"**{heading}**", ""))
        rows += [_row(option) for panel, option in zip(panels, options, strict=True) if panel == heading]
    return Table(("Flag", "Meaning"), rows)


@cache
def _commands() -> dict[str, Any]:
    """By what is typed, such as `runs list`."""
    found: dict[str, Any] = {}
    for name in COMMANDS:
        command = typer.main.get_command(load_command(name))
        inner = getattr(command, "commands", {})
        found |= {f"{name} {each}": inner[each] for each in inner} or {name: command}
    return found


def _arguments(command: Any) -> list[str]:
    arguments = [each for each in command.params if isinstance(each, TyperArgument)]
    names = [each.metavar or each.opts[0].upper() for each in arguments]
    return [name if each.required else f"[{name}]" for name, each in zip(names, arguments, strict=True)]


def _options(command: str) -> list[TyperOption]:
    return [each for each in _commands()[command].params if isinstance(each, TyperOption) and not each.hidden]


def _row(option: TyperOption) -> tuple[str, str]:
    value = "" if option.is_flag else f" {option.metavar or 'VALUE'}"
    text = described(option.opts[0], option.help)
    if option.show_default and option.default and not option.is_flag:
        text += f" The default is `{option.default}`."
    return code(name + value for name in (*option.opts, *option.secondary_opts)), text
