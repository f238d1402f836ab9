"""A gate's policy, from a spec and from flags."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from sluicegate.client import Client
from sluicegate.core.values import JsonObject
from sluicegate.stats.policy import WaivableGuard
from sluicegate_cli.parsing.options import flag, given, json_or_text, text_pairs
from sluicegate_cli.requests.flags import POLICY, FileFlags, section
from sluicegate_cli.requests.specs import Draft

MaxRounds = Annotated[int | None, flag(POLICY, "N", "With --rule rounds: the most rounds to play.")]

_BEFORE_SETTING = re.compile(r",\s*(?=[\w-]+=)")


@dataclass(frozen=True, slots=True)
class PolicyFlags:
    rule: Annotated[
        Literal["sequential", "rounds", "threshold"] | None,
        flag(
            POLICY,
            "RULE",
            "`sequential`, a test that stops when it knows; `rounds`, which replays a small suite; "
            "or `threshold`, plain means.",
        ),
    ] = None
    signal: Annotated[
        list[str] | None,
        flag(
            POLICY,
            "SCORE",
            "A score to compare, in place of the default, with any settings: `usage.cost`, "
            "`error_rate,better=lower`, `task,tag=safety,max_regressions=0`. Repeatable.",
        ),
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
    max_rounds: MaxRounds = None
    paired_seeds: Annotated[
        bool | None, flag(POLICY, None, "Send both sides the same seeds, for less noise.", "--paired-seeds")
    ] = None
    waive: Annotated[
        list[str] | None,
        flag(POLICY, "GUARD", f"Switch off a guard: {', '.join(get_args(WaivableGuard))}. Repeatable."),
    ] = None


def set_policy(draft: Draft, flags: PolicyFlags, reading: FileFlags, client: Client) -> None:
    changes = given(rule=flags.rule, alpha=flags.alpha, early_stop=flags.early_stop)
    changes |= given(max_rounds=flags.max_rounds, paired_seeds=flags.paired_seeds)
    policy = section(draft.body, "policy")
    policy.update(changes | given(min_cases=reading.min_cases, seed=reading.seed))
    if flags.waive and isinstance(waived := policy.get("waive", []), list):
        policy["waive"] = [*waived, *flags.waive]
    drops = given(tolerance=flags.tolerance, margin=flags.margin)
    if flags.signal:
        policy["signals"] = [each for text in flags.signal for each in _signals_for(text, policy, drops)]
    elif drops:
        signals = policy.get("signals")
        if signals is None:  # Only the server knows which scores the sides will have.
            signals = client.estimate_gate(draft.body).signals
        if isinstance(signals, list):
            policy["signals"] = [each | drops if isinstance(each, dict) else each for each in signals]


def _signals_for(text: str, policy: JsonObject, drops: JsonObject) -> list[JsonObject]:
    """With what the spec says of that score, so that choosing a signal doesn't loosen it."""
    score, *pairs = _BEFORE_SETTING.split(text)
    settings = {
        name.replace("-", "_"): value if name == "tag" else json_or_text(value)
        for name, value in text_pairs(pairs, "--signal").items()
    }
    chosen = given(score=score, tag=settings.get("tag"))
    listed = policy["signals"] if isinstance(policy.get("signals"), list) else []
    found = [each for each in listed if isinstance(each, dict) and chosen.items() <= each.items()]
    return [each | drops | settings for each in [each | {"advisory": False} for each in found] or [chosen]]
