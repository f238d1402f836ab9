import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from sluicegate.wording.command_line import with_flags
from tests.api.checks import refusal
from tests.api.fake_models import HANGS, questions, results, solver
from tests.support.cluster import classic_cases
from tests.worker.models.stub import fails


def report(api, gate, form):
    response = api.get(f"/gates/{gate['id']}/report", params={"format": form})
    kind = {"markdown": "text/markdown; charset=utf-8", "junit": "application/xml"}[form]
    assert response.headers["content-type"] == kind, response.text
    return ElementTree.fromstring(response.content) if form == "junit" else response.text


def endings(suites):
    """How each test ended, once the counts are known to agree."""
    tags = {test.get("name"): test[0].tag.replace("system-out", "pass") for test in suites.iter("testcase")}
    for element in (suites, suites[0]):
        counted = [len(tags), *map(list(tags.values()).count, ("failure", "error"))]
        assert [int(element.get(name)) for name in ("tests", "failures", "errors")] == counted
    return tags


def test_a_block_is_explained(fleet, scripted):
    baseline = scripted(price={"input": 1, "output": 2})
    candidate = scripted("m,slip=1", price={"input": 2, "output": 4})
    gate = fleet.gate(baseline=baseline, candidate=candidate, cases=classic_cases(200))
    used, text = gate["cases_used"], report(fleet, gate, "markdown")
    for part in (
        "## sluicegate: Blocked\n",
        gate["reason"],
        "> **Warning:** 197 of 200 cases differ from another only in their metadata",
        "| task | 1.000 | 0.750 | -0.250 | ",
        f"| release_channel | {used} | 0 |",
        "| -0.250 | step 7 | release_channel |",
        f"Spent {gate['episodes_played']} episodes",
        f"Stopping early saved {gate['saved']['episodes']} episodes, about ",
    ):
        assert part in text
    assert re.search(r"\| Cost \|.* \+(99\.[5-9]|100\.[0-4])% \|", text)
    suites = report(fleet, gate, "junit")
    assert endings(suites) == {"verdict": "failure", "signal task": "failure", "signal trajectory": "skipped"}
    assert "parts at step 7" in suites.find(".//failure").text


def test_an_approval_is_green_despite_an_advisory_block(fleet):
    sides = {
        role: {"results": [{"case_id": n, "scores": {"task": 1, "style": style}} for n in range(90)]}
        for role, style in (("baseline", 1), ("candidate", 0))
    }
    gate = fleet.gate(**sides, policy={"signals": [{"score": "task"}, {"score": "style", "advisory": True}]})
    expected = {"verdict": "pass", "signal task": "pass", "signal style (advisory)": "skipped"}
    assert endings(report(fleet, gate, "junit")) == expected
    assert report(fleet, gate, "markdown").startswith("## sluicegate: Approved\n")


def test_an_inconclusive_gate_is_red_and_gives_advice(fleet):
    gate = fleet.gate(baseline=results([1] * 21), candidate=results([1] * 21))
    assert endings(report(fleet, gate, "junit")) == {"verdict": "failure", "signal task": "failure"}
    shown = report(fleet, gate, "markdown").replace("\\", "")
    assert f"**What to do:** {with_flags(gate['advice'])}" in shown


@pytest.mark.parametrize("status", ["failed", "cancelled", "unfinished"])
def test_a_gate_without_a_verdict_is_red(fleet, fake_models, status):
    candidate = fake_models.agent(fails(401) if status == "failed" else HANGS)
    spec = {"baseline": fake_models.agent(solver()), "candidate": candidate, "cases": questions(2)}
    gate = fleet.submit("/gates", spec)
    if status == "failed":
        fleet.ended(gate)
    elif status == "cancelled":
        fleet.submit(f"/gates/{gate['id']}/cancel")
    assert endings(report(fleet, gate, "junit"))["verdict"] == "error"
    assert "no verdict" in report(fleet, gate, "markdown").partition("\n")[0].lower()
    fleet.submit(f"/gates/{gate['id']}/cancel")


def test_user_text_stays_text(fleet):
    texts = [
        "<img src=x> **b** _i_ ~~s~~ `c` &amp; $x$",
        "a | b \\| c \\",
        "[link](http://example.test) ![i](x) www.example.test",
        "@team fixes #12",
        "1. one\n\n# two\x1b]]>",
    ]
    sides = {
        role: {"name": texts[0], "results": [{"case_id": text, "scores": {"task": score}} for text in texts]}
        for role, score in (("baseline", 1), ("candidate", 0))
    }
    gate = fleet.gate(**sides, policy={"rule": "threshold", "min_cases": 1})
    text = report(fleet, gate, "markdown")
    blocks = MarkdownIt("js-default", {"html": True}).parse(text)
    inline = [token for block in blocks for token in block.children or ()]
    assert [t.type for t in inline if t.type != "text"] == [
        *["strong_open", "strong_close"] * 4,  # The sides' names, "What to do" and "How sure".
        "code_inline",
    ]
    shown = {token.content.replace("\u200b", "") for token in inline}
    assert {*texts[:4], "1. one # two ]]>"} <= shown
    assert not any(part in text for part in ("@team", "#12", "http://", "www.example"))
    assert texts[0] in report(fleet, gate, "junit")[0].get("name")


def test_a_report_lists_only_the_worst_cases(fleet):
    gate = fleet.gate(baseline=results([1] * 500), candidate=results([0] * 500), policy={"rule": "threshold"})
    text = report(fleet, gate, "markdown")
    assert "Regressed cases (the worst 20 of 500)" in text
    assert text.count("\n| q") == 20
    assert "'markdown' or 'junit'" in refusal(fleet.get(f"/gates/{gate['id']}/report?format=pdf"))
