"""Reads cases from a spreadsheet, JSON, YAML, Parquet or a log."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.text.list_text import spelled_list
from sluicegate.core.values import JsonObject
from sluicegate.files.cases import langfuse, promptfoo
from sluicegate.files.cases.audit import is_audit_log, read_audit_log
from sluicegate.files.cases.chat_columns import chat_value, find_chat_columns, has_params
from sluicegate.files.cases.chat_inputs import read_chat_inputs
from sluicegate.files.cases.images import gather_embedded, images_may_ask, names_images, with_images_read
from sluicegate.files.cases.logged import Log, as_rows, check_logged, recognise_log, table_log
from sluicegate.files.cases.roles import choose_columns, header_names, no_input
from sluicegate.files.cases.split_inputs import join_instruction, split_turns, warn_of_unsent
from sluicegate.files.cases.targets import as_target, take_last_replies, warn_of_targets
from sluicegate.files.cases.wrong_answers import make_choices
from sluicegate.files.limits import MAX_CASES
from sluicegate.files.logs.sample import Entries, sample_log
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.files.records import columns as known
from sluicegate.files.records.choices import Chooser, split_choices
from sluicegate.files.records.columns import as_id, as_tags, plain, split_prefix
from sluicegate.files.records.json_text import checked, json_or_text
from sluicegate.files.records.lines import entry_texts, log_lines
from sluicegate.files.records.parquet import is_parquet
from sluicegate.files.records.reader import Records, read_records
from sluicegate.files.records.source import at, listed, opened, read_whole, shown
from sluicegate.files.records.workbook import is_workbook
from sluicegate.files.sampling import sample_ids

_INDEX_COLUMN = re.compile(r"column 1|Unnamed: 0(?:\.\d+)?|__index_level_0__")


@dataclass(frozen=True)
class ImportedCases:
    cases: list[Case]
    """Every id is filled and unique."""
    report: ImportReport


def read_cases(
    source: Path | BinaryIO, options: ImportOptions | None = None, *, filename: str | None = None
) -> ImportedCases:
    """The cases in a file or a seekable stream. The content tells the format; `filename` is for errors.

    A path may end in `#model=NAME`, for a log that has several.
    """
    options = options or ImportOptions()
    choices = {"model": options.model} if options.model else {}
    if isinstance(source, Path):
        file, named = split_choices(str(source))
        source, choices = Path(file), choices | named
    name = filename or (str(source) if isinstance(source, Path) else "the upload")
    with opened(source, name) as stream:
        chooser = Chooser(source if isinstance(source, Path) else None, choices)
        folder = source.parent if isinstance(source, Path) else None
        read = _read_streamed(stream, options, chooser) or _read_held(stream, name, options, chooser, folder)
        chooser.refuse_unused()
        if read.report.format == "audit" and (options.logged or options.logged_column):
            raise InvalidInput("an audit log's verdicts are its targets; it has no logged replies")
        read.report.options = options.to_repeat() | choices
        return read


def _read_streamed(stream: BinaryIO, options: ImportOptions, chooser: Chooser) -> ImportedCases | None:
    """None unless the file is a log with one entry after another."""
    stream.seek(0)
    head = stream.read(8)
    if options.columns or options.sheet or is_workbook(head) or is_parquet(head):
        return None
    report = ImportReport(format="log")
    lines = partial(log_lines, stream, options.encoding)
    if (options.format == "audit" and not head.startswith(b"[")) or (
        options.format in ("auto", "audit") and is_audit_log(lines())
    ):
        return ImportedCases(*read_audit_log(lines, options))
    if options.format not in ("auto", "jsonl"):
        return None
    log = recognise_log((text for _, text in entry_texts(lines())), options)
    return log and _from_log(log, lambda: entry_texts(lines(report.warnings)), options, chooser, report)


def _read_held(
    stream: BinaryIO, name: str, options: ImportOptions, chooser: Chooser, folder: Path | None
) -> ImportedCases:
    records = read_records(read_whole(stream), name, options, names=header_names(options), limit=MAX_CASES)
    entries = [record for _, record in records.rows]
    if options.format in ("auto", "audit") and not records.from_table and is_audit_log(entries):
        return ImportedCases(*read_audit_log(lambda: entries, options))  # a log saved as one array
    if options.format == "audit":
        raise InvalidInput("the file isn't an audit log: no entry has a pipeline_id and a stage_id")
    if not entries:
        raise InvalidInput("the file has no cases: it needs a header and rows, or a list of objects")
    promptfoo.read_tests(records, options)
    join_instruction(records, options)
    if log := recognise_log(entries, options) or table_log(records, options):
        return _from_log(log, lambda: records.rows, options, chooser, records.report)
    gather_embedded(records)
    read = _from_records(records, options)
    return ImportedCases(with_images_read(read.cases, folder), read.report)


def _from_log(
    log: Log, entries: Entries, options: ImportOptions, chooser: Chooser, report: ImportReport
) -> ImportedCases:
    sampled = sample_log(entries, log.read, options, chooser, report)
    as_cases = options.model_copy(update={"input_column": "input", "logged_column": None})
    read = _from_records(as_rows(sampled, log, options, report), as_cases)
    del report.columns["input"]
    if not options.id_column:
        del report.columns["id"]
    report.columns |= log.columns
    if log.replies_are_targets and report.columns.get("target", "").startswith("input["):
        report.columns["target"] = f"{log.columns['input']}[-1]"
    return read


def _from_records(records: Records, options: ImportOptions) -> ImportedCases:
    report = records.report
    langfuse.read_items(records)
    if not records.rows:
        raise InvalidInput("the file has no cases: every item is archived")
    if not options.target_column:
        promptfoo.join_columns(records)
    report.columns = choose_columns(records, options)
    columns = records.columns
    # What `suites export` wrote comes back as it was, even a case with no input.
    native = not records.from_table and set(columns) <= Case.model_fields.keys()
    read_chat_inputs(records)
    if not native:
        split_turns(records)
        make_choices(records, options.seed)
        warn_of_unsent(records)
        _drop_row_numbers(records)
    chat = find_chat_columns(records)
    images_ask = images_may_ask(records)
    if not (native or images_ask or has_params(records) or "goal" in chat or "input" in report.columns):
        raise no_input(records, options)
    _read_values(records, native=native)
    places: dict[str, str] = {}
    cases = []
    for position, (place, record) in enumerate(records.rows, 1):
        with at(place):
            case = _case(record, position, report.columns, chat, from_table=records.from_table)
            has_own_start = native or case.params.keys() - (chat - {"goal"})
            if images_ask and names_images(case) and case.input in (None, ""):
                case.input = ""  # The images are all that it asks.
            elif not has_own_start and "input" in report.columns and case.input in (None, "", []):
                raise InvalidInput(f"the input ({shown(report.columns['input'])}) is blank")
        if case.id in places:
            raise InvalidInput(f"{places[case.id]} and {place} have the same id {shown(case.id)}")
        places[case.id] = place
        cases.append(case)
    check_logged(cases, records, options)
    warn_of_targets(cases, places, records)
    least, most = options.min_cases or 1, options.max_cases
    kept = sample_ids(list(places), least=least, most=most, seed=options.seed, report=report)
    return ImportedCases([case for case in cases if case.id in kept], report)


def _drop_row_numbers(records: Records) -> None:
    """The index that pandas or R saves with a table would make copies of a case look different."""
    for column in filter(_INDEX_COLUMN.fullmatch, records.columns):
        is_index = all(str(record.get(column)).isdecimal() for _, record in records.rows)
        if is_index and column not in records.report.columns.values():
            for _, record in records.rows:
                del record[column]


def _read_values(records: Records, *, native: bool) -> None:
    """Turn what the input's and the target's columns hold into the values that they stand for."""
    chosen = records.report.columns
    target = plain(chosen["target"]) if "target" in chosen else None
    if native or promptfoo.read_comparisons(records):
        target = None
    for place, record in records.rows:
        with at(place):
            for key, value in record.items():
                if plain(key) == target:
                    record[key] = as_target(value, is_cell=records.from_table)
                elif records.from_table and isinstance(value, str) and _names_options(key):
                    record[key] = checked(spelled_list(value)) or value
    if "input" in chosen and "target" not in chosen:
        take_last_replies(records)


def _names_options(column: str) -> bool:
    return plain(column).removeprefix("metadata_") in known.CHOICE_NAMES


def _case(
    record: JsonObject, position: int, chosen: dict[str, str], chat: frozenset[str], *, from_table: bool
) -> Case:
    fields: JsonObject = {"params": {}, "tags": [], "metadata": {}}
    used = set()
    for role, column in chosen.items():
        # Objects in one file may spell a key differently.
        keys = [key for key in record if plain(key) == plain(column)]
        if len(keys) > 1:
            raise InvalidInput(f"{listed(keys)} could each be the {role}; rename one")
        if keys:
            used.add(keys[0])
            fields[role] = None if from_table and record[keys[0]] == "" else record[keys[0]]
    for key, value in record.items():
        if key in used:
            continue
        if plain(key) not in chat:
            _add_other(fields, key, value, from_table=from_table)
        elif value not in (None, ""):
            _merge(fields, "params", {plain(key): chat_value(key, value)})
    fields["id"] = as_id(fields.get("id")) or str(position)
    try:
        return Case(**fields)
    except ValidationError as error:
        raise invalid_input(error) from None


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
