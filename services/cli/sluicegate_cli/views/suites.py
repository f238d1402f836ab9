from collections.abc import Iterable

from sluicegate.core.case import Case
from sluicegate.core.text import wording
from sluicegate.files.options import ImportReport
from sluicegate.resources import Suite
from sluicegate_cli.terminal import Part, Screen, err, out
from sluicegate_cli.views import words

SUITE_HEADER = ("Suite", "Cases", "From", "Created")


def suite_row(suite: Suite) -> list[Part]:
    source = suite.report.format if suite.report else "-"
    return [reference(suite), f"{suite.case_count:,}", source, words.when(suite.created_at)]


def reference(suite: Suite) -> str:
    return f"{suite.name}@{suite.version}"


def show_suite(suite: Suite, first_cases: Iterable[Case]) -> None:
    out.line((f"Suite {reference(suite)}", "bold"), f" has {wording.count(suite.case_count, 'case')}.")
    out.line()
    rows = (
        [
            words.short(case.id, 24),
            words.short(case.params if case.input is None else case.input, 44),
            "-" if case.target is None else words.short(case.target, 24),
        ]
        for case in first_cases
    )
    out.table(("Case", "Input", "Target"), rows)


def show_import_report(
    screen: Screen, source: str, report: ImportReport, *, name_in_warnings: bool = False
) -> None:
    columns = ", ".join(f"{role} from {column!r}" for role, column in report.columns.items())
    kind = {"audit": "an audit log", "log": "a log"}.get(report.format, report.format)
    screen.prose(
        f"Read {wording.count(report.kept, 'case')} from {source} as {kind}",
        f": {columns}." if columns else ".",
    )
    for cause, number in report.skipped.items():
        screen.line(f"  skipped {number:,}: {cause}")
    for warning in report.warnings:
        err.warning(f"{source}: {warning}" if name_in_warnings else warning)
