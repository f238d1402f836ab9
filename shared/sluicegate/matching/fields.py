"""Which fields of a JSON answer are right."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sluicegate.core.episode.trajectory import Score
from sluicegate.core.text.json_text import MISSING, find_json, same_json
from sluicegate.matching.expected import as_json, expected
from sluicegate.matching.matches import Extraction, NoAnswer, missed, picked_out, quoted

MOST_FIELDS = 100

_Path = tuple[str, ...]
_NOT_IN_A_NAME = re.compile(r"[^\w.-]+")
_LONGEST_NAME = 200


def field_checks(reply: str | None, target: Any, extraction: Extraction) -> dict[str, Score]:
    """By each field's path, if the target is an object. A list is one field, as its items have no names."""
    wanted = as_json(expected(target, extraction.field))
    if not isinstance(wanted, dict):
        return {}
    answer, lack = _object_in(reply, extraction)
    checks: dict[str, Score] = {}
    for path, value in islice(_fields(wanted), MOST_FIELDS):
        name = _name_of(path)
        if name not in checks or checks[name].value:  # Keys that are spelled alike must all be right.
            checks[name] = missed(value, lack) if lack else _compared(_at(answer, path), value)
    return checks


def with_extra_fields(score: Score, reply: str | None, target: Any, extraction: Extraction) -> Score:
    """A field that the target lacks has no check, so the reason for the whole miss names it."""
    wanted = as_json(expected(target, extraction.field))
    if score.value or not isinstance(wanted, dict):
        return score
    extra = [*islice(_extra(_object_in(reply, extraction)[0], wanted), 10)]
    if not extra:
        return score
    return Score(score.value, f"{score.reason}; the target has no field {', '.join(map(_name_of, extra))}")


def _object_in(reply: str | None, extraction: Extraction) -> tuple[Any, str | None]:
    """The answer, or else what the reply is instead."""
    if reply is None:
        return None, "the agent gave no answer"
    try:
        answer = picked_out(reply, extraction)
    except NoAnswer as lack:
        return None, str(lack)
    found = find_json(answer) if extraction.field is None else answer
    return (found, None) if isinstance(found, dict) else (None, "the answer was no JSON object")


def _fields(value: dict[str, Any], above: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    for key, item in value.items():
        if isinstance(item, dict) and item:
            yield from _fields(item, (*above, key))
        else:
            yield (*above, key), item


def _extra(answer: Any, wanted: Any, above: _Path = ()) -> Iterator[_Path]:
    if isinstance(answer, dict) and isinstance(wanted, dict):
        for key, item in answer.items():
            yield from _extra(item, wanted[key], (*above, key)) if key in wanted else [(*above, key)]


def _at(value: Any, path: _Path) -> Any:
    # Not `value_at`, which would take a list for an object with the keys "0" and "1".
    for key in path:
        value = value.get(key, MISSING) if isinstance(value, dict) else MISSING
    return value


def _compared(found: Any, wanted: Any) -> Score:
    if found is MISSING:
        return missed(wanted, "the field was missing")
    return Score(1.0) if same_json(found, wanted) else missed(wanted, f"it was {quoted(found)}")


def _name_of(path: _Path) -> str:
    return ".".join(_NOT_IN_A_NAME.sub("_", key) or "_" for key in path)[:_LONGEST_NAME]
