"""Finds the command that was asked for. Only that one's module is imported, so that starting is quick."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, NamedTuple

import typer

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.output.exits import Exit
from sluicegate_cli.output.terminal import out
from sluicegate_cli.parsing.repeated_flags import settle_repeats

_HELP = ["--help", "-h"]
_EXIT_CODES = (
    "Exit codes: 0 completed or approved, 1 blocked, 2 bad input, 3 inconclusive, 4 the work failed."
)


class _Command(NamedTuple):
    panel: str
    target: str
    """`MODULE:NAME` under `commands`: a function, or a Typer of subcommands."""
    summary: str


COMMANDS = {
    "demo": _Command("Evaluate", "demo:demo", "Gate two scripted agents. Needs no key and no network."),
    "run": _Command("Evaluate", "run:run", "Play and score one agent."),
    "gate": _Command("Evaluate", "gate:gate", "Decide whether a candidate may replace a baseline."),
    "redo": _Command("Evaluate", "redo:redo", "Start a run or gate afresh, with changes."),
    "runs": _Command("Manage", "runs:app", "List, show, retry, rescore, export and delete runs."),
    "episodes": _Command("Manage", "episodes:app", "Read a run's episodes."),
    "gates": _Command("Manage", "gates:app", "List, explain, retry, apply and report gates."),
    "suites": _Command("Manage", "suites:app", "Import, list and export sets of cases."),
    "deployments": _Command("Manage", "deployments:app", "Name the agent in service, gate it and watch it."),
    "env": _Command("Manage", "env:app", "List, play and serve environments."),
    "schema": _Command("Manage", "schema:schema", "Print the JSON Schema of a spec, for editors."),
    "serve": _Command("Serve", "servers:serve", "The API, its web pages and a worker in one process."),
    "api": _Command("Serve", "servers:api", "The API alone, on PostgreSQL and Redis."),
    "worker": _Command("Serve", "servers:worker", "A worker alone, on PostgreSQL and Redis."),
    "migrate": _Command("Serve", "servers:migrate", "Create or upgrade the database's tables."),
}


def dispatch(arguments: Sequence[str]) -> int:
    if arguments and arguments[0] in COMMANDS:
        name, *rest = arguments
        app = load_command(name)
        return _invoke(app, f"sluicegate {name}", rest or (["--help"] if app.registered_groups else []))
    return _invoke(_overview(), "sluicegate", arguments or ["--help"])


def load_command(name: str) -> typer.Typer:
    module, _, attribute = COMMANDS[name].target.partition(":")
    target = getattr(import_module(f"sluicegate_cli.commands.{module}"), attribute)
    return _group(target, COMMANDS[name].summary) if isinstance(target, typer.Typer) else _single(target)


def _invoke(app: typer.Typer, name: str, arguments: Sequence[str]) -> int:
    # Not `app()`, which has exit codes of its own: 1 for a broken pipe or an end of input.
    command = typer.main.get_command(app)
    for each in (command, *getattr(command, "commands", {}).values()):
        for parameter in each.get_params(typer.Context(each, help_option_names=_HELP)):
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""  # The help would say <bool>, as if it took a value.
    settle_repeats(command, arguments)
    try:
        with command.make_context(name, list(arguments), help_option_names=_HELP) as context:
            return command.invoke(context) or Exit.OK
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", name)
        raise InvalidInput(f"{error.format_message().removesuffix('.')} (see `{path} --help`)") from None


def _single(function: Callable[..., object]) -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode="markdown")
    app.command()(function)
    return app


def _group(commands: typer.Typer, summary: str) -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode="markdown", help=summary)
    app.add_typer(commands)
    return app


def _overview() -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode="markdown", epilog=_EXIT_CODES)

    @app.callback()
    def sluicegate(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
        ] = False,
    ) -> None:
        """May this new model ship?

        Commands use the server at SLUICEGATE_URL. Without one they work by themselves, and keep their data in
        SLUICEGATE_DATA_DIR (.sluicegate).
        """

    for name, command in COMMANDS.items():
        app.command(name, help=command.summary, rich_help_panel=command.panel)(_misplaced)
    return app


def _misplaced() -> None:
    raise InvalidInput("the command's name must come first")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        out.line(f"sluicegate {version('sluicegate')}")
        raise typer.Exit
