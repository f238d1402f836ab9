"""Compares the actions that an agent took with those that it should have taken."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Score, Step
from sluicegate.core.errors import InvalidInput, unknown_name

REFERENCE_PATH = "reference_path"
REQUIRED_ACTIONS = "required_actions"
FORBIDDEN_ACTIONS = "forbidden_actions"

_NAME_IN_TEXT = re.compile(r"""[^\s,;\[\]"']+""")


def split_names(value: object) -> object:
    """Text such as `search, open` or `["search", "open"]`, as a spreadsheet holds it, becomes a list."""
    return _NAME_IN_TEXT.findall(value) if isinstance(value, str) else value


def listed_actions(case: Case, key: str) -> list[str]:
    """The action names under `key` in the case's metadata."""
    names = split_names(case.metadata.get(key))
    if names is None:
        return []
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InvalidInput(f"case {case.id!r}: metadata.{key} must be a list of action names", field="cases")
    return names


def check_listed(cases: Sequence[Case], key: str, known: Collection[str]) -> bool:
    """Refuse unknown actions under a metadata key, and say whether any case lists some."""
    used = False
    for case in cases:
        if names := listed_actions(case, key):
            used = True
            if problem := unknown_action(names, known):
                raise InvalidInput(f"case {case.id!r}, metadata.{key}: {problem}", field="cases")
    return used


def unknown_action(names: Iterable[str], known: Collection[str]) -> str | None:
    return next((unknown_name("action", name, known) for name in names if known and name not in known), None)


def edit_distance(taken: Sequence[str], reference: Sequence[str]) -> int:
    """The fewest insertions, deletions and substitutions that turn one path into the other."""
    above = list(range(len(reference) + 1))
    for row_number, name in enumerate(taken, 1):
        row = [row_number]
        for column, expected in enumerate(reference):
            row.append(min(above[column + 1] + 1, row[column] + 1, above[column] + (name != expected)))
        above = row
    return above[-1]


def check_path(
    steps: Sequence[Step], case: Case, *, required: Sequence[str], forbidden: Sequence[str], ordered: bool
) -> Score:
    """1 if these rules and the case's own hold. A failed call meets no requirement, but can be forbidden."""
    tried = {step.action.name for step in steps}
    succeeded = [step.action.name for step in steps if step.error is None]
    problems = [
        f"tried the forbidden action {name}"
        for name in dict.fromkeys([*forbidden, *listed_actions(case, FORBIDDEN_ACTIONS)])
        if name in tried
    ]
    for names in (required, listed_actions(case, REQUIRED_ACTIONS)):
        remaining = iter(succeeded)
        if missing := Counter(names) - Counter(succeeded):
            problems.append(f"missed {', '.join(missing)}")
        elif ordered and not all(name in remaining for name in names):
            problems.append(f"didn't keep the order {', '.join(names)}")
    return Score(0.0, "; ".join(problems)) if problems else Score(1.0)
