"""Reads results that are plain rows: wide, long or nested, and lm-evaluation-harness's samples."""

import re
from collections import Counter
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.records import columns as known
from sluicegate.files.records.choices import Chooser
from sluicegate.files.records.columns import as_id, as_tags, plain, split_prefix
from sluicegate.files.records.json_text import json_or_text
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import at, listed, shown
from sluicegate.files.records.tables import Record
from sluicegate.files.results.episodes import ImportedResults
from sluicegate.files.results.errors import error_columns, errors_in
from sluicegate.files.results.exported import EXPORT_COLUMNS, restore
from sluicegate.files.results.identity import (
    ID_NAMES,
    REPEAT_NAMES,
    find_id_column,
    of_one_filter,
    settle_ids,
)
from sluicegate.files.results.row_texts import HARNESS_NAMES, error_text, texts_in
from sluicegate.files.results.scores import as_scores, is_blank, is_score, settle_separators
from sluicegate.files.results.task_score import TASK_NAMES
from sluicegate.files.results.units import settle_unit

_METRIC_NAMES = ("metric", "metric_name", "scorer", "score_name")
_NOT_SCORES = {
    *EXPORT_COLUMNS,
    *REPEAT_NAMES,
    *known.TAG_NAMES,
    "model",
    "agent",
    "seed",
    "index",
    "error",
    "filter",
}
_TEXT_COLUMN = re.compile(
    r"(?:^|_)(?:id|input|question|prompt|target|answer|expected|truth|label|output|prediction|response|hash|qid)$|^column_\d+$"
)
HEADER_NAMES = known.flat(ID_NAMES) | TASK_NAMES | {*_METRIC_NAMES, "task", "scores", "value"}

_NUMBER_AND_MORE = re.compile(r"[^\w\s]?\s?\d+(?:[.,]\d+)?\s?(?:[^\W\d]{1,12}|[^\w\s]|/\s?\d+)?")
_SUMMARY_IDS = {"total", "totals", "grand_total", "sum", "mean", "average", "overall"}


def read_rows(records: Records, chooser: Chooser) -> ImportedResults:
    read = ImportedResults()
    columns = records.columns
    id_column = find_id_column(records.rows, columns)
    by_name = {plain(column): column for column in columns}
    rows = chooser.rows(records.rows, columns, id_column)
    if _is_export(columns):
        rows = [(place, row | {id_column: restore(as_id(row.get(id_column)))}) for place, row in rows]
    elif records.from_table:
        _refuse_summary(rows[-1], id_column)
    if groups := settle_ids(rows, columns, id_column, is_harness=is_harness(records)):
        read.warnings.append(
            f"Rows that share an id but differ in {listed(groups)} are different cases, "
            f"such as {shown(rows[0][1][id_column])}."
        )
    if is_harness(records):
        rows = of_one_filter(rows, columns, id_column, chooser)
    # In a run's export, the status alone tells of an error: any other name may be a score's.
    errors = errors_in(rows, [by_name["status"]] if _is_export(columns) else columns)
    if errors and not _is_export(columns):
        read.warnings.append(_about_errors(rows, errors))
    sound = [row for position, row in enumerate(rows) if position not in errors]
    candidates = _candidates(columns, {id_column, *error_columns(rows, columns)})
    if records.from_table and "episode_id" not in by_name:
        settle_separators([record for _, record in sound], candidates)
    long = _long_columns(rows, by_name)
    found = _long_scores(sound, *long) if long else _wide_scores(sound, columns, candidates, read.warnings)
    if not any(found):
        raise InvalidInput(f"no scores among {listed(columns)}; a score is a number, or true or false")
    scores = iter(found)
    results = []
    for position, (place, record) in enumerate(rows):
        with at(place):
            results.append(_result(record, id_column, {} if position in errors else next(scores)))
        results[-1]["error"] = error_text(record, errors[position]) if position in errors else None
    if long:
        results = _gather(results, rows, long[0], by_name)
    for result in results:
        (asked, said, target), error = result.pop("texts"), result.pop("error")
        read.add(result, asked, said, target, error)
    return read


def _about_errors(rows: list[Record], errors: dict[int, str]) -> str:
    first = min(errors)
    (place, record), column = rows[first], errors[first]
    example = f"{place}, whose {shown(column)} is {shown(record[column])}"
    advice = "If that column only says why an answer was wrong, rename it."
    if len(errors) == len(rows):
        raise InvalidInput(f"every row has an error, and so no score, starting at {example}. {advice}")
    return f"Rows with an error, which have no score: {len(errors):,}, starting at {example}. {advice}"


def is_harness(records: Records) -> bool:
    return set(map(plain, records.columns)) >= HARNESS_NAMES


def _is_export(columns: list[str]) -> bool:
    return [plain(column) for column in columns[: len(EXPORT_COLUMNS)]] == EXPORT_COLUMNS


def _result(record: JsonObject, id_column: str, scores: dict[str, float]) -> JsonObject:
    tags = [tag for key, value in record.items() if plain(key) in known.TAG_NAMES for tag in as_tags(value)]
    doc_hash = next((str(value) for key, value in record.items() if value and plain(key) == "doc_hash"), None)
    return {
        "case_id": record[id_column],
        "scores": scores,
        "tags": tags,
        "doc_hash": doc_hash,
        "texts": texts_in(record),
    }


def _refuse_summary(last: Record, id_column: str) -> None:
    place, record = last
    if plain(record.get(id_column, "")) in _SUMMARY_IDS:
        raise InvalidInput(
            f"{place}: {shown(record[id_column])} looks like a summary; delete it, or move a real case up"
        )


def _long_columns(rows: list[Record], by_name: dict[str, str]) -> tuple[str, str] | None:
    """The columns for a score's name and its value, if there is a row for each score."""
    pairs = [(name, value) for name in _METRIC_NAMES for value in ("value", "score")]
    for name, value in [*pairs, ("score", "value"), ("name", "value")]:
        if name in by_name and value in by_name and not is_score(rows[0][1].get(by_name[name])):
            return by_name[name], by_name[value]
    return None


def _long_scores(rows: list[Record], name_column: str, value_column: str) -> list[dict[str, float]]:
    by_score: dict[str, list[Record]] = {}
    for place, record in rows:
        if not (name := record.get(name_column)):
            raise InvalidInput(f"{place}: the score's name ({shown(name_column)}) is blank")
        by_score.setdefault(str(name), []).append((place, record))
    names = {name: settle_unit(name, own, value_column) for name, own in by_score.items()}
    scores = []
    for place, record in rows:
        with at(place):
            scores.append(as_scores({names[str(record[name_column])]: record.get(value_column)}))
    return scores


def _gather(
    results: list[JsonObject], rows: list[Record], name_column: str, by_name: dict[str, str]
) -> list[JsonObject]:
    """Join a long table's rows into episodes. A score that comes again starts the case's next repeat."""
    repeat_columns = [by_name[name] for name in REPEAT_NAMES if name in by_name]
    seen: Counter[tuple[str, ...]] = Counter()
    episodes: dict[tuple[object, ...], JsonObject] = {}
    for result, (_, record) in zip(results, rows, strict=True):
        key = (result["case_id"], *(str(record.get(column)) for column in repeat_columns))
        score = (*key, str(record.get(name_column)))
        seen[score] += 1
        episode = episodes.setdefault((*key, seen[score]), result)
        episode["scores"] |= result["scores"]
        episode["tags"] = list(dict.fromkeys(episode["tags"] + result["tags"]))
    return list(episodes.values())


def _wide_scores(
    rows: list[Record], columns: list[str], candidates: list[str], warnings: list[str]
) -> list[dict[str, float]]:
    names = {column: split_prefix(column)[1] for column in columns if split_prefix(column)[0] == "scores"}
    if names:
        names = {column: name and settle_unit(name, rows, column) for column, name in names.items()}
    elif _is_export(columns):
        names = {column: column for column in columns[len(EXPORT_COLUMNS) :] if plain(column) != "tags"}
    else:
        with_units = {column: settle_unit(column, rows, column) for column in candidates}
        names = {column: with_units[column] for column in _score_columns(rows, candidates)}
        warnings += _about_unread(rows, [column for column in candidates if column not in names])
    if all(column.isupper() for column in columns):
        names = {column: name.lower() for column, name in names.items()}
    scores = []
    for place, record in rows:
        with at(place):
            values: JsonObject = {}
            for column, value in record.items():
                if column in names:
                    values |= {names[column]: value} if names[column] else _score_object(value)
            scores.append(as_scores(values))
    return scores


def _score_object(value: Any) -> JsonObject:
    parsed = json_or_text(value) if isinstance(value, str) else value
    if parsed not in (None, "") and not isinstance(parsed, dict):
        raise InvalidInput(f"scores must be an object of names and numbers, not {shown(value)}")
    return parsed or {}


def _candidates(columns: list[str], taken: set[str]) -> list[str]:
    others = (column for column in columns if column not in taken and plain(column) not in _NOT_SCORES)
    return [column for column in others if not _TEXT_COLUMN.search(plain(column))]


def _score_columns(rows: list[Record], columns: list[str]) -> list[str]:
    """Those in which at least half of the values are scores. The other values are then errors."""
    balance: dict[str, int] = {}
    candidates = set(columns)
    for _, record in rows:
        for column, value in record.items():
            if column in candidates and not is_blank(value):
                balance[column] = balance.get(column, 0) + (1 if is_score(value) else -1)
    return [column for column in columns if balance.get(column, -1) >= 0 or plain(column) in TASK_NAMES]


def _about_unread(rows: list[Record], columns: list[str]) -> list[str]:
    """Warnings of the columns that look like figures, such as `4/5` or `12 kg`, but give no score."""
    warnings = []
    for column in columns:
        cells = [(place, row[column]) for place, row in rows if not is_blank(row.get(column))]
        figures = sum(
            not isinstance(c, dict | list) and bool(_NUMBER_AND_MORE.fullmatch(str(c))) for _, c in cells
        )
        if figures > len(cells) / 4:
            place, cell = next((place, cell) for place, cell in cells if not is_score(cell))
            warnings.append(
                f"The column {shown(column)} gives no score, since cells such as {shown(cell)} ({place}) "
                "aren't numbers."
            )
    return warnings
