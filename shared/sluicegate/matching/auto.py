"""Chooses the match that suits a suite's targets."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from sluicegate.core.case import Case
from sluicegate.core.text.json_text import as_text
from sluicegate.matching.choices import choices_in
from sluicegate.matching.classes import class_key, distinct_classes
from sluicegate.matching.expected import alternatives, as_json, at_field, expected
from sluicegate.matching.numbers import is_a_number, is_expression

OWN_MATCH = "expected_match"
"""In a case's metadata. promptfoo's files name `exact` or `contains` for each case."""
MOST_ODD_TARGETS = 0.1
"""The share of a suite of numbers that may be words, such as "N/A"."""

_MOST_CLASSES = 50
_MOST_SPELLINGS = 10 * _MOST_CLASSES
_USES_OF_A_CLASS = 3
_LONGEST_PHRASE = 8
_SHORTEST_SENTENCE = 5
_WORD = re.compile(r"[\u0e00-\u0eff]{1,5}|[\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\s\u0e00-\u0eff\u3040-\u9fff]+")
_ASKS_FOR_ALL = re.compile(
    r"\b(?:list|name|extract|find|give|identify|return) (?:\w+ )?(?:all|every)\b"
    r"(?! (?:of )?(?:your |the )?(?:answer|response|repl|reasoning|step|work))",
    re.I,
)

Chosen = Literal["choice", "json", "number", "class", "phrase"]


def choose_match(cases: Sequence[Case], field: str | None = None) -> Chosen | None:
    """For cases that all have a target. `None` if those are mostly sentences, which no match can score."""
    targets = [expected(case.target, field) for case in cases]
    if _come_with_options(cases, targets):
        return "choice"
    if any(OWN_MATCH in case.metadata for case in cases):
        return "phrase"  # which gives way to a case's own match
    if all(_is_json(case.target, field) for case in cases):
        return "json"
    if all(_is_number(each) for target in targets for each in alternatives(target)):
        return "number"
    if _small_set(targets):
        return "class"
    if _are_nearly_all_numbers(targets):  # `phrase` would pass a reply that mentions the number on its way.
        return "number"
    return "phrase" if 2 * sum(map(_is_short, targets)) > len(targets) else None


def asks_for_whole_lists(cases: Sequence[Case], field: str | None = None) -> bool:
    """Whether most targets are lists whose every item is wanted, and so no alternatives."""
    with_several = (case for case in cases if len(alternatives(expected(case.target, field))) > 1)
    return 2 * sum(bool(_ASKS_FOR_ALL.search(as_text(case.input))) for case in with_several) > len(cases)


def class_of_each(cases: Sequence[Case], field: str | None = None) -> dict[str, str] | None:
    """Each case's class by its id, if the targets are a small set. A case without a target has none."""
    targets = {case.id: expected(case.target, field) for case in cases if case.target not in (None, "")}
    if not (classes := _small_set([*targets.values()])):
        return None
    return {case_id: classes[class_key(_name(target))] for case_id, target in targets.items()}


def classes_among(cases: Sequence[Case], field: str | None) -> list[str]:
    names = (as_text(each) for case in cases for each in alternatives(expected(case.target, field)))
    return sorted(distinct_classes(names).values())


def _come_with_options(cases: Sequence[Case], targets: Sequence[Any]) -> bool:
    offered = [(choices_in(c.metadata), t) for c, t in zip(cases, targets, strict=True) if c.metadata]
    offered = [(choices, target) for choices, target in offered if choices.columns]
    if any(len(choices.columns) == 1 for choices, _ in offered):
        return True
    # Columns `a` and `b` may as well hold the terms of a sum.
    named = sum(any(c.named_by(each) is not None for each in alternatives(t)) for c, t in offered)
    return 2 * named > len(offered)


def _is_json(target: Any, field: str | None) -> bool:
    if isinstance(at_field(target, field), list):
        return True
    value = expected(target, field)
    if isinstance(value, list):  # A plain list holds alternatives.
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(as_json(value), dict | list)


def _is_number(target: Any) -> bool:
    return type(target) in (int, float) or (isinstance(target, str) and is_a_number(target))


def _are_nearly_all_numbers(targets: Sequence[Any]) -> bool:
    odd = [alternatives(target) for target in targets if not all(map(_is_number, alternatives(target)))]
    return len(odd) <= MOST_ODD_TARGETS * len(targets) and all(
        isinstance(each, str) and not any(map(str.isdigit, each)) and not is_expression(each)
        for target in odd
        for each in target
    )


def _small_set(targets: Sequence[Any]) -> dict[str, str] | None:
    spellings: dict[str, None] = {}
    for target in targets:
        if len(alternatives(target)) != 1 or isinstance(as_json(alternatives(target)[0]), dict | list):
            return None
        spellings[_name(target)] = None
        if len(spellings) > _MOST_SPELLINGS:
            return None
    classes = distinct_classes(spellings)
    return classes if len(classes) <= min(_MOST_CLASSES, len(targets) / _USES_OF_A_CLASS) else None


def _name(target: Any) -> str:
    return as_text(alternatives(target)[0])


def _is_short(target: Any) -> bool:
    def is_phrase(text: str) -> bool:
        words = len(_WORD.findall(text))
        return words < _SHORTEST_SENTENCE if text.endswith((*".!?。",)) else words <= _LONGEST_PHRASE

    return any(is_phrase(as_text(each).strip()) for each in alternatives(target))
