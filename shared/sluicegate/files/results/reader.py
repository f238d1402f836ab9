"""Reads a file of scores, in plain rows or as another tool wrote it."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.limits import MAX_ROWS
from sluicegate.files.options import ImportOptions
from sluicegate.files.records.choices import Chooser
from sluicegate.files.records.reader import read_records
from sluicegate.files.records.source import opened, read_whole
from sluicegate.files.results.episodes import ImportedResults
from sluicegate.files.results.inspect_ai import is_inspect_log, read_inspect
from sluicegate.files.results.inspect_archive import unpack_eval
from sluicegate.files.results.promptfoo import promptfoo_rows, read_promptfoo
from sluicegate.files.results.rows import HEADER_NAMES, is_harness, read_rows
from sluicegate.files.results.task_score import name_task


def import_results(path: Path, choices: Mapping[str, str] | None = None) -> ImportedResults:
    """The results in a file, with their inputs and outputs, and what its user should check."""
    with opened(path, str(path)) as stream:
        chooser = Chooser(path, choices or {})
        read = _read(read_whole(stream), path.name, chooser)
        chooser.refuse_unused()
        read.fit_texts()
        return read


def read_results(path: Path, choices: Mapping[str, str] | None = None) -> list[JsonObject]:
    """Only the results of `import_results`. Its warnings become Python's."""
    read = import_results(path, choices)
    for warning in read.warnings:
        warnings.warn(f"{path}: {warning}", stacklevel=2)
    return read.results


def _read(data: bytes, name: str, chooser: Chooser) -> ImportedResults:
    if log := unpack_eval(data):
        return _from_inspect(log, chooser)
    records = read_records(data, name, ImportOptions(), names=HEADER_NAMES, limit=MAX_ROWS)
    entries = [record for _, record in records.rows]
    if not entries:
        raise InvalidInput("the file has no results")
    if len(entries) == 1 and is_inspect_log(entries[0]):
        read = _from_inspect(entries[0], chooser)
    elif rows := promptfoo_rows(entries):
        with _as_written_by("promptfoo"):
            read = read_promptfoo(rows, chooser)
        name_task(read.results, chooser, is_harness=False)
    elif entries[0].keys() >= {"results", "configs", "n-shot"}:
        raise InvalidInput(
            "the file has only lm-evaluation-harness's totals; run it with --log_samples, "
            "and name a samples_*.jsonl"
        )
    else:
        read = read_rows(records, chooser)
        name_task(read.results, chooser, is_harness=is_harness(records))
    read.warnings[:0] = records.report.warnings
    return read


def _from_inspect(log: JsonObject, chooser: Chooser) -> ImportedResults:
    with _as_written_by("Inspect AI"):
        read = read_inspect(log, chooser)
    name_task(read.results, chooser, is_harness=True)
    return read


@contextmanager
def _as_written_by(tool: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, RecursionError) as error:
        problem = (
            f"it lacks {error}" if isinstance(error, KeyError) else "a field holds another kind of value"
        )
        raise InvalidInput(f"the file isn't as {tool} writes it: {problem}") from None
