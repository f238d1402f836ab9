"""One verdict from those of a gate's parts."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from sluicegate.core.gate.policy import Verdict


class PartState(NamedTuple):
    outcome: str
    """Its verdict, or else its status."""
    reason: str | None
    advice: str | None


class Whole(NamedTuple):
    status: Literal["completed", "failed", "cancelled"]
    verdict: Verdict | None
    reason: str
    advice: str | None = None


def combine(parts: Mapping[str, PartState], *, early_stop: bool) -> Whole | None:
    """`None` while it depends on parts that haven't ended. A failure waits for them, as one may block."""

    def having(*outcomes: str) -> dict[str, PartState]:
        return {name: part for name, part in parts.items() if part.outcome in outcomes}

    def told(outcome: str) -> str:
        return " ".join(f"Part {name}: {part.reason}" for name, part in having(outcome).items())

    going = having("queued", "running")
    if having("block") and (early_stop or not going):
        return Whole("completed", "block", told("block"))
    if having("cancelled") and not having("block"):
        return Whole("cancelled", None, told("cancelled"))
    if going:
        return None
    if having("failed"):
        return Whole("failed", None, told("failed"))
    if len(having("approve")) == len(parts):
        return Whole("completed", "approve", f"Approved, as every part is. {told('approve')}")
    advice = " ".join(f"Part {name}: {part.advice}" for name, part in having("inconclusive").items())
    return Whole("completed", "inconclusive", told("inconclusive"), advice)
