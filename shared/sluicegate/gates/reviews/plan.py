"""Puts the score `human` in the place of those that stand in for a person."""

from collections.abc import Collection

from sluicegate.core.case import tag_key
from sluicegate.core.errors import Conflict, InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.gates.pair_scores.protocol import PairPlan
from sluicegate.specs.reviews import ReviewMode, ReviewRecord
from sluicegate.stats.policy import Policy, Signal
from sluicegate.stats.signals import HUMAN, signals_of
from sluicegate.store.database import Session
from sluicegate.store.tables import GateRow

QUESTIONS: dict[ReviewMode, str] = {"each": "Is this reply right?", "pairwise": "Which reply is better?"}

_SOURCE: JsonObject = {"scorer": "people", "version": "1", "settings": {}, "gateable": True}


class ReviewPlan(PairPlan):
    def __init__(self, review: ReviewRecord) -> None:
        self._review, self.scores = review, {HUMAN: _SOURCE}

    async def store(self, session: Session, gate: GateRow, order: Collection[str]) -> None:
        gate.spec = gate.record.replacing(review=self._review).stored()
        gate.awaits_people = False


def with_people(policy: Policy, replaced: Collection[str], mode: ReviewMode) -> Policy:
    """Signals that become the same one keep the strictest of their settings."""
    signals: dict[tuple[str, str | None, bool], Signal] = {}
    for signal in signals_of(policy):
        if signal.score in replaced:
            signal = _for_people(signal, mode)
        key = signal.score, signal.tag and tag_key(signal.tag), signal.counts
        signals[key] = _stricter(signals[key], signal) if key in signals else signal
    return policy.model_copy(update={"signals": [*signals.values()]})


def people_decide(policy: Policy) -> bool:
    return any(signal.score == HUMAN and not signal.advisory for signal in signals_of(policy))


def _for_people(signal: Signal, mode: ReviewMode) -> Signal:
    if signal.scale == "ratio" and not signal.advisory:
        raise Conflict(f"the signal {signal.label} is a ratio, so its margin can't apply to people's marks")
    if signal.minimum and mode == "pairwise" and not signal.advisory:
        raise InvalidInput(
            f"the signal {signal.label} has a minimum, which a preference can't show; use `each`",
            field="mode",
        )
    return signal.model_copy(update={"score": HUMAN, "better": "higher", "scale": "difference"})


def _stricter(one: Signal, other: Signal) -> Signal:
    if one.advisory != other.advisory:
        return other if one.advisory else one
    tolerance = min(one.tolerance, other.tolerance)
    caught = min(one.tolerance + one.margin, other.tolerance + other.margin)
    settings = {
        "tolerance": tolerance,
        "margin": round(caught - tolerance, 12),
        "minimum": max(one.minimum or 0, other.minimum or 0) or None,
        "max_regressions": min(one.max_regressions or 0, other.max_regressions or 0) if one.counts else None,
    }
    return one.model_copy(update=settings)
