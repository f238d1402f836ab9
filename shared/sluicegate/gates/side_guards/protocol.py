"""A guard that sees each pair's episodes before the tests see its scores."""

from abc import abstractmethod

from sluicegate.core.causes import Cause, CauseCode
from sluicegate.lanes.state import EpisodeState
from sluicegate.stats.guards.protocol import Guard

Sides = tuple[list[EpisodeState], list[EpisodeState]]

ROLES = ("baseline", "candidate")


class SideGuard(Guard):
    """It goes by the pairs read, in their order, so timing can't sway it."""

    has_read_all = False
    """Set once no further pair will come."""
    has_errored_pairs = False

    @abstractmethod
    def screen(self, sides: Sides) -> bool:
        """Mark the episodes that can't be trusted as errored. Returns whether the pair counts at all."""

    def note(self) -> str | None:
        """A sentence for the reason, if it changed any pair."""
        return None

    def mark_errored(self, side: list[EpisodeState], places: list[int], why: str) -> None:
        """For this gate alone. The stored episode stays as it is."""
        for place in places:
            cause = Cause.of(CauseCode.GUARD_FAILED, guard=self.name).stored()
            side[place] = side[place]._replace(status="errored", error=why, cause=cause)
            self.has_errored_pairs = True
