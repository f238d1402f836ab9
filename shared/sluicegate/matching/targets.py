"""Refuses cases that a match can't score, before anything is spent."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import MISSING, as_text, whole_json
from sluicegate.core.text.wording import shortened
from sluicegate.matching import maths
from sluicegate.matching.auto import MOST_ODD_TARGETS
from sluicegate.matching.choices import choices_in
from sluicegate.matching.classes import class_key
from sluicegate.matching.expected import alternatives, as_json, at_field, expected
from sluicegate.matching.matches import Extraction, Match, is_blank
from sluicegate.matching.numbers import is_bare_number, is_expression, last_number

_SHOWN = 10
_INDEXES_THAT_SHOULD_HOLD_A_0 = 3


def check_targets(cases: Sequence[Case], match: Match, extraction: Extraction) -> None:
    """Refuse the cases whose target no answer could be compared with."""
    if extraction.field is not None:
        _check_field(cases, extraction.field, match)
        cases = [
            case.model_copy(update={"target": expected(case.target, extraction.field)}) for case in cases
        ]

    def lacks_target(case: Case) -> bool:
        targets = [case.target] if match == "json" else alternatives(case.target)
        return not targets or any(map(is_blank, targets))

    def is_not_json(case: Case) -> bool:
        return isinstance(case.target, str) and whole_json(case.target) is MISSING

    refuse_cases(cases, lacks_target, f"match {match!r} needs a target, but there is none", columns=True)
    if match == "class" and extraction.classes:
        _check_classes(cases, extraction.classes)
    if match == "choice":
        _check_choices(cases)
    if match == "math" and not maths.is_installed():
        raise InvalidInput(maths.NOT_INSTALLED)
    if match == "number":
        _check_numbers(cases)
    if match == "json" and extraction.field is None:
        refuse_cases(cases, is_not_json, "match 'json' needs JSON, but the target is other text")


def _check_field(cases: Sequence[Case], field: str, match: Match) -> None:
    def is_an_object_without_it(case: Case) -> bool:
        return isinstance(as_json(case.target), dict) and at_field(case.target, field) is MISSING

    # Under `json`, such targets may be what the field should hold, unless others are whole replies.
    if match != "json" or any(at_field(case.target, field) is not MISSING for case in cases):
        refuse_cases(cases, is_an_object_without_it, f"the target is an object with no value at {field}")


def _check_numbers(cases: Sequence[Case]) -> None:
    if all(isinstance(case.target, str) and is_bare_number(case.target) for case in cases):
        return

    def is_not_a_number(case: Case) -> bool:
        return any(
            isinstance(each, dict | list) or last_number(as_text(each)) is None
            for each in alternatives(case.target)
        )

    def has_expression(case: Case) -> bool:
        return any(isinstance(each, str) and is_expression(each) for each in alternatives(case.target))

    problem = "match 'number' needs one number; use match 'math', since the target is an expression"
    refuse_cases(cases, has_expression, problem)
    if sum(map(is_not_a_number, cases)) > MOST_ODD_TARGETS * len(cases):
        refuse_cases(cases, is_not_a_number, "match 'number' needs a number, but the target has none")


def _check_classes(cases: Sequence[Case], classes: Sequence[str]) -> None:
    known = set(map(class_key, classes))

    def is_no_class(case: Case) -> bool:
        return not known.issuperset(class_key(as_text(each)) for each in alternatives(case.target))

    refuse_cases(cases, is_no_class, "the target is none of `classes`")


def _check_choices(cases: Sequence[Case]) -> None:
    options = {id(case): choices_in(case.metadata) for case in cases}

    def has_unreadable_options(case: Case) -> bool:
        return bool(options[id(case)].columns) and not options[id(case)].texts

    def names_no_option(case: Case) -> bool:
        return any(options[id(case)].named_by(each) is None for each in alternatives(case.target))

    def readings(case: Case) -> list[tuple[int | None, int | None]]:
        choices = options[id(case)]
        return [(choices.by_position(each), choices.by_text(each)) for each in alternatives(case.target)]

    def reads_two_ways(case: Case) -> bool:
        return any(None not in pair and pair[0] != pair[1] for pair in readings(case))

    def is_only_an_index(case: Case) -> bool:
        choices = options[id(case)]
        return any(
            choices.index_in(each) is not None and choices.by_text(each) != choices.index_in(each)
            for each in alternatives(case.target)
        )

    refuse_cases(
        cases, has_unreadable_options, "match 'choice' needs a list of 2 to 26 options, but has none"
    )
    problem = (
        "match 'choice' needs an option's letter, its text or its index from 0 (the options come from "
        "`choices` or columns A, B, C…), but the target is none of these"
    )
    refuse_cases(cases, names_no_option, problem, columns=True)
    # One target that can only be a position shows how the others are meant.
    if not any(text is None for case in cases for _, text in readings(case)):
        problem = (
            "give the letter with the text, such as 'B. 2', since the target is one option's position "
            "and another's text"
        )
        refuse_cases(cases, reads_two_ways, problem)
    indexes = {options[id(case)].index_in(each) for case in cases for each in alternatives(case.target)}
    if 0 not in indexes and sum(map(is_only_an_index, cases)) >= _INDEXES_THAT_SHOULD_HOLD_A_0:
        problem = (
            "no target is 0, so the options may be counted from 1 or from 0; write the targets as letters "
            "or as the options' texts, since they are numbers"
        )
        refuse_cases(cases, is_only_an_index, problem)


class FaultyCases(InvalidInput):
    """Its message lists the cases, and `problem` is what is wrong with them."""

    def __init__(self, message: str, problem: str) -> None:
        super().__init__(message, field="cases")
        self.problem = problem


def refuse_cases(
    cases: Sequence[Case], is_faulty: Callable[[Case], bool], problem: str, *, columns: bool = False
) -> None:
    """Raise `InvalidInput` that lists the faulty cases, and optionally the other columns that they have."""
    faulty = [(place, case) for place, case in enumerate(cases, 1) if is_faulty(case)]
    if not faulty:
        return
    named = (_named(place, case, with_input=place == faulty[0][0]) for place, case in faulty)
    message = f"{problem} in {'case' if len(faulty) == 1 else 'cases'} {_some(named, len(faulty))}"
    if columns and (found := dict.fromkeys(key for _, case in faulty for key in case.metadata)):
        message += f"; other columns found: {_some(map(repr, found), len(found))}"
    raise FaultyCases(message, problem)


def _named(place: int, case: Case, *, with_input: bool) -> str:
    """Its place isn't its row in a file, which also counts the header and blank rows."""
    if case.id not in ("", str(place)):
        return f"{place} (id {case.id!r})"
    if with_input and isinstance(case.input, str) and case.input.strip():
        return f"{place} (input {shortened(case.input, 40)!r})"
    return str(place)


def _some(items: Iterable[str], count: int) -> str:
    return ", ".join(islice(items, _SHOWN)) + (f" and {count - _SHOWN:,} more" if count > _SHOWN else "")
