from collections.abc import Iterable
from itertools import islice

from sluicegate.core.case import Case
from sluicegate.core.text import wording
from sluicegate.core.text.conversations import conversation_lines, is_conversation
from sluicegate.core.text.json_text import as_text
from sluicegate.files.options import ImportReport
from sluicegate.resources import Suite
from sluicegate.resources.suites import CaseChange, SuiteChanges, SuiteRun
from sluicegate.wording import suites as suite_wording
from sluicegate.wording.agents import told_apart
from sluicegate_cli.output.terminal import Part, Screen, err, out
from sluicegate_cli.views import words

SUITE_HEADER = ("Suite", "Cases", "From", "Created")
_RUNS = 10


def suite_row(suite: Suite) -> list[Part]:
    source = suite.report.format if suite.report else "-"
    return [reference(suite), f"{suite.case_count:,}", source, words.when(suite.created_at)]


def reference(suite: Suite) -> str:
    return f"{suite.name}@{suite.version}"


def _asked(case: Case) -> str:
    """Of a conversation, the last that was said."""
    if is_conversation(case.input):
        return conversation_lines(case.input)[-1]
    return as_text(case.params if case.input is None else case.input)


def show_suite(suite: Suite, first_cases: Iterable[Case]) -> None:
    out.line((f"Suite {reference(suite)}", "bold"), f" has {wording.count(suite.case_count, 'case')}.")
    out.line()
    rows = (
        [
            words.short(case.id, 24),
            words.short(_asked(case), 44),
            "-" if case.target is None else words.short(case.target, 24),
        ]
        for case in first_cases
    )
    out.table(("Case", "Input", "Target"), rows)


def show_changes(changes: SuiteChanges) -> None:
    out.line()
    out.prose(suite_wording.changes_in_words(changes))
    if changes.examples:
        out.table(("Case", "Change", "What"), map(_change_row, changes.examples))
    if more := suite_wording.left_unlisted(changes):
        out.line(more)


def _change_row(change: CaseChange) -> list[Part]:
    case = change.after or change.before
    assert case is not None
    what = words.short(_asked(case), 60)
    if change.before and change.after:
        before, after = change.before.model_dump(), change.after.model_dump()
        edits = {name: told_apart(as_text(old), as_text(after[name]), 30) for name, old in before.items()}
        what = "; ".join(
            f"{name}: {old} → {new}" for name, (old, new) in edits.items() if before[name] != after[name]
        )
    return [words.short(case.id, 24), change.kind, words.short(what, 100)]


def show_runs(runs: Iterable[SuiteRun]) -> None:
    latest = [*islice(runs, _RUNS + 1)]
    out.line()
    if not latest:
        out.line(suite_wording.NO_RUNS)
        return
    out.line(f"The latest {_RUNS} runs that used it:" if latest[_RUNS:] else "Runs that used it:")
    rows = (
        [run.id, words.short(run.model, 40), suite_wording.state_of(run), words.when(run.created_at)]
        for run in latest[:_RUNS]
    )
    out.table(("Run", "Model", "Status", "Created"), rows)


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
