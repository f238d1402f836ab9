"""Reads results that are plain rows: wide, long or nested, and lm-evaluation-harness's samples."""

import re
from collections import Counter
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import value_at
from sluicegate.core.values import JsonObject
from sluicegate.files.records import columns as known
from sluicegate.files.records.choices import Chooser
from sluicegate.files.records.columns import as_id, as_tags, find_column, plain, split_prefix
from sluicegate.files.records.json_text import json_or_text
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import at, listed, shown
from sluicegate.files.records.tables import Record
from sluicegate.files.results.episodes import ImportedResults
from sluicegate.files.results.exported import EXPORT_COLUMNS, restore
from sluicegate.files.results.scores import as_scores, is_blank, is_score, settle_separators
from sluicegate.files.results.task_score import TASK_NAMES

_ID_NAMES = (("case_id",), ("case", "sample_id", "doc_id", "question_id", "example_id", "test_id"), ("id",))
_METRIC_NAMES = ("metric", "metric_name", "scorer", "score_name")
_REPEAT_NAMES = ("repeat", "epoch", "trial")
_NOT_SCORES = {
    *EXPORT_COLUMNS,
    *_REPEAT_NAMES,
    *known.TAG_NAMES,
    "model",
    "agent",
    "seed",
    "index",
    "error",
    "filter",
}
_TEXT_COLUMN = re.compile(
    r"(?:^|_)(?:id|input|question|prompt|target|answer|expected|truth|label|output|prediction|response|hash)$|^column_\d+$"
)
HEADER_NAMES = known.flat(_ID_NAMES) | TASK_NAMES | {*_METRIC_NAMES, "task", "scores", "value"}

_HARNESS_NAMES = {"doc_id", "filtered_resps"}  # lm-evaluation-harness's samples
_TEXT_NAMES = (("input", "question", "prompt"), ("output", "response", "prediction", "completion", "reply"))
_SUMMARY_IDS = {"total", "totals", "grand_total", "sum", "mean", "average", "overall"}


def read_rows(records: Records, chooser: Chooser) -> ImportedResults:
    rows, columns = records.rows, records.columns
    id_column = find_column(columns, _ID_NAMES, "case id", "name the right one case_id")
    if id_column is None:
        raise InvalidInput(f"no case_id column among {listed(columns)}")
    by_name = {plain(column): column for column in columns}
    rows = chooser.rows(rows, columns, id_column)
    if records.from_table and "episode_id" not in by_name:
        _refuse_summary(rows[-1], id_column)
        settle_separators([record for _, record in rows], _candidates(columns, id_column))
    long = _long_columns(rows, by_name)
    scores = _long_scores(rows, *long) if long else _wide_scores(rows, columns, id_column)
    if not any(scores):
        raise InvalidInput(f"no scores among {listed(columns)}; a score is a number, or true or false")
    if _is_export(columns):
        rows = [(place, row | {id_column: restore(as_id(row.get(id_column)))}) for place, row in rows]
        # As in a gate on the run itself, an errored episode counts against every signal.
        erred = (row.get(by_name["status"]) == "errored" for _, row in rows)
        scores = [{} if errored else found for errored, found in zip(erred, scores, strict=True)]
    results = []
    for (place, record), row_scores in zip(rows, scores, strict=True):
        with at(place):
            results.append(_result(record, id_column, row_scores))
    if long:
        results = _gather(results, rows, long[0], by_name)
    read = ImportedResults()
    for result in results:
        texts = result.pop("texts")
        read.add(result, *texts)
    return read


def is_harness(records: Records) -> bool:
    return set(map(plain, records.columns)) >= _HARNESS_NAMES


def _is_export(columns: list[str]) -> bool:
    return [plain(column) for column in columns[: len(EXPORT_COLUMNS)]] == EXPORT_COLUMNS


def _result(record: JsonObject, id_column: str, scores: dict[str, float]) -> JsonObject:
    case_id = as_id(record.get(id_column))
    if not case_id:
        raise InvalidInput(f"the case id ({shown(id_column)}) is blank")
    tags = [tag for key, value in record.items() if plain(key) in known.TAG_NAMES for tag in as_tags(value)]
    doc_hash = next((str(value) for key, value in record.items() if value and plain(key) == "doc_hash"), None)
    return {"case_id": case_id, "scores": scores, "tags": tags, "doc_hash": doc_hash, "texts": _texts(record)}


def _texts(record: JsonObject) -> tuple[Any, Any]:
    """The row's input and output."""
    fields = {plain(key): value for key, value in record.items()}
    if fields.keys() >= _HARNESS_NAMES:
        arguments, replies = fields.get("arguments"), fields.get("resps")
        asked = value_at(arguments, ["gen_args_0", "arg_0"] if isinstance(arguments, dict) else ["0", "0"])
        said = value_at(replies, ["0", "0"])  # for multiple choice this is a likelihood, not a reply
        return asked if isinstance(asked, str) else fields.get("doc"), said if isinstance(said, str) else None
    asked, said = (next((fields[n] for n in names if n in fields), None) for names in _TEXT_NAMES)
    return asked, said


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
    scores = []
    for place, record in rows:
        with at(place):
            if not (name := record.get(name_column)):
                raise InvalidInput(f"the score's name ({shown(name_column)}) is blank")
            scores.append(as_scores({str(name): record.get(value_column)}))
    return scores


def _gather(
    results: list[JsonObject], rows: list[Record], name_column: str, by_name: dict[str, str]
) -> list[JsonObject]:
    """Join a long table's rows into episodes. A score that comes again starts the case's next repeat."""
    repeat_columns = [by_name[name] for name in _REPEAT_NAMES if name in by_name]
    seen: Counter[tuple[str, ...]] = Counter()
    episodes: dict[tuple[object, ...], JsonObject] = {}
    for result, (_, record) in zip(results, rows, strict=True):
        key = (result["case_id"], *(str(record.get(column)) for column in repeat_columns))
        score = (*key, str(record[name_column]))
        seen[score] += 1
        episode = episodes.setdefault((*key, seen[score]), result)
        episode["scores"] |= result["scores"]
        episode["tags"] = list(dict.fromkeys(episode["tags"] + result["tags"]))
    return list(episodes.values())


def _wide_scores(rows: list[Record], columns: list[str], id_column: str) -> list[dict[str, float]]:
    nested = [column for column in columns if split_prefix(column)[0] == "scores"]
    if _is_export(columns):
        chosen = nested or [column for column in columns[len(EXPORT_COLUMNS) :] if plain(column) != "tags"]
    else:
        chosen = nested or _score_columns(rows, _candidates(columns, id_column))
    names = {column: split_prefix(column)[1] if nested else column for column in chosen}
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


def _candidates(columns: list[str], id_column: str) -> list[str]:
    others = (column for column in columns if column != id_column and plain(column) not in _NOT_SCORES)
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
