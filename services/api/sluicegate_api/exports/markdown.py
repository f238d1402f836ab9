"""A gate as GitHub-flavoured Markdown, for a comment on a pull request."""

import re
from collections.abc import Callable, Iterable, Sequence

from sluicegate import gate_wording
from sluicegate.core.text.wording import dollars, shortened, whole
from sluicegate.resources import Gate, GateCase

_HEADLINES = {
    "approve": "Approved",
    "block": "Blocked",
    "inconclusive": "Inconclusive",
    "failed": "Failed, with no verdict",
    "cancelled": "Cancelled, with no verdict",
}
_SCOPE = "A verdict by rounds holds on these cases, and shows nothing about others."
_UNKNOWN = "n/a"
_MOST_CHECKS = 20
_MOST_REPLIES = 10
_LONGEST_REPLY = 600
_LONGEST_CELL = 120
_LONGEST_PARAGRAPH = 3000
# Inline markup, the start of a bare link, and what would begin a list or a rule.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=](?!\d)|(?<=\d)[.)](?= )",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"(@|#(?=\d))")


def markdown_report(gate: Gate, regressed: Sequence[GateCase]) -> str:
    """`regressed` holds the cases to list, the largest drop first."""
    baseline, candidate = gate_wording.side_names(gate, _LONGEST_CELL)
    blocks = [
        f"## sluicegate{_text(gate_wording.part_suffix(gate))}: "
        f"{_HEADLINES.get(gate_wording.outcome(gate), 'No verdict yet')}",
        f"Candidate **{_text(candidate)}** against baseline **{_text(baseline)}**.",
        f"They differ in {_paragraph(differs)}." if (differs := gate_wording.what_differs(gate)) else "",
        _paragraph(gate_wording.reason(gate)),
        f"**What would settle it:** {_paragraph(gate.advice)}" if gate.advice else "",
        *(f"> **Warning:** {_paragraph(warning)}" for warning in gate.warnings),
        _table(
            "Parts", ["Part", "Outcome"], ([part.name, part.verdict or part.status] for part in gate.parts)
        ),
        _signals(gate),
        *map(_paragraph, gate_wording.grounds(gate)),
        _paragraph(gate_wording.preferences(gate) or ""),
        _changes(gate),
        _checks(gate),
        _cases(gate, regressed),
        *(_replies(case) for case in regressed[:_MOST_REPLIES]),
        _costs(gate),
        _paragraph(" ".join(gate_wording.spending(gate))),
        _SCOPE if gate.rounds_used is not None else "",
        f"Gate `{gate.id}`" + ("." if gate.parts else f", {gate.policy['rule']} rule."),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _signals(gate: Gate) -> str:
    rows = (
        [
            gate_wording.signal_name(signal, marks_advisory=True),
            gate_wording.figure(signal, signal.baseline, _UNKNOWN),
            gate_wording.figure(signal, signal.candidate, _UNKNOWN),
            gate_wording.change(signal, _UNKNOWN),
            gate_wording.interval(signal, _UNKNOWN),
            f"{signal.cases:,}" + (f" ({signal.errored:,} errored)" if signal.errored else ""),
            signal.verdict or "open",
        ]
        for signal in gate.signals
    )
    return _table(
        "Signals", ["Signal", "Baseline", "Candidate", "Delta", "Interval", "Cases", "Verdict"], rows
    )


def _changes(gate: Gate) -> str:
    counts = ", ".join(f"{count:,} {change}" for change, count in gate.changes.items() if count)
    return f"Cases read: {counts}." if counts else ""


def _checks(gate: Gate) -> str:
    worse = [check for check in gate.checks if check.worse]
    rows = ([check.check, f"{check.worse:,}", f"{check.better:,}"] for check in worse[:_MOST_CHECKS])
    title = _title("Regressed checks", _MOST_CHECKS, len(worse))
    return _table(title, ["Check", "Cases worse", "Cases better"], rows)


def _cases(gate: Gate, regressed: Sequence[GateCase]) -> str:
    rows = (
        [
            case.case_id,
            gate_wording.case_change(gate, case, _UNKNOWN),
            _parting(case),
            ", ".join(case.regressed_checks),
        ]
        for case in regressed
    )
    title = _title("Regressed cases", len(regressed), gate.changes.get("worse", 0))
    return _table(title, ["Case", "Delta", "Trajectories part at", "Regressed checks"], rows)


def _replies(case: GateCase) -> str:
    texts = gate_wording.case_texts(case)
    lines = [f"- **{name}:** {_text(text, _LONGEST_REPLY)}" for name, text in texts.items()]
    return "\n".join([f"#### {_text(case.case_id)}\n", *lines]) if lines else ""


def _parting(case: GateCase) -> str:
    if case.first_difference is not None:
        return f"step {case.first_difference}"
    return "same actions" if case.baseline_episode_id and case.candidate_episode_id else _UNKNOWN


def _costs(gate: Gate) -> str:
    figures: list[tuple[str, str, Callable[[float | None, str], str]]] = [
        ("Tokens", "tokens", whole),
        ("Cost", "cost_usd", dollars),
        ("Model latency (ms)", "latency_ms", whole),
    ]
    rows = []
    for title, name, spell in figures:
        old, new = (getattr(side, name, None) for side in (gate.baseline_cost, gate.candidate_cost))
        if old or new:
            change = f"{new / old - 1:+.0%}" if old and new is not None else _UNKNOWN
            rows.append([title, spell(old, _UNKNOWN), spell(new, _UNKNOWN), change])
    return _table("Cost and latency", ["For one episode", "Baseline", "Candidate", "Change"], rows)


def _title(title: str, shown: int, total: int) -> str:
    return f"{title} (the worst {shown} of {total:,})" if total > shown else title


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = [f"| {' | '.join(map(_text, row))} |" for row in rows]
    return (
        "\n".join([f"### {title}\n", f"| {' | '.join(header)} |", "|" + "---|" * len(header), *body])
        if body
        else ""
    )


def _paragraph(text: str) -> str:
    return _text(text, _LONGEST_PARAGRAPH)


def _text(text: str, longest: int = _LONGEST_CELL) -> str:
    """One line that renders as it reads, and links to nothing and nobody."""
    line = shortened(" ".join("".join(char if char.isprintable() else " " for char in text).split()), longest)
    # Forges find mentions and issue numbers after rendering, so a backslash can't hide them.
    return _REFERENCE.sub("\\1\u200b", _MARKUP.sub(r"\\\g<0>", line))
