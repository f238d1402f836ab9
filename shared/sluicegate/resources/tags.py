"""A run's or gate's results for the cases with one tag."""

from sluicegate.core.scoring.summary import ScoreSummary
from sluicegate.resources.common import Resource


class RunTag(ScoreSummary):
    """One score over a run's episodes with one tag."""

    tag: str
    """In one of the spellings that its cases have."""


class GateTag(Resource):
    """How the cases with one tag changed, of those that a gate read."""

    tag: str
    """In one of the spellings that its cases have."""
    cases: int
    """The cases read."""
    changes: dict[str, int]
    """How many are `worse`, `better`, `same` and `errored`. Those that no deciding signal covers are none."""
    delta: float | None
    """The mean of the cases' `delta`. Null if none of them was compared without an error."""
