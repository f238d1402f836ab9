"""The two ways in which `--against` ends without a gate."""

import html
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, tostring

from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import implied_environment
from sluicegate.specs.requests import RunSpec
from sluicegate.stats.policy import Policy
from sluicegate_cli.against.comparison import Comparison
from sluicegate_cli.output.exits import Exit
from sluicegate_cli.output.saving import save
from sluicegate_cli.output.terminal import out, print_json
from sluicegate_cli.requests.parts import parts_in
from sluicegate_cli.shipping.after_verdict import AfterVerdict

_REFERENCE = re.compile(r"@|#(?=\d)")


def tell_nothing_differs(comparison: Comparison, reports: AfterVerdict, *, as_json: bool) -> Exit:
    """The reports are written too, so that none is left over from an earlier gate."""
    sentence = f"Nothing that the gate covers differs from {comparison.revision.name}, so nothing was played."
    sentences = [sentence, *comparison.notices]
    paragraphs = "".join(f"<p>{html.escape(each)}</p>\n" for each in sentences)
    if reports.markdown:
        save([_markdown(each).encode() for each in sentences], reports.markdown)
    if reports.html:
        save(
            [f'<!doctype html>\n<meta charset="utf-8"><title>sluicegate</title>\n{paragraphs}'.encode()],
            reports.html,
        )
    if reports.junit:
        root = Element("testsuites", name="sluicegate")
        suite = SubElement(root, "testsuite", name="sluicegate", tests="1", failures="0", errors="0")
        SubElement(suite, "testcase", classname="sluicegate", name=sentence)
        save([tostring(root, encoding="utf-8", xml_declaration=True)], reports.junit)
    if as_json:
        print_json({"nothing_differs": True, "against": comparison.revision.commit, "notices": sentences[1:]})
    else:
        out.prose(" ".join(sentences))
    return Exit.OK


def _markdown(sentence: str) -> str:
    """On one line, a paragraph of HTML holds no markup. Forges find mentions even there."""
    line = _REFERENCE.sub("\\g<0>\u200b", " ".join(sentence.split()))
    return f"<p>{html.escape(line)}</p>\n"


def baseline_runs(gate: JsonObject) -> Iterator[JsonObject]:
    """For each part of a gate, a run that plays its baseline as the gate would."""
    for part in parts_in(gate) or [{}]:
        left_out = {"cases", "suite"} if part.keys() & {"cases", "suite"} else set()
        whole = {name: value for name, value in gate.items() if name not in left_out} | part
        whole["limits"] = (gate.get("limits") or {}) | (part.get("limits") or {})
        if own := whole.get("baseline_options"):
            whole["environment"] = _with_options(whole.get("environment"), own)
        run = {name: value for name, value in whole.items() if name in RunSpec.model_fields}
        if isinstance(scorers := run.get("scorers"), list):
            run["scorers"] = [scorer for scorer in scorers if not _compares_sides(scorer)]
        policy = whole.get("policy") or {}
        if policy.get("paired_seeds"):
            run["paired_seed"] = policy.get("seed", Policy().seed)
        yield run | {"agent": gate["baseline"]}


def _with_options(environment: JsonObject | None, own: JsonObject) -> JsonObject:
    options = ((environment or {}).get("options") or {}) | own
    given = {name: value for name, value in options.items() if value is not None}
    name = environment["name"] if environment else implied_environment([], given | {"match": "auto"})
    return {"name": name, "options": given}


def _compares_sides(scorer: object) -> bool:
    return isinstance(scorer, dict) and scorer.get("type") == "pairwise"
