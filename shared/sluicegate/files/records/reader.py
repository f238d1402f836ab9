"""Reads a file of any format as records: one object for each row or item."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.files.records.columns import INPUT_NAMES, TARGET_NAMES, flat, plain
from sluicegate.files.records.delimited import delimited_rows, find_separator, separator_for
from sluicegate.files.records.documents import YAML_SUFFIXES
from sluicegate.files.records.json_text import checked, json_values, looks_like_json
from sluicegate.files.records.parquet import is_parquet, parquet_records
from sluicegate.files.records.source import shown
from sluicegate.files.records.tables import Record, table_records
from sluicegate.files.records.text import decode
from sluicegate.files.records.workbook import is_workbook, workbook_rows

_YAML_START = re.compile(r"""(?:\s|#.*)*+(?:(-\s|---\s|%YAML)|[\[\s]*+\{|["']?[\w .-]+["']?:\s)""")
_MARKUP_START = re.compile(r"\s*<(?:\?xml|!doctype|html|table)", re.IGNORECASE)
_LIST_KEYS = {
    "cases",
    "results",
    "data",
    "examples",
    "samples",
    "items",
    "rows",
    "records",
    "tests",
    "questions",
}


@dataclass
class Records:
    rows: list[Record]
    report: ImportReport
    document: JsonObject = field(default_factory=dict)
    """The object that holds the rows, if one does."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for _, record in self.rows for column in record))

    @property
    def from_table(self) -> bool:
        """Whether every value is a cell's text, with no type of its own."""
        return self.report.format in ("csv", "tsv", "xlsx")


def read_records(
    data: bytes, name: str, options: ImportOptions, *, names: Collection[str], limit: int
) -> Records:
    """`names` are the columns to expect, which tell the header, the separator and the sheet."""
    if is_workbook(data):
        report = ImportReport(format="xlsx")
        rows = workbook_rows(data, names, options.sheet, report)
        return _collect(table_records(rows, names, report, options.columns), report, limit)
    if options.format == "xlsx" or options.sheet:
        raise InvalidInput("the file isn't a workbook; leave out `format: xlsx` and `sheet`")
    if is_parquet(data):
        return _collect(parquet_records(data), ImportReport(format="parquet"), limit)
    text, warnings = decode(data, options.encoding)
    if not text or text.isspace():
        raise InvalidInput("the file is empty")
    if _MARKUP_START.match(text):
        raise InvalidInput("the file is HTML or XML; save it as xlsx or CSV")
    if options.columns:
        records = _read_headerless(text, options.format, options.columns, names, limit)
    else:
        named_yaml = name.lower().removesuffix(".gz").endswith(YAML_SUFFIXES)
        records = _read_text(text, options.format, named_yaml, names, limit)
    records.report.warnings[:0] = warnings
    return records


def _read_headerless(text: str, given: str, header: list[str], names: Collection[str], limit: int) -> Records:
    if given not in ("csv", "tsv") and (given != "auto" or looks_like_json(text)):
        raise InvalidInput("only a table can lack a header; leave out `columns`")
    separator = separator_for(text, len(header), "\t" if given == "tsv" else ",")
    report = ImportReport(format="tsv" if separator == "\t" else "csv")
    return _collect(table_records(delimited_rows(text, separator), names, report, header), report, limit)


def _read_text(text: str, given: str, named_yaml: bool, names: Collection[str], limit: int) -> Records:
    auto = given in ("auto", "audit")
    if given in ("json", "jsonl") or (auto and looks_like_json(text)):
        try:
            return _from_values(json_values(text), ImportReport(format="json"), limit)
        except InvalidInput:
            if not (auto and named_yaml):
                raise
    separator, header = find_separator(text, names, "\t" if given == "tsv" else ",")
    start = _YAML_START.match(text)
    if given == "yaml" or (auto and (start or (named_yaml and not header.known))):
        from sluicegate.files.records.yaml_text import yaml_values

        try:
            return _from_values(yaml_values(text), ImportReport(format="yaml"), limit)
        except InvalidInput:
            # A title above a table, such as `Exported: today`, looks like YAML too.
            if not (auto and header.known and start and not start[1]):
                raise
    report = ImportReport(format="tsv" if separator == "\t" else "csv")
    return _collect(table_records(delimited_rows(text, separator), names, report), report, limit)


def _collect(records: Iterable[Record], report: ImportReport, limit: int) -> Records:
    rows = list(islice(records, limit + 1))
    if len(rows) > limit:
        raise InvalidInput(f"the file has more than the limit of {limit:,} rows")
    for position, (place, record) in enumerate(rows):
        try:
            rows[position] = place, checked(record)
        except InvalidInput as error:
            raise InvalidInput(f"{place}: {error}") from None
    return Records(rows, report)


def _from_values(values: Iterator[tuple[int, Any]], report: ImportReport, limit: int) -> Records:
    first = list(islice(values, 2))
    if len(first) == 1 and (inner := _list_in(document := first[0][1])) is not None:
        records = _collect(_objects((f"item {n}", item) for n, item in enumerate(inner, 1)), report, limit)
        records.document = document if isinstance(document, dict) else {}
        return records
    if report.format == "json":
        report.format = "jsonl"
    return _collect(_objects((f"line {line}", value) for line, value in chain(first, values)), report, limit)


def _objects(items: Iterable[tuple[str, Any]]) -> Iterator[Record]:
    for place, item in items:
        if not isinstance(item, dict):
            raise InvalidInput(f"{place}: expected an object with named fields, not {shown(item)}")
        yield place, item


def _list_in(document: Any) -> list[Any] | None:
    """The rows of a document, or None if it is a row itself."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    if isinstance(document.get("eval"), dict) and "version" in document:
        return None  # Inspect AI's log, whose samples need its header
    if _is_one_case(document):
        return None
    lists = [
        value
        for key, value in document.items()
        if plain(key) in _LIST_KEYS and isinstance(value, list) and all(isinstance(v, dict) for v in value)
    ]
    if len(lists) == 1 and not any("returns" in item for item in lists[0]):  # a case's own tool `results`
        return lists[0]
    if len(document) < 2 or (document.keys() <= Case.model_fields.keys() and not _is_indexed(document)):
        return None
    # pandas and Hugging Face datasets write a table column by column.
    columns = list(document.values())
    if _is_indexed(document):
        return [{key: column[index] for key, column in document.items()} for index in columns[0]]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _is_one_case(document: dict[str, Any]) -> bool:
    """Whether its lists are a case's own, and neither the file's rows nor a table's columns."""
    fields = {plain(key): value for key, value in document.items()}
    inputs = {name: fields[name] for name in fields.keys() & flat(INPUT_NAMES)}
    if any(isinstance(value, str) for value in inputs.values()):
        return not fields.keys().isdisjoint(flat(TARGET_NAMES))
    # In a column of chats or of turns, each item would be a list.
    firsts = {name: value[0] for name, value in inputs.items() if isinstance(value, list) and value}
    return isinstance(firsts.get("turns"), str) or any(
        isinstance(first, dict) and not first.keys().isdisjoint(("role", "from")) for first in firsts.values()
    )


def _is_indexed(document: dict[str, Any]) -> bool:
    first, *others = document.values()
    return (
        isinstance(first, dict)
        and bool(first)
        and all(index.isdigit() for index in first)
        and all(isinstance(column, dict) and column.keys() == first.keys() for column in others)
    )
