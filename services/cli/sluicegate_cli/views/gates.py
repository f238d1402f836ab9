from collections.abc import Sequence

from sluicegate.client import Client
from sluicegate.core.scoring.pair_costs import methods_in_words
from sluicegate.core.scoring.usage import TOKENS
from sluicegate.core.text.wording import count
from sluicegate.resources import Gate, GatePart
from sluicegate.stats import SignalResult
from sluicegate.wording.agents import match_of
from sluicegate.wording.command_line import with_flags
from sluicegate.wording.errors import error_lines, no_calls
from sluicegate.wording.gates import (
    change,
    episode_costs,
    guards_by_status,
    headline_signal,
    interval,
    means,
    notices,
    other_score_rows,
    outcome,
    part_suffix,
    preferences,
    reused_plays,
    savings,
    side_names,
    signal_name,
    signal_verdict,
    what_differs,
)
from sluicegate.wording.verdicts import grounds, what_happened, what_to_do
from sluicegate_cli.output.terminal import Part, out
from sluicegate_cli.session import Session, command
from sluicegate_cli.views import words
from sluicegate_cli.views.breakdowns import show_regressions
from sluicegate_cli.views.cases import WORST_CASES, show_worst_cases
from sluicegate_cli.views.next_steps import show_how_to_go_on
from sluicegate_cli.views.reviews import show_agreement
from sluicegate_cli.views.runs import common_facts

GATE_HEADER = ("Gate", "Outcome", "Cases", "Errored", "Baseline", "Candidate", "Created", "Score", "Notes")

_SIGNAL_HEADER = ("Signal", "Baseline", "Candidate", "Delta", "Bounds", "Errored", "Verdict")
_OTHERS_HEADER = ("Not deciding", "Baseline", "Candidate", "Delta")
_TITLES = {"approve": "APPROVED", "block": "BLOCKED"}
_MOST_CHECKS = 5


def gate_row(gate: Gate) -> list[Part]:
    return [
        gate.id,
        words.coloured(outcome(gate)),
        f"{gate.cases_used:,}/{gate.cases_total:,}",
        words.errored(gate.cases_errored),
        *side_names(gate, 50),
        words.when(gate.created_at),
        _headline(gate),
        "; ".join(filter(None, [what_differs(gate), common_facts(gate)["Labels"]])),
    ]


def _headline(gate: Gate) -> str:
    signal = headline_signal(gate)
    if signal is None or signal.delta is None:
        return "-"
    return f"{signal_name(signal)} {' to '.join(means(signal))}"


def show_gate(session: Session, gate: Gate) -> None:
    state = outcome(gate)
    title = _TITLES.get(state, state.upper())
    out.line((f" {title} ", f"bold reverse {words.colour(state)}"), f" gate {gate.id}{part_suffix(gate)}")
    out.message(what_happened(gate))
    if advice := what_to_do(gate):
        out.prose(("What to do: ", "bold"), with_flags(advice))
    for notice in notices(gate):
        out.prose(("Notice: ", "yellow"), notice)
    if gate.statistics:
        out.prose(("How sure: ", "dim"), with_flags(gate.statistics))
    out.line()
    out.table((), [_side_row(gate, "baseline"), _side_row(gate, "candidate")])
    if differs := what_differs(gate):
        out.prose(("Changed    ", "dim"), differs)
    if gate.cases_used and not gate.parts:
        out.line()
        _show_scores(gate)
        _show_changes(session.client, gate)
        show_agreement(gate.agreement)
    _show_errors(gate)
    facts = {
        "Match": match_of(gate.record.environment),
        "Guards": guards_by_status(gate),
        **_costs(gate),
        **common_facts(gate),
    }
    if any(facts.values()):
        out.line()
        out.facts(facts)
    for part in gate.parts:
        _show_part(session, part)


def _show_part(session: Session, part: GatePart) -> None:
    gate = session.client.get_gate(part.gate_id)
    out.line()
    out.line((f"Part {part.name}", "bold"), ": ", words.coloured(outcome(gate)), (f"  {gate.id}", "dim"))
    if gate.cases_used:
        _show_scores(gate)
        _show_changes(session.client, gate)
    _show_errors(gate)


def show_gate_page(session: Session, gate: Gate, file_flags: Sequence[str] = ()) -> None:
    out.line()
    # It may have been applied since it was read.
    show_how_to_go_on(session, session.client.get_gate(gate.id) if gate.shipping else gate, file_flags)
    if gate.changes.get("worse", 0) > WORST_CASES:
        out.line(f"All its cases: {command('gates', 'cases', gate.id)}")
    for line in session.where_to_see(f"gates/{gate.id}"):
        out.line(line)


def _side_row(gate: Gate, role: str) -> list[Part]:
    side = gate.record.sides[role]
    name = words.agent_name(getattr(gate, f"{role}_name"), side.root)
    if label := gate.record.side_labels.get(role):
        name += f" ({label})"
    if side.deployment:
        name += f", deployed as {side.deployment}"
    return [(role.capitalize(), "dim"), name, (getattr(gate, f"{role}_run_id") or "", "dim")]


def _show_scores(gate: Gate) -> None:
    out.table(_SIGNAL_HEADER, (_signal_row(gate, signal) for signal in gate.signals))
    if others := other_score_rows(gate):
        out.line()
        out.table(_OTHERS_HEADER, ([words.short(name, 60), *figures] for name, *figures in others))


def _signal_row(gate: Gate, signal: SignalResult) -> list[Part]:
    verdict = signal_verdict(gate, signal) or "undecided"
    return [
        signal_name(signal),
        *means(signal),
        change(signal),
        interval(signal),
        (f"{signal.errored:,}/{signal.cases:,}", "red" if signal.errored else ""),
        (f"{verdict} (advisory)", "dim") if signal.advisory else words.coloured(verdict),
    ]


def _show_changes(client: Client, gate: Gate) -> None:
    changes = gate.changes
    for ground in grounds(gate):
        out.message(ground)
    out.line()
    out.line(
        f"Of {count(gate.cases_used, 'case')} read, {changes.get('worse', 0):,} got worse, "
        f"{changes.get('better', 0):,} got better and {changes.get('errored', 0):,} errored."
    )
    if said := preferences(gate):
        out.prose(said)
    if regressed := [check for check in gate.checks if check.worse > check.better]:
        regressed.sort(key=lambda check: check.better - check.worse)
        out.heading("Checks that regressed")
        rows = (
            [
                check.check,
                f"worse in {check.worse:,}" + (f", better in {check.better:,}" if check.better else ""),
            ]
            for check in regressed[:_MOST_CHECKS]
        )
        out.table((), rows, indent=2)
        if len(regressed) > _MOST_CHECKS:
            out.line((f"  and {len(regressed) - _MOST_CHECKS:,} more", "dim"))
    if changes.get("worse") or changes.get("errored"):
        show_regressions(client, gate)
    if changes.get("worse"):
        show_worst_cases(client, gate)


def _show_errors(gate: Gate) -> None:
    """A pair that a guard errored has no error of its own. The reason tells of those."""
    if lines := error_lines(gate):
        out.heading("Errors")
        for line in lines:
            out.block(line)


def _costs(gate: Gate) -> dict[str, str | None]:
    used = cut_short = None
    if gate.episodes_played or gate.usage.calls:
        used = f"{count(gate.episodes_played, 'episode')}, {words.spending(gate.usage, no_calls(gate))}"
    # A stored run's cancelled episodes may have been stopped by another gate.
    plays_both = gate.counts.scored + gate.counts.errored <= gate.episodes_played
    if plays_both and gate.saved and (begun := gate.counts.cancelled - gate.saved.episodes) > 0:
        cut_short = f"{count(begun, 'episode')} under way at the verdict; late replies add to the usage"
    saved = (amounts := savings(gate)) and f"{amounts}, by stopping early"
    return {
        "Used": used,
        "Reused": reused_plays(gate),
        "Cut short": cut_short,
        "Saved": saved,
        "Per episode": _per_episode(gate),
        "Pricing": methods_in_words(gate.cost_methods),
    }


def _per_episode(gate: Gate) -> str | None:
    costs = episode_costs(gate, "unknown")
    old, new = (
        ", ".join(
            f"{figures[side]} tokens" if name == TOKENS else figures[side] for name, figures in costs.items()
        )
        for side in (0, 1)
    )
    return (
        f"baseline {old}; candidate {new}" if costs and gate.baseline_cost and gate.candidate_cost else None
    )
