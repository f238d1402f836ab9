"""Settles which column of a case file is the id, the input and the target."""

import re
from contextlib import suppress
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import MISSING, parse_path, value_at
from sluicegate.files.options import ImportOptions
from sluicegate.files.records import columns as known
from sluicegate.files.records.columns import find_column, key_of, plain
from sluicegate.files.records.json_text import json_or_text
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import listed, shown

_ROLES: dict[str, known.Tiers] = {
    "id": (("id",), ("case_id",), ("sample_id",)),
    "input": known.INPUT_NAMES,
    "target": known.TARGET_NAMES,
}
# Beside one of these, `answer` is what some system replied.
_REFERENCE_NAMES = {"reference", "reference_answer", "ground_truth", "ground_truths", "ideal", "gold"}
_REFERENCE_NAMES |= {"right_answer", *known.KEY_NAMES} - set(known.TARGET_NAMES[0])
# In a log, these hold the reply itself or a rating of it.
_NOT_TARGETS_IN_LOGS = {"output", "label"}
_NOT_A_NAME = re.compile(r"[-+]?[\d.,]+|.*\?|(?:\S+\s+){4}.*", re.DOTALL)
_LETTERS = "ABCDEFGHIJ"


def header_names(options: ImportOptions) -> frozenset[str]:
    """The names by which a table's header is recognised."""
    given = _given(options).values()
    chosen = {plain(name) for column in given for name in (column, *_path(column)[:1])}
    return (
        known.flat(*_ROLES.values())
        | {*known.TAG_NAMES, "params", "metadata", "expected_calls", "follow_ups"}
        | chosen
    )


def choose_columns(records: Records, options: ImportOptions) -> dict[str, str]:
    """The column for each role that has one. A path among the options becomes a column of `records`."""
    if records.from_table and not options.columns and _header_is_a_question(records):
        raise InvalidInput(_missing_header(records.columns))
    chosen = {role: _named_column(records, role, name) for role, name in _given(options).items()}
    free = [column for column in records.columns if column not in chosen.values()]
    if "metadata.logged" in free or "logged" in chosen:
        free = [column for column in free if plain(column) not in _NOT_TARGETS_IN_LOGS]
    references = [column for column in free if plain(column) in _REFERENCE_NAMES]
    replies = [column for column in free if references and plain(column) == "answer"]
    free = [column for column in free if column not in replies]
    for role, tiers in _ROLES.items():
        if role not in chosen and (column := find_column(free, tiers, role, f"choose with `{role}_column`")):
            chosen[role] = column
    if replies and not options.target_column:
        records.report.warnings.append(
            f"The target is {shown(chosen['target'])}; {shown(replies[0])} is taken for an earlier system's "
            "reply. If it holds the right answers, set `target_column`."
        )
    return chosen


def no_input(records: Records, options: ImportOptions) -> InvalidInput:
    columns = records.columns
    advice = f"name it with `input_column`{nested_example(records, 'input')}"
    if records.from_table and not options.columns:
        is_data = any(map(_NOT_A_NAME.fullmatch, columns))
        advice = _missing_header(columns) if is_data else f"{advice}, or a missing header with `columns`"
    return InvalidInput(f"no input column among {listed(columns)}; {advice}")


def nested_example(records: Records, role: str) -> str:
    """To follow an option's name in a message, where an object in the first row has a field for `role`."""
    names = known.flat(_ROLES.get(role, ()))
    objects = ((column, value) for column, value in records.rows[0][1].items() if isinstance(value, dict))
    paths = (f"{column}.{key}" for column, value in objects for key in value if plain(key) in names)
    return next((f", such as {shown(path)}" for path in paths), "")


def _given(options: ImportOptions) -> dict[str, str]:
    given = {"id": options.id_column, "input": options.input_column, "target": options.target_column}
    given["logged"] = options.logged_column
    return {role: name for role, name in given.items() if name}


def _named_column(records: Records, role: str, name: str) -> str:
    columns = records.columns
    column = name if name in columns else find_column(columns, [[plain(name)]], role, "rename one")
    if column is None and not _lift(records, name):
        raise InvalidInput(
            f"no column {shown(name)} for the {role}; the columns are {listed(columns)}, "
            f"and a path may lead into one{nested_example(records, role)}"
        )
    return column or name


def root_of(name: str) -> str:
    """The plain name of the column that a path begins in."""
    return plain(next(iter(_path(name)), name))


def _path(name: str) -> list[str]:
    with suppress(InvalidInput):
        return parse_path(name)
    return []


def _lift(records: Records, name: str) -> bool:
    """Copy what the path `name` leads to into a column of that name. False if no row has it."""
    path, found = _path(name), False
    for _, record in records.rows if path else ():
        root = _key(record, path[0])
        if records.from_table and isinstance(cell := record.get(root), str) and cell.startswith(("{", "[")):
            record[root] = json_or_text(cell)
        holder: Any = record
        for part in path[:-1]:
            holder = value_at(holder, [_key(holder, part)])
        leaf = _key(holder, path[-1])
        if (value := value_at(holder, [leaf])) is MISSING:
            continue
        record[name], found = value, True
        if isinstance(holder, dict):
            # A nested question's options belong to it, as they would in a flat file.
            record |= {k: v for k, v in holder.items() if plain(k) in known.CHOICE_NAMES and k not in record}
    return found


def _key(holder: Any, part: str) -> str:
    return key_of(holder, part) if isinstance(holder, dict) else part


def _header_is_a_question(records: Records) -> bool:
    """A row of multiple choice passes for a header when one of its options is a word such as `input`."""
    first, *_, last = records.columns * 2
    keys = {last, *(str(record.get(last, "")) for _, record in records.rows)}
    return bool(_NOT_A_NAME.fullmatch(first)) and keys <= set(_LETTERS)


def _missing_header(columns: list[str]) -> str:
    options = _LETTERS[: len(columns) - 2] if columns[-1] in set(_LETTERS) else ""
    example = ",".join(["question", *options, "answer"][: len(columns)])
    return f"the header seems to be missing; name every column in order, as in `columns: [{example}]`"
