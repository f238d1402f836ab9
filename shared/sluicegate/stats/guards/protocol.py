"""What a guard is, and what a gate's guards amount to together."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.text.wording import listed
from sluicegate.stats.decision import GuardResult
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Signal


class Standing(Enum):
    """Where a guard stands after the pairs read so far."""

    HOLDS = auto()
    UNSURE = auto()
    """It has no objection so far, but needs further pairs. It never stands so after the last one."""
    UNMET = auto()
    """Further pairs may mend it, so the gate reads on. If they run out, the guard has failed."""
    FAILED = auto()
    """The gate may still block. Otherwise it is inconclusive, as soon as its tests have passed."""
    PENDING = auto()
    """It needs further work, which is worth doing only once all else has passed."""
    BLOCKS = auto()
    """For `tags` alone, since a test that can block needs a share of `alpha`."""
    VOIDS = auto()
    """The scores mean nothing, so the gate fails at once, without a verdict."""


class Guard(ABC):
    name: str
    headline = "the scores alone are not enough to approve"
    """Why a gate is inconclusive if the guard doesn't hold, in a few plain words."""

    def add(self, position: int, pair: Pair) -> None:  # noqa: B027 - some guards look elsewhere
        """Take in a pair that the signals have read, or skipped. `position` is its case's place."""

    @abstractmethod
    def standing(self) -> Standing | None:
        """`None` where the guard has nothing to say. It is asked after every pair, so it must be cheap."""

    @abstractmethod
    def detail(self) -> str:
        """Why it stands as it does, as a clause that fits into a reason."""

    def remedy(self) -> str:
        """What to do if it doesn't hold, as a clause."""
        return ""

    def blames_errors(self) -> bool:
        """Whether it might hold but for errored episodes. The advice then begins with those."""
        return False

    def cause(self) -> Cause:
        """For the gate that it `VOIDS`."""
        return Cause.of(CauseCode.GUARD_FAILED, guard=self.name)

    def doubts(self, signal: Signal) -> bool:
        """Whether it is this signal's approval that the guard objects to."""
        return False


class Guards:
    """Those of one gate. A waived guard is never fed or asked."""

    def __init__(self, guards: Iterable[Guard], waived: Sequence[str]) -> None:
        self._active = [guard for guard in guards if guard.name not in waived]
        self._waived = waived

    def add(self, position: int, pair: Pair) -> None:
        for guard in self._active:
            guard.add(position, pair)

    def that_are(self, *standings: Standing) -> list[Guard]:
        return [guard for guard in self._active if guard.standing() in standings]

    def results(self, *, has_ended: bool) -> list[GuardResult]:
        """Until the gate has ended, most standings can still change, so only the waivers are listed."""
        results = []
        for guard in self._active if has_ended else ():
            standing = guard.standing()
            if standing is Standing.HOLDS:
                results.append(GuardResult(name=guard.name, status="passed", detail=guard.detail()))
            elif standing not in (None, Standing.UNSURE, Standing.PENDING):
                detail = "; ".join(filter(None, [guard.detail(), guard.remedy()]))
                results.append(GuardResult(name=guard.name, status="failed", detail=detail))
        waiver = "the policy switches it off"
        return results + [GuardResult(name=name, status="waived", detail=waiver) for name in self._waived]


def describe_waivers(names: Sequence[str]) -> str:
    if names[1:]:
        return f"The guards {listed(names)} were waived, so those checks were not made."
    return f"The guard {names[0]} was waived, so that check was not made."
