"""Refuses cases that a match can't score, before anything is spent."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.matching import maths
from sluicegate.core.scoring.matching.choices import choices_in
from sluicegate.core.scoring.matching.matches import Extraction, Match, alternatives, is_blank
from sluicegate.core.scoring.matching.numbers import is_expression, last_number
from sluicegate.core.text.json_text import MISSING, as_text, whole_json

_SHOWN = 10


def check_targets(cases: Sequence[Case], match: Match, extraction: Extraction) -> None:
    """Refuse the cases whose target no answer could be compared with."""

    def lacks_target(case: Case) -> bool:
        targets = [case.target] if match == "json" else alternatives(case.target)
        return not targets or any(map(is_blank, targets))

    def is_not_a_number(case: Case) -> bool:
        return any(
            isinstance(each, dict | list) or last_number(as_text(each)) is None
            for each in alternatives(case.target)
        )

    def has_expression(case: Case) -> bool:
        return any(isinstance(each, str) and is_expression(each) for each in alternatives(case.target))

    def is_not_json(case: Case) -> bool:
        return isinstance(case.target, str) and whole_json(case.target) is MISSING

    refuse_cases(cases, lacks_target, f"match {match!r} needs a target, but there is none", columns=True)
    if match == "choice":
        _check_choices(cases)
    if match == "math" and not maths.is_installed():
        raise InvalidInput(maths.NOT_INSTALLED)
    if match == "number":
        problem = "match 'number' needs one number; use match 'math', since the target is an expression"
        refuse_cases(cases, has_expression, problem)
        refuse_cases(cases, is_not_a_number, "match 'number' needs a number, but the target has none")
    if match == "json" and extraction.field is None:
        refuse_cases(cases, is_not_json, "match 'json' needs JSON, but the target is other text")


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
