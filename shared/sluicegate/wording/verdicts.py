"""A verdict for someone who hasn't read the manual: what happened, what to do, and then how sure it is."""

from sluicegate.core.text.wording import count, percent, sentence
from sluicegate.resources import Gate
from sluicegate.stats import SignalResult
from sluicegate.wording.gates import change, means, progress, signal_name

_TOUCHING = 0.01
"""An interval that ends this near the tolerance looks as if it reached it."""

_DRIFT = {
    "approve": "The deployment still does about as well as when its reference was recorded.",
    "block": "The deployment does worse now than when its reference was recorded.",
    "inconclusive": "The check couldn't tell whether the deployment has got worse.",
}


def what_happened(gate: Gate) -> str:
    if not gate.ended:
        waits = " It is waiting for people to answer its reviews." if gate.awaits_people else ""
        return f"No verdict yet, after {progress(gate)}.{waits}"
    if gate.verdict and gate.reason:
        return drift_reason(gate.verdict, gate.reason) if _checks_drift(gate) else gate.reason
    if gate.cause and gate.cause.stopped_early:
        return "This part was stopped early, because another part blocked the candidate."
    ended = "was cancelled" if gate.status == "cancelled" else "failed"
    cause = sentence(f"cause: {gate.error}")
    return f"The gate {ended} before it had a verdict, so nothing was approved. {cause}"


def drift_reason(verdict: str, reason: str) -> str:
    """A check's own `reason` speaks of a baseline and a candidate."""
    roles = "Here the baseline is that reference, and the candidate is the deployment today."
    return f"{_DRIFT[verdict]} {roles} {reason}"


def _checks_drift(gate: Gate) -> bool:
    return gate.record.block_alpha is not None and gate.record.part_of is None


def what_to_do(gate: Gate) -> str | None:
    """`next_steps` has the commands, and all that is said of a gate without a verdict."""
    if gate.advice or gate.verdict is None or gate.record.part_of:
        return gate.advice
    if _checks_drift(gate):
        look = "Read the cases that got worse, and find out what changed in the model or its server."
        return look if gate.verdict == "block" else None
    if gate.override or gate.verdict == "inconclusive":
        return None
    if gate.verdict == "block":
        read = "Read the cases that got worse, then mend" if gate.changes.get("worse") else "Mend"
        if gate.parts:
            read = "Look into the part that blocked, then mend"
        return f"Don't ship this. {read} the candidate and gate again."
    return None if gate.may_ship or gate.shipping else "Don't ship it yet: this approval needs an override."


def grounds(gate: Gate) -> list[str]:
    """What each block rests on, wherever the interval alone would seem to allow the candidate."""
    blocked = [
        s for s in gate.signals if s.verdict == "block" and not s.advisory and s.max_regressions is None
    ]
    return [
        f"The range shown for {signal_name(signal)} reaches, or nearly reaches, what the policy allows, "
        f"but it is only a guide. {_ground(gate, signal)}"
        for signal in blocked
        if gate.verdict == "block" and _reaches_tolerance(signal)
    ]


def _reaches_tolerance(signal: SignalResult) -> bool:
    low, high = (
        (signal.ratio.lower - 1, signal.ratio.upper - 1) if signal.ratio else (signal.lower, signal.upper)
    )
    least_loss = (low or 0) if signal.better == "lower" else -(high or 0)
    return least_loss < signal.tolerance + _TOUCHING


def _ground(gate: Gate, signal: SignalResult) -> str:
    if signal.evidence and (last := signal.evidence[-1]).block >= 1:
        read = count(last.cases, "case" if gate.rounds_used is None else "pair")
        return f"The block comes from a separate test, which had enough evidence after {read}."
    if signal.minimum and signal.candidate is not None and signal.candidate < signal.minimum:
        return (
            f"The block comes from the minimum of {signal.minimum:g}, "
            f"as the candidate's mean is {signal.candidate:.4g}."
        )
    tolerance = percent(signal.tolerance) if signal.scale == "ratio" else f"{signal.tolerance:g}"
    margin = " and the margin" if gate.record.policy.is_test else ""
    return (
        f"The block comes from the means, which went from {' to '.join(means(signal))} ({change(signal)}), "
        f"past the tolerance of {tolerance}{margin}."
    )
