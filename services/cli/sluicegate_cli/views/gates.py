from itertools import islice

from sluicegate.client import Client
from sluicegate.core.errors import NotFound
from sluicegate.core.gate import SignalResult
from sluicegate.core.text.wording import count, dollars
from sluicegate.gate_wording import (
    case_change,
    case_figures,
    case_texts,
    change,
    figure,
    grounds,
    headline_signal,
    interval,
    outcome,
    part_suffix,
    preferences,
    savings,
    side_names,
    signal_name,
    what_differs,
)
from sluicegate.resources import Episode, EpisodeCost, Gate, GateCase, GatePart
from sluicegate_cli.session import Session, command
from sluicegate_cli.terminal import Part, out
from sluicegate_cli.views import words
from sluicegate_cli.views.next_steps import show_how_to_go_on
from sluicegate_cli.views.runs import common_facts

GATE_HEADER = ("Gate", "Outcome", "Cases", "Errored", "Baseline", "Candidate", "Created", "Score", "Notes")
CASE_HEADER = ("Case", "Change", "Delta", "Part at step", "Baseline episode", "Candidate episode", "Tags")

_SIGNAL_HEADER = ("Signal", "Baseline", "Candidate", "Delta", "Bounds", "Errored", "Verdict")
_TITLES = {"approve": "APPROVED", "block": "BLOCKED"}
_WORST_CASES = 3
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
    return f"{signal_name(signal)} {figure(signal, signal.baseline)} to {figure(signal, signal.candidate)}"


def case_row(gate: Gate, case: GateCase) -> list[Part]:
    return [
        case.case_id,
        words.coloured(case.change) if case.compared else ("not compared", "dim"),
        case_change(gate, case) if case.compared else "-",
        str(case.first_difference or "-"),
        case.baseline_episode_id or "-",
        case.candidate_episode_id or "-",
        words.short(", ".join(case.tags), 40),
    ]


def show_gate(session: Session, gate: Gate) -> None:
    state = outcome(gate)
    title = _TITLES.get(state, state.upper())
    out.line((f" {title} ", f"bold reverse {words.colour(state)}"), f" gate {gate.id}{part_suffix(gate)}")
    if gate.ended and not gate.verdict:
        out.prose(f"No verdict: {gate.error}")
    elif gate.reason:
        out.prose(gate.reason)
    if gate.advice:
        out.prose(gate.advice)
    out.line()
    out.table((), [_side_row(gate, "baseline"), _side_row(gate, "candidate")])
    if differs := what_differs(gate):
        out.prose(("Changed    ", "dim"), differs)
    if gate.cases_used and not gate.parts:
        out.line()
        out.table(_SIGNAL_HEADER, (_signal_row(gate, signal) for signal in gate.signals))
        _show_changes(session.client, gate)
    facts = {**_costs(gate), **common_facts(gate)}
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
        out.table(_SIGNAL_HEADER, (_signal_row(gate, signal) for signal in gate.signals))
        _show_changes(session.client, gate)


def show_gate_page(session: Session, gate: Gate) -> None:
    out.line()
    # It may have been applied since it was read.
    show_how_to_go_on(session, session.client.get_gate(gate.id) if gate.shipping else gate)
    if gate.changes.get("worse", 0) > _WORST_CASES:
        out.line(f"All its cases: {command('gates', 'cases', gate.id)}")
    for line in session.where_to_see(f"gates/{gate.id}"):
        out.line(line)


def _side_row(gate: Gate, role: str) -> list[Part]:
    side = gate.spec.get(role) or {}
    name = words.agent_name(getattr(gate, f"{role}_name"), side)
    if "deployment" in side:
        name += f", deployed as {side['deployment']}"
    return [(role.capitalize(), "dim"), name, (getattr(gate, f"{role}_run_id") or "", "dim")]


def _signal_row(gate: Gate, signal: SignalResult) -> list[Part]:
    # A signal can be settled in a gate that then fails, and must not read as its verdict.
    verdict = signal.verdict if gate.verdict else None
    return [
        signal_name(signal),
        figure(signal, signal.baseline),
        figure(signal, signal.candidate),
        change(signal),
        interval(signal),
        (f"{signal.errored:,}/{signal.cases:,}", "red" if signal.errored else ""),
        (f"{verdict or '-'} (advisory)", "dim") if signal.advisory else words.coloured(verdict or "-"),
    ]


def _show_changes(client: Client, gate: Gate) -> None:
    changes = gate.changes
    for ground in grounds(gate):
        out.prose(ground)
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
    if changes.get("worse"):
        out.heading("Worst cases")
        for case in islice(client.list_gate_cases(gate.id, change="worse"), _WORST_CASES):
            _show_case(client, gate, case)
    if changes.get("errored"):
        out.heading("Errors")
        judge_run_id = gate.spec.get("judging", {}).get("pairs")
        run_ids = {
            "baseline": gate.baseline_run_id,
            "candidate": gate.candidate_run_id,
            "judge": judge_run_id,
        }
        for role, run_id in run_ids.items():
            for cause, number in islice(client.get_run(run_id).errors.items() if run_id else (), 3):
                out.block(f"{role}, {count(number, 'episode')}: {words.short(cause, 400)}")


def _show_case(client: Client, gate: Gate, case: GateCase) -> None:
    step = case.first_difference
    out.line(
        "  ",
        (words.short(case.case_id, 60), "bold"),
        f": {case_figures(gate, case)}",
        f"; they part at step {step}" if step else "",
    )
    width = max(40, out.console.width - 16)
    if texts := case_texts(case):
        out.facts({name.lower(): words.short(text, 2 * width) for name, text in texts.items()}, indent=4)
    elif step and case.baseline_episode_id and case.candidate_episode_id:
        try:
            old, new = (
                client.get_episode(case.baseline_episode_id),
                client.get_episode(case.candidate_episode_id),
            )
        except NotFound:  # A run was deleted since.
            return
        asked = {name: old.case.get(name) for name in ("input", "target")}
        facts = {name: words.short(value, width) for name, value in asked.items() if value is not None}
        actions = {"baseline": _action_at(old, step, width), "candidate": _action_at(new, step, width)}
        out.facts(facts | actions, indent=4)


def _action_at(episode: Episode, step: int, width: int) -> str:
    if step > len(episode.steps):
        return f"(had stopped: {episode.stop_reason})"
    return words.action(episode.steps[step - 1].action, width)


def _costs(gate: Gate) -> dict[str, str | None]:
    used = cut_short = None
    if gate.episodes_played or gate.usage.calls:
        used = f"{count(gate.episodes_played, 'episode')}, {words.spending(gate.usage)}"
    if gate.saved and (begun := gate.counts.cancelled - gate.saved.episodes) > 0:
        cut_short = f"{count(begun, 'episode')} under way at the verdict; late replies add to the usage"
    saved = (amounts := savings(gate)) and f"{amounts}, by stopping early"
    old, new = _episode_cost(gate.baseline_cost), _episode_cost(gate.candidate_cost)
    each = f"baseline {old}; candidate {new}" if old and new else None
    return {"Used": used, "Cut short": cut_short, "Saved": saved, "Per episode": each}


def _episode_cost(cost: EpisodeCost | None) -> str:
    if cost is None:
        return ""
    figures = [
        cost.tokens and f"{cost.tokens:,.0f} tokens",
        cost.cost_usd and dollars(cost.cost_usd),
        cost.latency_ms and f"{cost.latency_ms / 1000:,.2f} s",
    ]
    return ", ".join(figure for figure in figures if isinstance(figure, str))
