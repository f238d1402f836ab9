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
    """The mean of the cases' `delta`, which lies in [-1, 1] on any scale. Null if none was compared."""
    score: str | None = None
    """The deciding score whose mean got worse by most, or else changed most. Null if `delta` is."""
    baseline: float | None = None
    """The baseline's mean of that score, in its own units, over the cases that didn't error."""
    candidate: float | None = None
    """The candidate's mean over the same cases."""
    regressed: bool = False
    """Whether that mean got worse. On the ratio scale, it has to be by more than the tolerance."""

    @property
    def all_errored(self) -> bool:
        return self.delta is None and bool(self.changes["errored"])
