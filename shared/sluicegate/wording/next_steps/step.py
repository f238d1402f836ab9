"""A next step, and the commands that go on with stopped work."""

from typing import NamedTuple

from sluicegate.resources import Gate, Run
from sluicegate.wording.command_line import flags_for


class NextStep(NamedTuple):
    text: str
    command: tuple[str, ...] = ()
    """The arguments of `sluicegate`, unquoted."""


def command(*words: str, **settings: object) -> tuple[str, ...]:
    return *words, *flags_for(settings)


def retry(work: Run | Gate, **settings: object) -> tuple[str, ...]:
    """Goes on with the same request, and pays for nothing twice."""
    return command("gates" if isinstance(work, Gate) else "runs", "retry", _whole_id(work), **settings)


def redo(work: Run | Gate, *changes: str) -> tuple[str, ...]:
    """Starts afresh with a changed request. Empty with a side of results, whose file isn't kept."""
    if isinstance(work, Gate) and any(side.is_results for side in work.record.sides.values()):
        return ()
    return command("redo", _whole_id(work), set=[*changes])


def _whole_id(work: Run | Gate) -> str:
    part_of = work.record.part_of if isinstance(work, Gate) else None
    return part_of.gate_id if part_of else work.id
