"""A next step, and the two commands that go on with stopped work."""

from typing import NamedTuple

from sluicegate.resources import Gate, Run

SIDES = ("baseline", "candidate")


class NextStep(NamedTuple):
    text: str
    command: tuple[str, ...] = ()
    """The arguments of `sluicegate`, unquoted."""


def retry(work: Run | Gate, *flags: str) -> tuple[str, ...]:
    """Goes on with the same request, and pays for nothing twice."""
    return "gates" if isinstance(work, Gate) else "runs", "retry", _whole_id(work), *flags


def redo(work: Run | Gate, *changes: str) -> tuple[str, ...]:
    """Starts afresh with a changed request. Empty with a side of results, whose file isn't kept."""
    if isinstance(work, Gate) and any("results" in work.spec[role] for role in SIDES):
        return ()
    return "redo", _whole_id(work), *(word for change in changes for word in ("--set", change))


def _whole_id(work: Run | Gate) -> str:
    return str(work.spec.get("part_of", {}).get("gate_id", work.id))
