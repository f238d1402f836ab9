"""A gate's policy, from a spec and from flags."""

from dataclasses import dataclass
from typing import Annotated, Literal

from sluicegate.client import Client
from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.signals import TRAJECTORY, resolve_signals
from sluicegate.core.values import JsonObject
from sluicegate_cli.flags import POLICY, FileFlags, section
from sluicegate_cli.options import flag, given
from sluicegate_cli.specs import Draft


@dataclass(frozen=True, slots=True)
class PolicyFlags:
    rule: Annotated[
        Literal["sequential", "threshold"] | None,
        flag(POLICY, "RULE", "`sequential`, a test that stops when it knows; or `threshold`, plain means."),
    ] = None
    signal: Annotated[
        list[str] | None, flag(POLICY, "SCORE", "A score to compare, in place of the default. Repeatable.")
    ] = None
    tolerance: Annotated[float | None, flag(POLICY, "DROP", "The drop that you accept in each signal.")] = (
        None
    )
    margin: Annotated[float | None, flag(POLICY, "DROP", "The further drop that must be caught (0.05).")] = (
        None
    )
    alpha: Annotated[float | None, flag(POLICY, "RATE", "How often a verdict may be wrong (0.05).")] = None
    early_stop: Annotated[
        bool | None, flag(POLICY, None, "Stop at the verdict (the default).", "--early-stop/--no-early-stop")
    ] = None


def set_policy(draft: Draft, flags: PolicyFlags, reading: FileFlags, client: Client) -> None:
    changes = given(rule=flags.rule, alpha=flags.alpha, early_stop=flags.early_stop)
    policy = section(draft.body, "policy")
    policy.update(changes | given(min_cases=reading.min_cases, seed=reading.seed))
    if flags.signal:
        policy["signals"] = [each for score in flags.signal for each in _signals_for(score, policy)]
    if drops := given(tolerance=flags.tolerance, margin=flags.margin):
        signals = policy.get("signals")
        signals = _default_signals(draft, client) if signals is None else signals
        if isinstance(signals, list):
            policy["signals"] = [each | drops if isinstance(each, dict) else each for each in signals]


def _default_signals(draft: Draft, client: Client) -> list[JsonObject]:
    """Spelling out `task` alone would drop `trajectory`, which only the server knows to be there."""
    client.estimate_gate(draft.body)
    scores = ["task", TRAJECTORY]
    try:
        client.estimate_gate(draft.body | {"policy": {"signals": [{"score": TRAJECTORY}]}})
    except InvalidInput as error:
        if error.field != "policy.signals.0.score":
            raise
        scores.remove(TRAJECTORY)
    return [signal.model_dump() for signal in resolve_signals(Policy(), scores, scores).signals or ()]


def _signals_for(score: str, policy: JsonObject) -> list[JsonObject]:
    """What the spec says of that score, so that choosing a signal doesn't loosen it."""
    listed = policy["signals"] if isinstance(policy.get("signals"), list) else []
    found = [each for each in listed if isinstance(each, dict) and each.get("score") == score]
    return [each | {"advisory": False} for each in found] or [{"score": score}]
