"""Reads cases from a spreadsheet, JSON, YAML or an audit log."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import JsonObject
from sluicegate.files import columns as known
from sluicegate.files.audit import is_audit_log, log_lines, read_audit_log
from sluicegate.files.columns import as_id, as_tags, find_column, plain, split_prefix
from sluicegate.files.json_text import json_or_text
from sluicegate.files.limits import MAX_CASES
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.files.records import Records, read_records
from sluicegate.files.sampling import sample_ids
from sluicegate.files.source import at, listed, opened, read_whole, shown
from sluicegate.files.workbook import is_workbook

_ROLES: dict[str, known.Tiers] = {
    "id": (("id",), ("case_id",), ("sample_id",)),
    "input": known.INPUT_NAMES,
    "target": known.TARGET_NAMES,
}
_HEADER_NAMES = known.flat(*_ROLES.values()) | {*known.TAG_NAMES, "params", "metadata"}
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|[\d.]*\d,(?:\d\d?|\d{4,}))")


@dataclass(frozen=True)
class ImportedCases:
    cases: list[Case]
    """Every id is filled and unique."""
    report: ImportReport


def read_cases(
    source: Path | BinaryIO, options: ImportOptions | None = None, *, filename: str | None = None
) -> ImportedCases:
    """The cases in a file or a seekable stream. The content tells the format; `filename` is for errors."""
    options = options or ImportOptions()
    name = filename or (str(source) if isinstance(source, Path) else "the upload")
    with opened(source, name) as stream:
        if _is_streamed_log(stream, options):
            return ImportedCases(*read_audit_log(lambda: log_lines(stream, options.encoding), options))
        chosen = (options.id_column, options.input_column, options.target_column)
        names = _HEADER_NAMES | {plain(column) for column in chosen if column}
        records = read_records(read_whole(stream), name, options, names=names, limit=MAX_CASES)
        entries = [record for _, record in records.rows]
        if options.format in ("auto", "audit") and not records.from_table and is_audit_log(entries):
            return ImportedCases(*read_audit_log(lambda: entries, options))  # a log saved as one array
        if options.format == "audit":
            raise InvalidInput("the file isn't an audit log: no entry has a pipeline_id and a stage_id")
        return _from_records(records, options)


def _is_streamed_log(stream: BinaryIO, options: ImportOptions) -> bool:
    stream.seek(0)
    head = stream.read(8)
    if options.format not in ("auto", "audit") or is_workbook(head):
        return False
    if options.format == "audit" and not head.startswith(b"["):
        return True
    return is_audit_log(log_lines(stream, options.encoding))


def _from_records(records: Records, options: ImportOptions) -> ImportedCases:
    if not records.rows:
        raise InvalidInput("the file has no cases: it needs a header and rows, or a list of objects")
    report, columns = records.report, records.columns
    report.columns = _choose_columns(columns, options)
    # What `suites export` wrote comes back as it was, even a case with no input.
    native = not records.from_table and set(columns) <= Case.model_fields.keys()
    has_params = any(split_prefix(column)[0] == "params" for column in columns)
    if not (native or has_params or "input" in report.columns):
        raise InvalidInput(f"no input column among {listed(columns)}; name it with --input-column")
    places: dict[str, str] = {}
    cases = []
    for position, (place, record) in enumerate(records.rows, 1):
        with at(place):
            case = _case(record, position, report.columns, from_table=records.from_table)
            if not (native or case.params) and "input" in report.columns and case.input in (None, ""):
                raise InvalidInput(f"the input ({shown(report.columns['input'])}) is blank")
        if case.id in places:
            raise InvalidInput(f"{places[case.id]} and {place} have the same id {shown(case.id)}")
        places[case.id] = place
        cases.append(case)
    _warn_of_targets(cases, places, records)
    least, most = options.min_cases or 1, options.max_cases
    kept = sample_ids(list(places), least=least, most=most, seed=options.seed, report=report)
    return ImportedCases([case for case in cases if case.id in kept], report)


def _choose_columns(columns: list[str], options: ImportOptions) -> dict[str, str]:
    given = {"id": options.id_column, "input": options.input_column, "target": options.target_column}
    chosen = {}
    for role, name in given.items():
        if name:
            column = name if name in columns else find_column(columns, [[plain(name)]], role, "rename one")
            if column is None:
                raise InvalidInput(
                    f"no column {shown(name)} for the {role}; the columns are {listed(columns)}"
                )
            chosen[role] = column
    free = [column for column in columns if column not in chosen.values()]
    for role, tiers in _ROLES.items():
        if role not in chosen and (column := find_column(free, tiers, role, f"choose with --{role}-column")):
            chosen[role] = column
    return chosen


def _case(record: JsonObject, position: int, chosen: dict[str, str], *, from_table: bool) -> Case:
    fields: JsonObject = {"params": {}, "tags": [], "metadata": {}}
    used = set()
    for role, column in chosen.items():
        # Objects in one file may spell a key differently.
        keys = [key for key in record if plain(key) == plain(column)]
        if len(keys) > 1:
            raise InvalidInput(f"{listed(keys)} could each be the {role}; rename one")
        if keys:
            used.add(keys[0])
            fields[role] = _cell(record[keys[0]], column) if from_table else record[keys[0]]
    for key, value in record.items():
        if key not in used:
            _add_other(fields, key, value, from_table=from_table)
    fields["id"] = as_id(fields.get("id")) or str(position)
    try:
        return Case(**fields)
    except ValidationError as error:
        raise invalid_input(error) from None


def _cell(text: str, column: str) -> Any:
    return json_or_text(text) if plain(column) == "messages" and text.startswith("[") else text or None


def _add_other(fields: JsonObject, key: str, value: Any, *, from_table: bool) -> None:
    """Put a column that is not the id, input or target under the case's tags, params or metadata."""
    group, name = split_prefix(key)
    if plain(key) in known.TAG_NAMES:
        fields["tags"] += as_tags(value)
    elif group not in ("params", "metadata"):
        _merge(fields, "metadata", {key: value})
    elif name:
        if group == "metadata" or not from_table:
            _merge(fields, group, {name: value})
        elif value:
            _merge(
                fields, group, {name: json_or_text(value.lower() if value in ("TRUE", "FALSE") else value)}
            )
    elif value not in (None, ""):
        parsed = json_or_text(value) if isinstance(value, str) else value
        if group == "params" and not isinstance(parsed, dict):
            raise InvalidInput(
                f"params must be a JSON object, not {shown(value)}; or use params.NAME columns"
            )
        _merge(fields, group, parsed if isinstance(parsed, dict) else {key: value})


def _merge(fields: JsonObject, group: str, values: JsonObject) -> None:
    for name, value in values.items():
        if fields[group].setdefault(name, value) != value:
            raise InvalidInput(f"{group} has two values for {shown(name)}; rename one")


def _warn_of_targets(cases: list[Case], places: dict[str, str], records: Records) -> None:
    report = records.report
    if "target" not in report.columns:
        if "input" in report.columns:
            report.warnings.append(
                f"No target column among {listed(records.columns)}. If there is one, set --target-column."
            )
        return
    blank = [case for case in cases if case.target in (None, "") and case.input is not None]
    if blank:
        report.warnings.append(f"Cases with no target: {len(blank):,}, starting at {places[blank[0].id]}.")
    comma = next((c for c in cases if isinstance(c.target, str) and _DECIMAL_COMMA.fullmatch(c.target)), None)
    if comma:
        report.warnings.append(
            f"The target {shown(comma.target)} ({places[comma.id]}) is kept as typed. "
            "If it is a number, write it with a decimal point."
        )
