from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.cases import read_cases
from sluicegate.resources import Suite
from sluicegate_cli.output.saving import save
from sluicegate_cli.output.terminal import err
from sluicegate_cli.own_files import note_own_files
from sluicegate_cli.parsing.options import Json, Limit, Output, flag_name, given, with_groups
from sluicegate_cli.requests.case_files import import_options
from sluicegate_cli.requests.flags import FileFlags
from sluicegate_cli.session import Session, connect
from sluicegate_cli.views import words
from sluicegate_cli.views.suites import (
    SUITE_HEADER,
    reference,
    show_changes,
    show_import_report,
    show_runs,
    show_suite,
    suite_row,
)

app = Typer()

SuiteName = Annotated[
    str, Argument(metavar="SUITE", help="`NAME` for the latest version, or `NAME@VERSION`.")
]


@app.command("import")
@with_groups
def import_suite(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A spreadsheet, JSON, YAML, Parquet or a log.")
    ] = None,
    *,
    name: Annotated[str, Option(help="The suite's name. One that exists gets a new version.")],
    run: Annotated[
        str | None, Option(metavar="ID", help="In place of a file: the cases that a run got right.")
    ] = None,
    min_score: Annotated[
        float | None, Option(metavar="SCORE", help="With --run: the `task` score that counts as right (1).")
    ] = None,
    as_json: Json = False,
    reading: FileFlags,
) -> None:
    """Make a suite from a file, or from a run's successful episodes."""
    if (file is None) == (run is None):
        raise InvalidInput("give either a FILE or --run ID")
    if unused := given(min_score=min_score) if file else reading.given():
        raise InvalidInput(
            f"doesn't apply to a {'file' if file else 'run'}", field=flag_name(next(iter(unused)))
        )
    spec: JsonObject = given(name=name, run=run, min_score=min_score)
    if file:
        note_own_files(file)
        read = read_cases(file, import_options(reading))
        show_import_report(err, str(file), read.report)
        spec |= {"cases": read.cases, "report": read.report}
    with connect() as session:
        _show(session, session.client.create_suite(spec), 3, as_json)


@app.command("list")
def list_suites(
    name: Annotated[str | None, Option(help="Only this suite's versions.")] = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """List every version of every suite, newest first."""
    with connect() as session:
        suites = session.client.list_suites(name=name)
        words.show_list(suites, "suites", SUITE_HEADER, suite_row, limit=limit, as_json=as_json)


@app.command()
def show(name: SuiteName, as_json: Json = False) -> None:
    """Show how a suite was read, its first cases, what this version changed and the runs that used it."""
    with connect() as session:
        suite = session.client.get_suite(name)
        if suite.report and not as_json:
            show_import_report(err, "a file", suite.report)
        _show(session, suite, 10, as_json)
        if not as_json:
            show_changes(session.client.get_suite_changes(reference(suite)))
            show_runs(session.client.list_suite_runs(reference(suite)))


@app.command()
def export(name: SuiteName, output: Output = None) -> None:
    """Write the cases as JSON Lines, which import again unchanged."""
    with connect() as session:
        save(session.client.export_suite(name), output)


def _show(session: Session, suite: Suite, cases: int, as_json: bool) -> None:
    first_cases = islice(session.client.list_suite_cases(reference(suite)), cases)
    words.show_one(suite, lambda suite: show_suite(suite, first_cases), as_json=as_json)
