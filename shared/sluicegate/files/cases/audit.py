"""Makes cases of the pipelines in a decision pipeline's audit log.

The log is read twice: first to note which lines matter to each pipeline, then to fetch those lines for the
sampled pipelines. So memory follows the number of pipelines, however long their inputs and outputs are.
"""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject, clean_text
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.files.records.json_text import checked
from sluicegate.files.records.lines import AROUND_ENTRIES, RECOGNISED_WITHIN_LINES, parse_entry
from sluicegate.files.records.source import at
from sluicegate.files.sampling import sample_ids

DEFAULT_MIN_CASES = 20
DEFAULT_MAX_CASES = 200
_MAX_ID_CHARS = 200

Entries = Callable[[], Iterable[str | JsonObject]]
"""Goes through the log from its start, giving each entry as a line or already parsed."""


@dataclass(slots=True)
class _Pipeline:
    """Entry numbers, counted from 1; 0 where there is no such entry."""

    input_at: int = 0
    input_from_snapshot: bool = False
    completion_at: int = 0
    outputs_at: dict[str, int] = field(default_factory=dict)
    flaw: str | None = "pipelines that never completed"
    passed: bool = False


def is_audit_log(entries: Iterable[str | JsonObject]) -> bool:
    return any(
        "pipeline_id" in entry and ("stage_id" in entry or "is_complete" in entry)
        for entry in map(parse_entry, islice(entries, RECOGNISED_WITHIN_LINES))
        if entry
    )


def read_audit_log(entries: Entries, options: ImportOptions) -> tuple[list[Case], ImportReport]:
    if options.input_column or options.target_column or options.id_column:
        raise InvalidInput("an audit log has no columns to choose; to read it as rows, set `format: jsonl`")
    report = ImportReport(format="audit")
    usable = {}
    for name, pipeline in _index(entries, options, report).items():
        if pipeline.flaw:
            report.skip(pipeline.flaw)
        elif not (pipeline.passed or options.all_verdicts):
            report.skip("pipelines without a passing verdict")
        elif not pipeline.input_at:
            report.skip("pipelines without an input")
        else:
            usable[name] = pipeline
    least = options.min_cases or min(DEFAULT_MIN_CASES, options.max_cases or DEFAULT_MIN_CASES)
    most = options.max_cases or max(DEFAULT_MAX_CASES, least)
    kept = sample_ids(list(usable), least=least, most=most, seed=options.seed, report=report)
    sampled = {name: pipeline for name, pipeline in usable.items() if name in kept}
    if all(pipeline.passed for pipeline in sampled.values()):
        advice = "" if options.all_verdicts else " Leave out `all_verdicts: false` to keep rejections too."
        report.warnings.append(
            f"Every case has a passing verdict, so a model that always approves would ace this suite.{advice}"
        )
    return _fetch(entries, sampled), report


def _index(entries: Entries, options: ImportOptions, report: ImportReport) -> dict[str, _Pipeline]:
    passing = {verdict.casefold() for verdict in options.passing_verdicts}
    pipelines: dict[str, _Pipeline] = {}
    for number, line in enumerate(entries(), 1):
        entry = parse_entry(line)
        if entry is None:
            report.skip("unreadable lines", bool(str(line).strip(AROUND_ENTRIES)))
        elif not (name := _pipeline_id(entry)):
            report.skip("entries without an id")
        else:
            pipeline = pipelines.get(name) or pipelines.setdefault(name, _Pipeline())
            if "is_complete" in entry:
                pipeline.completion_at = number
                pipeline.flaw = _flaw(entry)
                pipeline.passed = _verdict(entry).casefold() in passing
            else:
                _note_stage(pipeline, entry, number)
    return pipelines


def _note_stage(pipeline: _Pipeline, entry: JsonObject, number: int) -> None:
    value, from_snapshot = _input(entry)
    is_blank = value is None or value in ({}, []) or (isinstance(value, str) and not value.strip())
    if from_snapshot and not pipeline.input_from_snapshot:
        pipeline.input_at, pipeline.input_from_snapshot = 0, True  # what came before was a template
    if not (is_blank or pipeline.input_at) and from_snapshot == pipeline.input_from_snapshot:
        pipeline.input_at = number
    if entry.get("stage_id") is not None and entry.get("output") is not None:
        pipeline.outputs_at[sys.intern(str(entry["stage_id"]))] = number


def _fetch(entries: Entries, pipelines: dict[str, _Pipeline]) -> list[Case]:
    wanted = {n for p in pipelines.values() for n in (p.input_at, p.completion_at, *p.outputs_at.values())}
    found = {n: line for n, line in enumerate(islice(entries(), max(wanted)), 1) if n in wanted}

    def entry(number: int, name: str) -> JsonObject:
        parsed = parse_entry(found.get(number, ""))
        if parsed is None or _pipeline_id(parsed) != name:
            raise InvalidInput("the log was replaced while it was being read; import a copy")
        return parsed

    cases = []
    for name, pipeline in pipelines.items():
        with at(f"line {pipeline.input_at}, pipeline {name!r}"):
            completion = entry(pipeline.completion_at, name)
            outputs = {stage: entry(n, name).get("output") for stage, n in pipeline.outputs_at.items()}
            metadata = {
                "template_id": completion.get("template_id"),
                "expected_stage_outputs": outputs,
                "episode_reward": completion.get("episode_reward"),
            }
            value, _ = _input(entry(pipeline.input_at, name))
            fields = {"id": name, "input": value, "target": _verdict(completion), "metadata": metadata}
            cases.append(Case(**checked(fields)))
    return cases


def _input(entry: JsonObject) -> tuple[Any, bool]:
    """A stage's input, and whether it is the snapshot's. Beside a snapshot, `input` is only a template."""
    snapshot = entry.get("state_snapshot")
    if isinstance(snapshot, dict) and "input_text" in snapshot:
        return snapshot["input_text"], True
    return entry.get("input"), False


def _flaw(completion: JsonObject) -> str | None:
    if completion.get("error"):
        return "pipelines that ended in an error"
    if completion["is_complete"] not in (True, "true", "True", "TRUE"):
        return "pipelines that never completed"
    return None if _verdict(completion) else "pipelines without a verdict"


def _verdict(completion: JsonObject) -> str:
    verdict = completion.get("verdict")
    return verdict.strip() if isinstance(verdict, str) else ""


def _pipeline_id(entry: JsonObject) -> str:
    value = entry.get("pipeline_id")
    name = clean_text(str(value)).strip() if type(value) in (str, int) else ""
    return name if len(name) <= _MAX_ID_CHARS else ""
