"""Gates as GitHub-flavoured Markdown, for one comment on a pull request."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS
from sluicegate.resources import Gate
from sluicegate.wording import gates as gate_wording
from sluicegate.wording.agents import match_of
from sluicegate.wording.command_line import with_flags
from sluicegate.wording.errors import error_lines
from sluicegate.wording.verdicts import grounds, what_happened, what_to_do
from sluicegate_api.exports.markdown_cases import case_blocks
from sluicegate_api.exports.markdown_text import LONGEST_CELL, UNKNOWN, table, text, title
from sluicegate_api.exports.reported import Reported

_HEADLINES = {
    "approve": "Approved",
    "block": "Blocked",
    "inconclusive": "Inconclusive",
    "failed": "Failed, with no verdict",
    "cancelled": "Cancelled, with no verdict",
}
_USAGE_NAMES = {TOKENS: "Tokens", COST: "Cost", LATENCY: "Model latency"}
_SCOPE = "A verdict by rounds holds on these cases, and shows nothing about others."
MOST_BYTES = 60_000
"""GitHub takes 65,536 characters, and whoever posts it may add a few lines."""
_SHORTENED = "This report was shortened to fit a comment. The HTML report has the rest."


class _Detail(NamedTuple):
    """How much is told of each gate."""

    cases: int
    stories: int
    longest_reply: int
    longest_paragraph: int
    has_background: bool = True
    """The tables and sentences that don't say what broke."""
    has_every_part: bool = True
    """If not, a part that was approved or stopped early is only listed."""


_DETAILS = (
    _Detail(20, 10, 600, 3000),
    _Detail(10, 5, 400, 1500),
    _Detail(5, 3, 300, 1000, has_background=False),
    _Detail(3, 1, 200, 500, has_background=False, has_every_part=False),
)
_BRIEFEST_NAME, _BRIEFEST_NOTICE = 50, 200


def markdown_report(reported: Sequence[Reported]) -> str:
    """With as much detail as fits. Every gate's verdict is always there."""
    for detail in _DETAILS:
        if report := _fitting(
            chain(_blocks(reported, detail), [] if detail is _DETAILS[0] else [_SHORTENED])
        ):
            return report
    return _verdicts_alone([each.gate for each in reported if each is reported[0] or not _is_part(each.gate)])


def _blocks(reported: Sequence[Reported], detail: _Detail) -> Iterator[str]:
    """A notice is given once, though a gate's parts and several candidates' gates all have it."""
    told: set[str] = set()
    for each in reported:
        gate = each.gate
        is_minor = _is_part(gate) and (gate.verdict == "approve" or (gate.cause and gate.cause.stopped_early))
        if detail.has_every_part or each is reported[0] or not is_minor:
            notices = [notice for notice in gate_wording.notices(gate) if notice not in told]
            told.update(notices)
            yield from _opening(gate, notices, detail.longest_paragraph)
            yield from _findings(each, detail)
            yield from _background(gate, detail.longest_paragraph) if detail.has_background else ()
            yield _SCOPE if gate.rounds_used is not None and not gate.statistics else ""
            yield f"Gate `{gate.id}`" + ("." if gate.parts else f", {gate.record.policy.rule} rule.")


def _verdicts_alone(gates: Sequence[Gate]) -> str:
    """The most gates and notices that a request can have still fit."""
    headings = [block for gate in gates for block in _heading(gate, _BRIEFEST_NAME)]
    notices = [_notice(notice, _BRIEFEST_NOTICE) for notice in gate_wording.notices(gates[0])]
    return _joined([*headings[:2], *notices, *headings[2:], _SHORTENED])


def _is_part(gate: Gate) -> bool:
    return gate.record.part_of is not None


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _fitting(blocks: Iterable[str]) -> str | None:
    """`None` as soon as they are too long."""
    taken, size = [], 0
    for block in filter(None, blocks):
        taken.append(block)
        if (size := size + len(f"{block}\n\n".encode())) > MOST_BYTES:
            return None
    return _joined(taken)


def _heading(gate: Gate, longest_name: int) -> list[str]:
    baseline, candidate = gate_wording.report_names(gate, longest_name)
    return [
        f"## sluicegate{text(gate_wording.part_suffix(gate))}: "
        f"{_HEADLINES.get(gate_wording.outcome(gate), 'No verdict yet')}",
        f"Candidate **{text(candidate)}** against baseline **{text(baseline)}**.",
    ]


def _notice(words: str, longest: int) -> str:
    return f"> **Notice:** {text(words, longest)}"


def _opening(gate: Gate, notices: Sequence[str], longest: int) -> list[str]:
    return [
        *_heading(gate, LONGEST_CELL),
        *(_notice(notice, longest) for notice in notices),
        f"They differ in {text(differs, longest)}." if (differs := gate_wording.what_differs(gate)) else "",
        _message(what_happened(gate), longest),
        f"**What to do:** {_message(advice, longest)}" if (advice := what_to_do(gate)) else "",
        *(f"> **Warning:** {_message(warning, longest)}" for warning in gate.warnings),
        f"**How sure:** {_message(gate.statistics, longest)}" if gate.statistics else "",
        gate_wording.reused(gate) or "",
    ]


def _findings(reported: Reported, detail: _Detail) -> list[str]:
    gate, stories, breakdowns = reported
    return [
        table(
            "Parts", ["Part", "Outcome"], ([part.name, part.verdict or part.status] for part in gate.parts)
        ),
        _signals(gate),
        *(text(ground, detail.longest_paragraph) for ground in grounds(gate)),
        text(gate_wording.preferences(gate) or "", detail.longest_paragraph),
        _changes(gate),
        _checks(gate, detail.cases),
        *(table(*each) for each in breakdowns),
        _errors(gate, detail.longest_reply),
        *case_blocks(gate, stories, listed=detail.cases, told=detail.stories, longest=detail.longest_reply),
    ]


def _background(gate: Gate, longest: int) -> list[str]:
    return [
        table(
            "Scores that don't decide",
            ["Score", "Baseline", "Candidate", "Delta"],
            gate_wording.other_score_rows(gate, UNKNOWN),
        ),
        _costs(gate),
        text(f"Guards {guards}.", longest) if (guards := gate_wording.guards_by_status(gate)) else "",
        text(" ".join(gate_wording.spending(gate)), longest),
        text(f"Match: {match}.") if (match := match_of(gate.record.environment)) else "",
    ]


def _signals(gate: Gate) -> str:
    rows = (
        [
            gate_wording.signal_name(signal, marks_advisory=True),
            *gate_wording.means(signal, UNKNOWN),
            gate_wording.change(signal, UNKNOWN),
            gate_wording.interval(signal, UNKNOWN),
            f"{signal.cases:,}" + (f" ({signal.errored:,} errored)" if signal.errored else ""),
            gate_wording.signal_verdict(gate, signal) or "undecided",
        ]
        for signal in gate.signals
    )
    return table(
        "Signals", ["Signal", "Baseline", "Candidate", "Delta", "Interval", "Cases", "Verdict"], rows
    )


def _changes(gate: Gate) -> str:
    counts = ", ".join(f"{count:,} {change}" for change, count in gate.changes.items() if count)
    return f"Cases read: {counts}." if counts else ""


def _checks(gate: Gate, most: int) -> str:
    worse = [check for check in gate.checks if check.worse]
    rows = ([check.check, f"{check.worse:,}", f"{check.better:,}"] for check in worse[:most])
    name = title("Regressed checks", most, len(worse))
    return table(name, ["Check", "Cases worse", "Cases better"], rows)


def _errors(gate: Gate, longest: int) -> str:
    lines = [f"- {text(line, longest)}" for line in error_lines(gate)]
    return "\n".join(["### Errors\n", *lines]) if lines else ""


def _costs(gate: Gate) -> str:
    rows = (
        [_USAGE_NAMES[name], *figures]
        for name, figures in gate_wording.episode_costs(gate, UNKNOWN).items()
        if not (gate.reused and name == LATENCY)  # It was measured at another time.
    )
    return table("Cost and latency", ["For one episode", "Baseline", "Candidate", "Change"], rows)


def _message(words: str, longest: int) -> str:
    return text(with_flags(words), longest)
