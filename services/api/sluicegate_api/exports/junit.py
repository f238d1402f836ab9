"""A gate as JUnit XML. It is green if, and only if, the gate approved and may ship."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sluicegate.resources import Gate
from sluicegate.stats import SignalResult
from sluicegate.wording import gates as gate_wording
from sluicegate.wording.cases import CaseStory, case_change
from sluicegate.wording.command_line import with_flags
from sluicegate.wording.errors import error_lines
from sluicegate.wording.verdicts import what_happened, what_to_do
from sluicegate_api.exports.reported import Reported

_LONGEST_REPLY = 600
_UNKNOWN = "n/a"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def junit_report(reported: Sequence[Reported]) -> str:
    """A suite for each gate, and one for each of its parts."""
    root = Element("testsuites", name="sluicegate")
    for each in reported:
        _add_suite(root, each)
    _add_totals(root, reported[0].gate)
    indent(root)
    document = _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


def _add_suite(root: Element, reported: Reported) -> None:
    """One test for the verdict and one for each signal. Cases aren't tests: some drop by chance alone."""
    gate = reported.gate
    name = f"{gate.candidate_name} against {gate.baseline_name}{gate_wording.part_suffix(gate)}"
    suite = SubElement(root, "testsuite", name=name, timestamp=f"{gate.created_at:%Y-%m-%dT%H:%M:%S}")
    SubElement(SubElement(suite, "properties"), "property", name="gate", value=gate.id)
    is_approved = gate.verdict == "approve" and gate.has_passed
    ending = None if is_approved else "failure" if gate.verdict else "error"
    if gate.cause and gate.cause.stopped_early:
        ending = "skipped"  # Another part blocked, which the whole gate's test says.
    _add_test(
        suite,
        "verdict",
        ending,
        gate_wording.outcome(gate),
        [what_happened(gate), *_details(gate, reported.stories)],
    )
    for signal in gate.signals:
        name, verdict = (
            f"signal {gate_wording.signal_name(signal, marks_advisory=True)}",
            gate_wording.signal_verdict(gate, signal) or "undecided",
        )
        _add_test(suite, name, _ending(gate, signal), verdict, [f"{verdict}: {_figures(signal)}"])
    _add_totals(suite, gate)
    suite.set("skipped", str(len(suite.findall("*/skipped"))))


def _add_totals(element: Element, gate: Gate) -> None:
    counted = {"tests": "testcase", "failures": "failure", "errors": "error"}
    element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in counted.items()}
    element.set("time", f"{((gate.finished_at or gate.created_at) - gate.created_at).total_seconds():.3f}")


def _ending(gate: Gate, signal: SignalResult) -> str | None:
    if signal.verdict == "approve":
        return None
    is_the_cause = gate.verdict is not None and signal.verdict == gate.verdict and not signal.advisory
    return "failure" if is_the_cause else "skipped"


def _add_test(suite: Element, name: str, ending: str | None, kind: str, lines: Sequence[str]) -> None:
    test = SubElement(suite, "testcase", classname="sluicegate", name=name, time="0")
    if ending == "skipped":
        SubElement(test, ending, message=lines[0])
    elif ending:
        SubElement(test, ending, message=lines[0], type=kind).text = "\n".join(lines)
    else:
        SubElement(test, "system-out").text = "\n".join(lines)


def _figures(signal: SignalResult) -> str:
    old, new = gate_wording.means(signal, _UNKNOWN)
    return (
        f"baseline {old}, candidate {new}, "
        f"delta {gate_wording.change(signal, _UNKNOWN)} ({gate_wording.interval(signal, _UNKNOWN)}), "
        f"{signal.cases:,} cases, {signal.errored:,} errored"
    )


def _details(gate: Gate, stories: Sequence[CaseStory]) -> list[str]:
    return [
        *(f"Notice: {notice}" for notice in gate_wording.notices(gate)),
        *filter(None, [gate_wording.reused(gate)]),
        *filter(None, [with_flags(what_to_do(gate) or ""), gate.statistics, gate_wording.preferences(gate)]),
        *(f"Warning: {with_flags(warning)}" for warning in gate.warnings),
        *(f"Errors of the {line}" for line in error_lines(gate)),
        *(f"Guard {guard.name} {guard.status}: {guard.detail}" for guard in gate.guards),
        *(
            f"Score {name}, which doesn't decide: baseline {old}, candidate {new}, delta {moved}"
            for name, old, new, moved in gate_wording.other_score_rows(gate, _UNKNOWN)
        ),
        *(
            f"Check {one.check}: {one.worse:,} worse, {one.better:,} better"
            for one in gate.checks
            if one.worse
        ),
        *(_case(gate, story) for story in stories),
        *gate_wording.spending(gate),
    ]


def _case(gate: Gate, story: CaseStory) -> str:
    case = story.case
    parting = f", parts at step {story.parting_step}" if story.parting_step else ""
    texts = story.texts(_LONGEST_REPLY) | story.where_to_see_output()
    lines = (f"  {name}: {' '.join(text.split())}" for name, text in texts.items())
    return "\n".join([f"Case {case.case_id}: {case_change(gate, case, _UNKNOWN)}{parting}", *lines])
