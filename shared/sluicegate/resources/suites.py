"""How a suite's version differs from the one before, and the runs that used it."""

from datetime import datetime
from typing import Literal

from sluicegate.core.case import Case
from sluicegate.resources.common import Resource

ChangeKind = Literal["edited", "added", "removed", "renamed"]


class CaseChange(Resource):
    """One case that differs between two versions."""

    kind: ChangeKind
    """`renamed` is the same case under another id, as when ids are positions and a row is inserted."""
    before: Case | None
    """Null if it was added."""
    after: Case | None
    """Null if it was removed."""


class SuiteChanges(Resource):
    """What a version changed."""

    since: int | None
    """The version before it. Null for the first, which has no changes."""
    counts: dict[ChangeKind, int] = {}
    """How many cases changed in each way. Ways in which none did are left out."""
    examples: list[CaseChange] = []
    """The first 10 cases of each kind but `renamed`."""


class SuiteRun(Resource):
    """A run that used a version of a suite."""

    id: str
    """The run's id."""
    model: str
    """The name of its agent."""
    status: str
    """The run's status."""
    stopped_by_gate: bool
    """Its gate ended before it had played every case."""
    gate_id: str | None
    """The gate that started it, if one did."""
    created_at: datetime
    """When it was started."""
