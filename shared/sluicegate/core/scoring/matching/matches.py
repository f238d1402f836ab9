"""Compares an answer with its target."""

import json
from collections.abc import Callable, Mapping
from string import ascii_uppercase
from typing import Any, Literal

from pydantic import Field, field_validator

from sluicegate.core.episode.trajectory import Score
from sluicegate.core.scoring.matching.choices import Choices, choices_in
from sluicegate.core.scoring.matching.chosen import chosen_option
from sluicegate.core.scoring.matching.maths import CPU_SECONDS, TooSlow, same_maths
from sluicegate.core.scoring.matching.numbers import last_number
from sluicegate.core.text.json_text import (
    MISSING,
    as_text,
    find_json,
    parse_path,
    same_json,
    value_at,
    whole_json,
)
from sluicegate.core.text.list_text import spelled_list
from sluicegate.core.text.patterns import compile_pattern, last_match
from sluicegate.core.text.plain_text import folded, undecorated, whole_occurrences
from sluicegate.core.text.replies import split_reasoning
from sluicegate.core.values import Spec

MATCH_VERSION = "2"
Match = Literal["exact", "text", "contains", "choice", "number", "math", "json"]

_QUOTED_END = 80
_LARGEST_SHOWN = 10**15
_USUAL_LETTERS = "ABCDEFGHIJ"
_A_CASE_MAY_SWAP = ("exact", "contains")
"""promptfoo's files name one of these for each case."""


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


def match_answer(
    reply: str, target: Any, match: Match, extraction: Extraction, metadata: Mapping[str, Any] | None = None
) -> Score:
    """1 or 0. `metadata` is the case's, which may hold options.

    With `extract` or `math` it can take seconds and raise `EpisodeError`, so call it in a thread.
    """
    own = (metadata or {}).get("expected_match")
    if match in _A_CASE_MAY_SWAP and own in _A_CASE_MAY_SWAP:
        match = own
    answer: Any = split_reasoning(reply)[0]
    if extraction.extract is not None:
        answer = last_match(extraction.extract, answer)
        if answer is None:
            return missed(target, "`extract` found nothing in the reply")
    if extraction.field is not None:
        answer = value_at(find_json(answer), parse_path(extraction.field))
        if answer is MISSING:
            return missed(target, f"the reply has no JSON field {extraction.field}")
    if match == "json":
        right = _same_value(find_json(answer) if extraction.field is None else answer, target)
    else:
        text = as_text(answer)
        try:
            right = any(_agrees(text, each, match, metadata or {}) for each in alternatives(target))
        except TooSlow:
            return missed(target, f"the answer couldn't be compared with the target in {CPU_SECONDS} s")
        if isinstance(target, list):
            right = right or same_json(whole_json(text), target) or same_json(spelled_list(text), target)
    return Score(1.0) if right else missed(target, _what_was_read(answer, match, metadata or {}))


def missed(target: Any, instead: str) -> Score:
    return Score(0.0, f"expected {quoted(target)}, but {instead}")


def quoted(value: Any) -> str:
    """As JSON on one line, without the middle of a long one."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 2 * _QUOTED_END else f"{text[:_QUOTED_END]}…{text[-_QUOTED_END:]}"


def _what_was_read(answer: Any, match: Match, metadata: Mapping[str, Any]) -> str:
    if match == "number":
        number = last_number(as_text(answer))
        if number is not None and abs(number) < _LARGEST_SHOWN:
            return f"the answer's number was {float(number):.15g}"
    if match == "choice":
        texts = choices_in(metadata).texts
        chosen = chosen_option(as_text(answer), texts, ascii_uppercase[: len(texts)] or _USUAL_LETTERS)
        if chosen is not None:
            return f"the answer chose {ascii_uppercase[chosen]}"
    return f"the answer was {quoted(answer)} (match: {match})"


def alternatives(target: Any) -> list[Any]:
    return target if isinstance(target, list) else [target]


def _agrees(answer: str, target: Any, match: Match, metadata: Mapping[str, Any]) -> bool:
    if match == "choice":
        return _choice(answer, target, choices_in(metadata))
    if match == "contains" and _is_one_letter(target):
        return _choice(answer, target, Choices())
    return _COMPARISONS[match](answer, target)


def _is_one_letter(target: Any) -> bool:
    letter = folded(as_text(target))
    return len(letter) == 1 and letter.isascii() and letter.isalpha()


def _choice(answer: str, target: Any, choices: Choices) -> bool:
    wanted = choices.named_by(target)
    if wanted is None:
        return False
    letters = ascii_uppercase[: len(choices.texts)] or _USUAL_LETTERS + ascii_uppercase[wanted]
    found = chosen_option(answer, choices.texts, letters)
    # Some cases offer the same text twice.
    return found == wanted or (
        found is not None and bool(choices.texts) and choices.texts[found] == choices.texts[wanted]
    )


def _exact(answer: str, target: Any) -> bool:
    return folded(answer) == folded(as_text(target)) or (
        not isinstance(target, str) and same_json(whole_json(answer), target)
    )


def _text(answer: str, target: Any) -> bool:
    bare = undecorated(answer)
    return _exact(answer, target) or _exact(bare, undecorated(target) if isinstance(target, str) else target)


def _contains(answer: str, target: Any) -> bool:
    return next(whole_occurrences(folded(answer), folded(as_text(target))), None) is not None


def _math(answer: str, target: Any) -> bool:
    return bool(answer.strip()) and same_maths(answer, as_text(target))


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
    "text": _text,
    "contains": _contains,
    "math": _math,
    "number": _number,
}


def is_blank(value: Any) -> bool:
    """Whether a cell holds nothing. 0 and false are something."""
    return value is None or (isinstance(value, str) and not value.strip())
