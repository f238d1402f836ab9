"""Compares an answer with its target."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from string import ascii_uppercase
from typing import Any, Literal

from pydantic import Field, field_validator

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Score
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
from sluicegate.matching.auto import OWN_MATCH, choose_match
from sluicegate.matching.choices import Choices, choices_in
from sluicegate.matching.chosen import chosen_option
from sluicegate.matching.classes import bare_class, class_key, settled_class
from sluicegate.matching.expected import alternatives, as_json, at_field, expected
from sluicegate.matching.maths import CPU_SECONDS, TooSlow, same_maths
from sluicegate.matching.notation import drops_leading_zeros, is_in_other_currency
from sluicegate.matching.numbers import debit_in, last_number, with_debits_signed
from sluicegate.matching.phrases import states_phrase

_LAST_IS_A_PERCENTAGE = re.compile(r"\d\s?(?:\\?%|percent)\D*+\Z")
MATCH_VERSION = "3"
Match = Literal["auto", "exact", "text", "contains", "phrase", "class", "choice", "number", "math", "json"]
FORMAT = "format"
"""The score that `class` gives beside `task`."""
MOST_CLASSES = 1_000

_QUOTED_END = 80
_MOST_RESPELT_ITEMS = 30
"""Each is compared with each, so a list that differs in more is wrong unread."""
_LARGEST_SHOWN = 10**15
_USUAL_LETTERS = "ABCDEFGHIJ"
_A_CASE_MAY_NAME = ("exact", "contains")


class Extraction(Spec):
    """How the answer is picked out of a reply."""

    extract: str | None = Field(default=None, min_length=1)
    """A regular expression. The answer is its last match, or that match's group."""
    field: str | None = Field(default=None, min_length=1, max_length=500)
    """A path into the reply's JSON, such as `verdict` or `items[0].name`. Applied after `extract`."""
    classes: list[str] | None = Field(default=None, min_length=1, max_length=MOST_CLASSES)
    """What `class` chooses among. Left out, the different targets."""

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
    metadata = metadata or {}
    if match == "auto":  # Only outside a run, where there is no suite to choose by.
        match = choose_match([Case(target=target, metadata=dict(metadata))], extraction.field) or "phrase"
    if match in (*_A_CASE_MAY_NAME, "phrase") and metadata.get(OWN_MATCH) in _A_CASE_MAY_NAME:
        match = metadata[OWN_MATCH]
    wanted = expected(target, extraction.field)
    try:
        answer = picked_out(reply, extraction)
        if match == "json" or isinstance(at_field(target, extraction.field), list | dict):
            found = find_json(answer) if extraction.field is None else answer
            right = _same_value(found, wanted) or _same_value(found, target)
        else:
            right = _is_right(as_text(answer), wanted, match, extraction, metadata)
        if right:
            return Score(1.0)
        instead = _what_was_read(answer, wanted, match, metadata)
    except NoAnswer as lack:
        instead = str(lack)
    except TooSlow:
        instead = f"the answer couldn't be compared with the target in {CPU_SECONDS} s"
    if match == "choice" and (options := _options_named(wanted, choices_in(metadata))):
        return Score(0.0, f"expected {' or '.join(options)}, but {instead}")
    return missed(wanted, instead)


def class_format(reply: str | None, extraction: Extraction) -> Score:
    """1 if the answer is one of the classes, right or wrong, and nothing else."""
    if reply is None:
        return Score(0.0, "the agent gave no answer")
    try:
        answer = as_text(picked_out(reply, extraction))
    except NoAnswer as lack:
        return Score(0.0, str(lack))
    if bare_class(answer, extraction.classes or ()) is None:
        return Score(0.0, f"expected a class and nothing else, but the answer was {quoted(answer)}")
    return Score(1.0)


def answered_class(reply: str, extraction: Extraction) -> str | None:
    """The class that the reply settles on, if any."""
    try:
        return settled_class(as_text(picked_out(reply, extraction)), extraction.classes or ())
    except NoAnswer:
        return None


class NoAnswer(Exception):
    """`extract` or `field` found nothing."""


def picked_out(reply: str, extraction: Extraction) -> Any:
    answer: Any = split_reasoning(reply)[0]
    if extraction.extract is not None:
        answer = last_match(extraction.extract, answer)
        if answer is None:
            raise NoAnswer("`extract` found nothing in the reply")
    if extraction.field is not None:
        answer = value_at(find_json(answer), parse_path(extraction.field))
        if answer is MISSING:
            raise NoAnswer(f"the reply has no JSON field {extraction.field}")
    return answer


def _is_right(
    answer: str, target: Any, match: Match, extraction: Extraction, metadata: Mapping[str, Any]
) -> bool:
    if isinstance(target, list) and any(
        same_json(read(answer), target) for read in (whole_json, spelled_list)
    ):
        return True
    if match in ("phrase", "number") and len(alternatives(target)) > 1 and (items := _items_of(answer)):
        return any(_same_value(items, each) for each in target) or _same_items(items, target, match)
    if match == "class":
        names = [as_text(each) for each in alternatives(target)]
        settled = settled_class(answer, extraction.classes or names)
        return settled is not None and class_key(settled) in map(class_key, names)
    if match == "phrase":
        return _phrase(answer, alternatives(target))
    return any(_agrees(answer, each, match, metadata) for each in alternatives(target))


def _items_of(answer: str) -> list[Any] | None:
    """Of a reply that is a list and nothing else."""
    value = whole_json(answer)
    return value if isinstance(value, list) else spelled_list(answer)


def _same_items(items: list[Any], targets: list[Any], match: Match) -> bool:
    """In any order. A model that was asked for a list must give all of it, and no more."""
    given, wanted = ({undecorated(as_text(item)): item for item in each} for each in (items, targets))
    extra, missing = given.keys() - wanted.keys(), wanted.keys() - given.keys()
    if max(len(extra), len(missing)) > _MOST_RESPELT_ITEMS:
        return False

    def agree(item: str, target: str) -> bool:
        text = as_text(given[item])
        return _number(text, wanted[target]) if match == "number" else _phrase(text, [wanted[target]])

    partners = {(item, target) for item in extra for target in missing if agree(item, target)}
    return extra == {item for item, _ in partners} and missing == {target for _, target in partners}


def missed(target: Any, instead: str) -> Score:
    return Score(0.0, f"expected {quoted(target)}, but {instead}")


def quoted(value: Any) -> str:
    """As JSON on one line, without the middle of a long one."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 2 * _QUOTED_END else f"{text[:_QUOTED_END]}…{text[-_QUOTED_END:]}"


def _what_was_read(answer: Any, target: Any, match: Match, metadata: Mapping[str, Any]) -> str:
    if match == "number":
        number = last_number(as_text(answer))
        is_miswritten = number in (last_number(as_text(each)) for each in alternatives(target))
        if not is_miswritten and number is not None and abs(number) < _LARGEST_SHOWN:
            return f"the answer's number was {float(number):.15g}"
    if match == "choice":
        texts = choices_in(metadata).texts
        chosen = chosen_option(as_text(answer), texts, ascii_uppercase[: len(texts)] or _USUAL_LETTERS)
        if chosen is not None:
            return f"the answer chose {_option(chosen, texts)}"
    return f"the answer was {quoted(answer)} (match: {match})"


def _options_named(target: Any, choices: Choices) -> list[str]:
    positions = map(choices.named_by, alternatives(target)) if choices.texts else ()
    return [_option(position, choices.texts) for position in positions if position is not None]


def _option(position: int, texts: Sequence[str]) -> str:
    return ascii_uppercase[position] + (f" ({quoted(texts[position])})" if position < len(texts) else "")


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


def _phrase(answer: str, targets: list[Any]) -> bool:
    """A suite of phrases may hold the odd object or letter, which is read as its own match would."""
    texts = []
    for target in targets:
        if isinstance(as_json(target), dict | list):
            if _same_value(find_json(answer), target):
                return True
        elif not _is_one_letter(target):
            texts.append(as_text(target))
        elif _choice(answer, target, Choices()):
            return True
    return states_phrase(answer, texts)


def _math(answer: str, target: Any) -> bool:
    return bool(answer.strip()) and same_maths(answer, as_text(target))


def _number(answer: str, target: Any) -> bool:
    written = as_text(target)
    wanted = debit_in(written) or last_number(written)
    if wanted is None:  # The odd "N/A" among numbers.
        return _phrase(answer, [target])
    if drops_leading_zeros(answer, written) or is_in_other_currency(answer, written):
        return False
    # In a sentence, brackets may also set a number aside, so they are a sign only where one is expected.
    if wanted < 0 and last_number(with_debits_signed(answer)) == wanted:
        return True
    found = debit_in(answer, plain_digits=False) or last_number(answer)
    if found is None:
        return False
    if found == wanted:
        return True
    # A spreadsheet keeps a cell that shows 50% as 0.5.
    is_a_percentage = _LAST_IS_A_PERCENTAGE.search(answer) is not None
    if "%" in written:
        return 0 < abs(found) < 1 and 100 * found == wanted and not is_a_percentage
    return 0 < abs(wanted) < 1 and found == 100 * wanted and is_a_percentage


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
