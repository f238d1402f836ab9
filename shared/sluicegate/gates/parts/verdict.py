"""One verdict from those of a gate's parts."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from sluicegate.core.causes import Cause
from sluicegate.core.text.wording import count
from sluicegate.stats.decision import Remedy
from sluicegate.stats.policy import Verdict


class PartState(NamedTuple):
    outcome: str
    """Its verdict, or else its status."""
    reason: str | None
    advice: str | None = None
    remedies: Sequence[Remedy] = ()
    cause: Cause = Cause()


class Whole(NamedTuple):
    status: Literal["completed", "failed", "cancelled"]
    verdict: Verdict | None
    reason: str
    advice: str | None = None
    remedies: Sequence[Remedy] = ()
    cause: Cause = Cause()


def combine(parts: Mapping[str, PartState], *, early_stop: bool) -> Whole | None:
    """`None` while it depends on parts that haven't ended. A failure waits for them, as one may block."""

    def having(*outcomes: str) -> dict[str, PartState]:
        return {name: part for name, part in parts.items() if part.outcome in outcomes}

    def told(outcome: str) -> str:
        return " ".join(f"Part {name}: {part.reason}" for name, part in having(outcome).items())

    def share(outcome: str) -> str:
        return f"{len(having(outcome)):,} of the {count(len(parts), 'part')}"

    going = having("queued", "running")
    if having("block") and (early_stop or not going):
        return Whole("completed", "block", f"Blocked: the candidate failed {share('block')}. {told('block')}")
    if having("cancelled") and not having("block"):
        return Whole("cancelled", None, told("cancelled"), cause=_first_cause(having("cancelled")))
    if going:
        return None
    if having("failed"):
        return Whole("failed", None, told("failed"), cause=_first_cause(having("failed")))
    if len(having("approve")) == len(parts):
        return Whole("completed", "approve", f"Approved: the candidate passed every part. {told('approve')}")
    advice = " ".join(f"Part {name}: {part.advice}" for name, part in having("inconclusive").items())
    remedies = [
        remedy.model_copy(update={"part": name})
        for name, part in having("inconclusive").items()
        for remedy in part.remedies
    ]
    reason = f"Inconclusive: no part blocked, but {share('inconclusive')} couldn't be settled."
    return Whole("completed", "inconclusive", f"{reason} {told('inconclusive')}", advice, remedies)


def _first_cause(parts: Mapping[str, PartState]) -> Cause:
    """With its path in the whole request, which has the sides and the budget once for all parts."""
    name, part = next(iter(parts.items()))
    cause = part.cause.knowing(part=name)
    if cause.path is None or cause.path.partition(".")[0] in ("baseline", "candidate", "limits"):
        return cause
    return cause.at(f"parts.{name}.{cause.path}")
