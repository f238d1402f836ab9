"""Several candidates against one baseline: a gate for each, which share its episodes and the error rate."""

from collections.abc import Sequence
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.wording import count, listed
from sluicegate.core.values import JsonObject
from sluicegate.resources import Gate
from sluicegate.stats.explaining.account import error_rate
from sluicegate.wording.command_line import with_flags
from sluicegate.wording.gates import change, means, outcome, signal_name
from sluicegate.wording.verdicts import what_happened, what_to_do
from sluicegate_cli.output.exits import Exit, exit_for_gate
from sluicegate_cli.output.terminal import out, print_json
from sluicegate_cli.views import words

_MOST = 50


def take_candidates(body: JsonObject, flagged: Sequence[str] | None) -> list[tuple[Any, str | None]]:
    """For each candidate: what the spec says of it, and what a flag says. Flags replace the spec's list."""
    in_spec = body.pop("candidates", None)
    if in_spec is not None and "candidate" in body:
        raise InvalidInput("give `candidate` or `candidates`, not both")
    if in_spec is not None and not (isinstance(in_spec, list) and in_spec):
        raise InvalidInput("must be a list of sides", field="candidates")
    if flagged:
        found: list[tuple[Any, str | None]] = [(body.get("candidate"), name) for name in flagged]
    else:
        found = [(side, None) for side in in_spec or [body.get("candidate")]]
    if len(found) > _MOST:
        raise InvalidInput(f"one command takes at most {_MOST}", field="candidates")
    return found


def exit_for_all(gates: Sequence[Gate]) -> Exit:
    codes = {exit_for_gate(gate) for gate in gates}
    return next((code for code in (Exit.BLOCKED, Exit.FAILED, Exit.INCONCLUSIVE) if code in codes), Exit.OK)


def show_one_table(gates: Sequence[Gate], *, as_json: bool) -> None:
    if as_json:
        print_json([gate.model_dump(mode="json") for gate in gates])
        return
    passed = [words.short(gate.candidate_name, 50) for gate in gates if gate.verdict == "approve"]
    out.prose(
        f"Approved against {gates[0].baseline_name}: {len(passed):,} of {count(len(gates), 'candidate')}",
        f" ({listed(passed)})." if passed else ".",
    )
    out.line()
    header = ("Candidate", "Outcome", "Signal", "Baseline", "Candidate", "Delta", "Cases", "Gate")
    out.table(header, map(_row, gates))
    for gate in gates:
        out.heading(f"{gate.candidate_name} ({gate.id})")
        out.block(with_flags(" ".join(filter(None, [what_happened(gate), what_to_do(gate)]))))
    if (policy := gates[0].record.policy).is_test:
        out.line()
        rate = error_rate(policy.alpha)
        out.prose(("How sure: ", "dim"), f"The candidates share one error rate, so each is tested at {rate}.")


def _row(gate: Gate) -> list[Any]:
    deciding = [signal for signal in gate.signals if not signal.advisory]
    shown = next(
        (signal for signal in deciding if signal.verdict == gate.verdict), next(iter(deciding), None)
    )
    figures = [signal_name(shown), *means(shown), change(shown)] if shown else []
    name, cases = words.short(gate.candidate_name, 50), f"{gate.cases_used:,}/{gate.cases_total:,}"
    return [name, words.coloured(outcome(gate)), *(figures or ["-"] * 4), cases, gate.id]
