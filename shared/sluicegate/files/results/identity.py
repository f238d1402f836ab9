"""Settles which rows of a results file are one case's repeats, and which are different cases."""

import hashlib
import json
from collections import Counter
from collections.abc import Hashable, Sequence

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.records.choices import Chooser
from sluicegate.files.records.columns import Tiers, as_id, find_column, plain
from sluicegate.files.records.source import at, listed, shown
from sluicegate.files.records.tables import Record
from sluicegate.files.results.scores import is_score

ID_NAMES: Tiers = (
    ("case_id",),
    ("case", "sample_id", "doc_id", "question_id", "example_id", "test_id"),
    ("id",),
    ("instance_id", "problem_id", "item_id", "query_id", "prompt_id", "qid"),
    ("task_id",),
)
REPEAT_NAMES = ("repeat", "epoch", "trial")
_GROUP_NAMES = (
    *("benchmark", "dataset", "dataset_name", "suite", "task", "task_name", "task_id", "subtask", "subset"),
    *("subject", "domain", "category", "topic", "split", "language", "lang"),
)
_QUESTION_NAMES = ("question", "input")


def find_id_column(rows: list[Record], columns: list[str]) -> str:
    column = find_column(columns, ID_NAMES, "case id", "name the right one case_id")
    if column is None:
        raise InvalidInput(f"no case_id column among {listed(columns)}")
    tasks = _named(columns, ["task_id"])
    repeats = _named(columns, REPEAT_NAMES)
    # Beside a task and its trial, an `id` that never comes again only numbers the rows.
    if plain(column) == "id" and tasks and repeats:
        is_row_number = _are_distinct(_keys(rows, [column]))
        if is_row_number and _are_distinct(_keys(rows, tasks + repeats)):
            return tasks[0]
    return column


def settle_ids(rows: list[Record], columns: list[str], id_column: str, *, is_harness: bool) -> list[str]:
    """Rewrite ids that start again in each subject or task. Gives the columns that told them apart."""
    ids = []
    for place, record in rows:
        with at(place):
            ids.append(as_id(record.get(id_column)))
            if not ids[-1]:
                raise InvalidInput(f"the case id ({shown(id_column)}) is blank")
    used = []
    for column in _named(columns, _GROUP_NAMES) if not _are_distinct(ids) else ():
        values = [record.get(column) for _, record in rows]
        is_task_score = plain(column) == "task" and any(map(is_score, values))
        groups = ["" if value is None else str(value) for value in values]
        if not is_task_score and _tells_apart(ids, groups):
            ids = [f"{group}/{case_id}" for group, case_id in zip(groups, ids, strict=True)]
            used.append(column)
    # A repeat may word its question anew, but two rows of the same repeat can't be one case.
    tries = list(zip(ids, _keys(rows, _named(columns, REPEAT_NAMES)), strict=True))
    contents = _named(columns, ("doc_hash", "doc") if is_harness else _QUESTION_NAMES)[:1]
    if contents and not _are_distinct(tries):
        digests = [_digest(record.get(contents[0])) for _, record in rows]
        if _tells_apart(tries, digests):
            ids = [f"{case_id} {digest}" for case_id, digest in zip(ids, digests, strict=True)]
            used += contents
    for (_, record), case_id in zip(rows, ids, strict=True):
        record[id_column] = case_id
    return used


def of_one_filter(rows: list[Record], columns: list[str], id_column: str, chooser: Chooser) -> list[Record]:
    """lm-evaluation-harness writes each document once for each filter, and older versions don't name it."""
    if any(record.get(column) for column in _named(columns, ["filter"]) for _, record in rows):
        return rows
    seen: Counter[Hashable] = Counter()
    numbers = []
    for key in _keys(rows, [id_column, *_named(columns, REPEAT_NAMES)]):
        seen[key] += 1
        numbers.append(str(seen[key]))
    holder = "the harness writes a row for each filter, and these name none; in the task's order they are"
    chosen = chooser.one("filter", list(dict.fromkeys(numbers)), holder)
    return [row for row, number in zip(rows, numbers, strict=True) if chosen in (None, number)]


def _named(columns: list[str], names: Sequence[str]) -> list[str]:
    """In the order of `names`, so that ids don't depend on the order of a file's columns."""
    return [column for name in names for column in columns if plain(column) == name]


def _keys(rows: list[Record], columns: list[str]) -> list[tuple[str, ...]]:
    return [tuple(str(record.get(column)) for column in columns) for _, record in rows]


def _are_distinct(keys: Sequence[Hashable]) -> bool:
    return len(set(keys)) == len(keys)


def _tells_apart(keys: Sequence[Hashable], values: list[str]) -> bool:
    """Whether one key has several values. A blank, as in a row that failed early, is no other value."""
    pairs = {(key, value) for key, value in zip(keys, values, strict=True) if value}
    return len(pairs) > len({key for key, _ in pairs})


def _digest(content: JsonObject | str | None) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12] if content else ""
