"""Several candidates against one baseline: a gate for each, which share its episodes and the error rate."""

from collections.abc import Sequence
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate.policy import Policy
from sluicegate.core.values import JsonObject
from sluicegate.gate_wording import change, figure, outcome, reason
from sluicegate.resources import Gate
from sluicegate_cli.exits import Exit, exit_for_gate
from sluicegate_cli.terminal import out, print_json
from sluicegate_cli.views import words

_MOST = 50


def take_candidates(body: JsonObject, flagged: Sequence[str] | None) -> list[tuple[Any, str | None]]:
    """For each candidate: what the spec says of it, and what a flag says. Flags replace the spec's list."""
    listed = body.pop("candidates", None)
    if listed is not None and "candidate" in body:
        raise InvalidInput("give `candidate` or `candidates`, not both")
    if listed is not None and not (isinstance(listed, list) and listed):
        raise InvalidInput("must be a list of sides", field="candidates")
    if flagged:
        found: list[tuple[Any, str | None]] = [(body.get("candidate"), name) for name in flagged]
    else:
        found = [(side, None) for side in listed or [body.get("candidate")]]
    if len(found) > _MOST:
        raise InvalidInput(f"one command takes at most {_MOST}", field="candidates")
    return found


def share_alpha(body: JsonObject, tries: int) -> None:
    """Shipping whichever passes is several tries, so each gets its part of the error rate."""
    body.setdefault("policy", {}).setdefault("alpha", Policy().alpha)
    for holder in (body, *(body.get("parts") or {}).values()):
        policy = holder.get("policy") or {}
        if isinstance(policy.get("alpha"), int | float):
            holder["policy"] = policy | {"alpha": policy["alpha"] / tries}


def exit_for_all(gates: Sequence[Gate]) -> Exit:
    codes = {exit_for_gate(gate) for gate in gates}
    return next((code for code in (Exit.BLOCKED, Exit.FAILED, Exit.INCONCLUSIVE) if code in codes), Exit.OK)


def show_one_table(gates: Sequence[Gate], *, as_json: bool) -> None:
    if as_json:
        print_json([gate.model_dump(mode="json") for gate in gates])
        return
    out.line(f"Against {gates[0].baseline_name}, each at an error rate of {gates[0].policy['alpha']:.3g}:")
    out.line()
    header = ("Candidate", "Outcome", "Signal", "Baseline", "Candidate", "Delta", "Cases", "Gate")
    out.table(header, map(_row, gates))
    for gate in gates:
        out.heading(f"{gate.candidate_name} ({gate.id})")
        out.block(" ".join(filter(None, [reason(gate), gate.advice])))


def _row(gate: Gate) -> list[Any]:
    deciding = [signal for signal in gate.signals if not signal.advisory]
    shown = next(
        (signal for signal in deciding if signal.verdict == gate.verdict), next(iter(deciding), None)
    )
    figures = (
        [shown.score, figure(shown, shown.baseline), figure(shown, shown.candidate), change(shown)]
        if shown
        else []
    )
    name, cases = words.short(gate.candidate_name, 50), f"{gate.cases_used:,}/{gate.cases_total:,}"
    return [name, words.coloured(outcome(gate)), *(figures or ["-"] * 4), cases, gate.id]
