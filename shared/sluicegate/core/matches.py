"""Compares an answer with its target."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, Literal

import regex
from pydantic import Field, field_validator

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.json_text import MISSING, as_text, find_json, parse_path, same_json, value_at, whole_json
from sluicegate.core.numbers import last_number
from sluicegate.core.patterns import compile_pattern, last_match
from sluicegate.core.trajectory import Score
from sluicegate.core.values import Spec

MATCH_VERSION = "1"
Match = Literal["exact", "contains", "number", "json"]

_SHOWN = 10
_LETTER = r"[\p{Latin}\p{Greek}\p{Cyrillic}]"  # scripts that set their words apart
_WITHIN_WORD_OR_NUMBER = regex.compile(
    rf"(?<={_LETTER}){_LETTER}|(?<=\d)[.,]?\d|(?<=\d[.,]|(?<!\w)[-−.])\d",
)


class Extraction(Spec):
    """How the answer is picked out of a reply."""

    extract: str | None = Field(default=None, min_length=1)
    """A regular expression. The answer is its last match, or that match's group."""
    field: str | None = Field(default=None, min_length=1, max_length=500)
    """A path into the reply's JSON, such as `verdict` or `items[0].name`. Applied after `extract`."""

    @field_validator("extract")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            compile_pattern(pattern)
        return pattern

    @field_validator("field")
    @classmethod
    def _parses(cls, path: str | None) -> str | None:
        if path is not None:
            parse_path(path)
        return path


def match_answer(reply: str, target: Any, match: Match, extraction: Extraction) -> Score:
    """1 or 0. With `extract` it can take a second and raise `EpisodeError`, so call it in a thread."""
    answer: Any = reply
    if extraction.extract is not None:
        answer = last_match(extraction.extract, reply)
        if answer is None:
            return Score(0.0, "`extract` found nothing in the reply")
    if extraction.field is not None:
        answer = value_at(find_json(answer), parse_path(extraction.field))
        if answer is MISSING:
            return Score(0.0, f"the reply has no JSON field {extraction.field}")
    if match == "json":
        right = _same_value(find_json(answer) if extraction.field is None else answer, target)
    else:
        right = any(_COMPARISONS[match](as_text(answer), choice) for choice in _choices(target)) or (
            isinstance(target, list) and same_json(whole_json(as_text(answer)), target)
        )
    return Score(1.0) if right else Score(0.0, f"no {match} match with the target")


def _choices(target: Any) -> list[Any]:
    return target if isinstance(target, list) else [target]


def _folded(value: Any) -> str:
    return unicodedata.normalize("NFC", as_text(value).strip().casefold()).replace("\r\n", "\n")


def _exact(answer: str, target: Any) -> bool:
    return _folded(answer) == _folded(target) or (
        not isinstance(target, str) and same_json(whole_json(answer), target)
    )


def _contains(answer: str, target: Any) -> bool:
    text, wanted = _folded(answer), _folded(target)
    start = text.find(wanted)
    while start >= 0:
        if not any(_WITHIN_WORD_OR_NUMBER.match(text, edge) for edge in (start, start + len(wanted))):
            return True
        start = text.find(wanted, start + 1)
    return False


def _number(answer: str, target: Any) -> bool:
    found = last_number(answer)
    return found is not None and found == last_number(as_text(target))


def _same_value(answer: Any, target: Any) -> bool:
    # A spreadsheet can hold JSON only as text.
    return answer is not MISSING and (
        same_json(answer, target) or (isinstance(target, str) and same_json(answer, whole_json(target)))
    )


_COMPARISONS: dict[str, Callable[[str, Any], bool]] = {
    "exact": _exact,
    "contains": _contains,
    "number": _number,
}


def is_blank(value: Any) -> bool:
    """Whether a cell holds nothing. 0 and false are something."""
    return value is None or (isinstance(value, str) and not value.strip())


def check_targets(cases: Sequence[Case], match: Match, extraction: Extraction) -> None:
    """Refuse the cases whose target no answer could be compared with."""

    def lacks_target(case: Case) -> bool:
        choices = [case.target] if match == "json" else _choices(case.target)
        return not choices or any(map(is_blank, choices))

    def is_not_a_number(case: Case) -> bool:
        return any(
            isinstance(choice, dict | list) or last_number(as_text(choice)) is None
            for choice in _choices(case.target)
        )

    def is_not_json(case: Case) -> bool:
        return isinstance(case.target, str) and whole_json(case.target) is MISSING

    refuse_cases(cases, lacks_target, f"match {match!r} needs a target, but there is none", columns=True)
    if match == "number":
        refuse_cases(cases, is_not_a_number, "match 'number' needs a number, but the target has none")
    if match == "json" and extraction.field is None:
        refuse_cases(cases, is_not_json, "match 'json' needs JSON, but the target is other text")


def refuse_cases(
    cases: Sequence[Case], is_faulty: Callable[[Case], bool], problem: str, *, columns: bool = False
) -> None:
    """Raise `InvalidInput` that lists the faulty cases, and optionally the other columns that they have."""
    faulty = [(row, case) for row, case in enumerate(cases, 1) if is_faulty(case)]
    if not faulty:
        return
    rows = (str(row) if case.id in ("", str(row)) else f"{row} (id {case.id!r})" for row, case in faulty)
    message = f"{problem} in {'row' if len(faulty) == 1 else 'rows'} {_some(rows, len(faulty))}"
    if columns and (found := dict.fromkeys(key for _, case in faulty for key in case.metadata)):
        message += f"; other columns found: {_some(map(repr, found), len(found))}"
    raise InvalidInput(message, field="cases")


def _some(items: Iterable[str], count: int) -> str:
    return ", ".join(islice(items, _SHOWN)) + (f" and {count - _SHOWN:,} more" if count > _SHOWN else "")
