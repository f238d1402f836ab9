"""A gate as JUnit XML. It is green if, and only if, the gate approved."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sluicegate import gate_wording
from sluicegate.core.gate import SignalResult
from sluicegate.core.text.wording import shortened
from sluicegate.resources import Gate, GateCase

_LONGEST_REPLY = 600
_UNKNOWN = "n/a"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def junit_report(
    gate: Gate, regressed: Sequence[GateCase], parts: Sequence[tuple[Gate, Sequence[GateCase]]] = ()
) -> str:
    """A suite for the gate, and one for each of its parts."""
    root = Element("testsuites", name="sluicegate")
    for each in ((gate, regressed), *parts):
        _add_suite(root, *each)
    _add_totals(root, gate)
    indent(root)
    document = _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


def _add_suite(root: Element, gate: Gate, regressed: Sequence[GateCase]) -> None:
    """One test for the verdict and one for each signal. Cases aren't tests: some drop by chance alone."""
    name = f"{gate.candidate_name} against {gate.baseline_name}{gate_wording.part_suffix(gate)}"
    suite = SubElement(root, "testsuite", name=name, timestamp=f"{gate.created_at:%Y-%m-%dT%H:%M:%S}")
    SubElement(SubElement(suite, "properties"), "property", name="gate", value=gate.id)
    ending = None if gate.verdict == "approve" else "failure" if gate.verdict else "error"
    if (gate.error or "").startswith("stopped early"):
        ending = "skipped"  # Another part blocked, which the whole gate's test says.
    _add_test(
        suite,
        "verdict",
        ending,
        gate_wording.outcome(gate),
        [gate_wording.reason(gate), *_details(gate, regressed)],
    )
    for signal in gate.signals:
        name, verdict = (
            f"signal {gate_wording.signal_name(signal, marks_advisory=True)}",
            signal.verdict or "open",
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
    old, new = (gate_wording.figure(signal, value, _UNKNOWN) for value in (signal.baseline, signal.candidate))
    return (
        f"baseline {old}, candidate {new}, "
        f"delta {gate_wording.change(signal, _UNKNOWN)} ({gate_wording.interval(signal, _UNKNOWN)}), "
        f"{signal.cases:,} cases, {signal.errored:,} errored"
    )


def _details(gate: Gate, regressed: Sequence[GateCase]) -> list[str]:
    return [
        *filter(None, [gate.advice, gate_wording.preferences(gate)]),
        *(f"Warning: {warning}" for warning in gate.warnings),
        *(
            f"Check {one.check}: {one.worse:,} worse, {one.better:,} better"
            for one in gate.checks
            if one.worse
        ),
        *(
            f"Case {case.case_id}: {gate_wording.case_change(gate, case, _UNKNOWN)}"
            + (f", parts at step {case.first_difference}" if case.first_difference else "")
            + "".join(
                f"\n  {name}: {shortened(' '.join(text.split()), _LONGEST_REPLY)}"
                for name, text in gate_wording.case_texts(case).items()
            )
            for case in regressed
        ),
        *gate_wording.spending(gate),
    ]
