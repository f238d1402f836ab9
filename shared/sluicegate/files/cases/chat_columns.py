"""Reads the columns that belong to the `chat` environment into a case's `params`.

Four of their names are everyday words, so those count only where the file shows that they are meant.
"""

import json
import re
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.list_text import spelled_list
from sluicegate.files.messages.tools import is_wrapped, read_tools
from sluicegate.files.records.columns import plain, split_prefix
from sluicegate.files.records.json_text import checked
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import shown

_WORDS = {"order": ("any", "listed"), "extra_calls": ("fail", "allow")}
_LISTS = ("tools", "results", "expected_calls")
CHAT_NAMES = frozenset({*_WORDS, *_LISTS, "follow_ups", "goal"})
_OBJECTS = re.compile(r"\s*+\[?\s*+\{")
_NAMED = re.compile(r"""[{,]\s*+["'“]?name["'”]?\s*+:""")
_RETURNING = re.compile(r"""[{,]\s*+["'“]?(?:returns|error)["'”]?\s*+:""")


def find_chat_columns(records: Records) -> frozenset[str]:
    """The plain names of the file's columns that are the environment's."""
    taken = {plain(column) for column in records.report.columns.values()}
    values: dict[str, list[Any]] = {}
    for _, record in records.rows:
        for key, value in record.items():
            if (name := plain(key)) in CHAT_NAMES and name not in taken and value not in (None, ""):
                values.setdefault(name, []).append(value)

    def objects_with(name: str, *keys: re.Pattern[str]) -> bool:
        texts = (value if isinstance(value, str) else json.dumps(value) for value in values.get(name, ()))
        return any(_OBJECTS.match(text) and all(key.search(text) for key in keys) for text in texts)

    found = values.keys() & {"follow_ups", "expected_calls", "extra_calls"}
    if objects_with("tools", _NAMED) or (found and objects_with("tools")):
        found.add("tools")
    if objects_with("results", _NAMED, _RETURNING) or (found and objects_with("results")):
        found.add("results")
    if "expected_calls" in found:
        found |= values.keys() & {"order", "tools"}
    if "goal" in values and (found or not ("input" in records.report.columns or has_params(records))):
        found.add("goal")
    elif "goal" in values:
        records.report.warnings.append(
            "The column 'goal' is kept as metadata. If it is a simulated user's goal, name it params.goal."
        )
    return frozenset(found)


def has_params(records: Records) -> bool:
    return any(split_prefix(column)[0] == "params" for column in records.columns)


def chat_value(column: str, value: Any) -> Any:
    """What a cell or a field of such a column stands for."""
    name = plain(column)
    if name in _WORDS:
        if (word := str(value).strip().lower()) not in _WORDS[name]:
            raise _refusal(column, f"must be {' or '.join(_WORDS[name])}, not {shown(value)}")
        return word
    if name == "goal":
        return value
    if name == "follow_ups" and isinstance(value, str) and not re.match(r"""\s*\[\s*["'“{\]]""", value):
        return [value]
    if isinstance(value, str):
        value = _parsed(column, value)
    items = value if isinstance(value, list) else [value]
    if name in _LISTS and not all(isinstance(item, dict) for item in items):
        raise _refusal(column, f'must be a list of objects, such as [{{"name": "find"}}], not {shown(value)}')
    return read_tools(items) if name == "tools" and any(map(is_wrapped, items)) else items


def _parsed(column: str, cell: str) -> Any:
    try:
        return checked(json.loads(cell))
    except json.JSONDecodeError as error:
        if plain(column) == "follow_ups" and (texts := spelled_list(cell)):
            return checked(texts)
        raise _refusal(column, f"isn't valid JSON at character {error.pos + 1} of {shown(cell)}") from None
    except (ValueError, RecursionError):
        raise _refusal(column, "is nested too deep, or holds too long a value") from None


def _refusal(column: str, problem: str) -> InvalidInput:
    return InvalidInput(f"the column {shown(column)} {problem}; if it is a note, name it metadata.{column}")
