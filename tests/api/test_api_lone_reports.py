"""Reports that are read when the server is gone."""

import re
from html.parser import HTMLParser

import pytest

from sluicegate.resources import Gate, GateCase
from sluicegate.wording.cases import CaseStory
from sluicegate_api.exports.markdown import markdown_report
from sluicegate_api.exports.reported import Reported
from tests.api.fake_models import questions, results, solver, uses
from tests.worker.models.stub import says

ALL = {"rule": "threshold", "min_cases": 1}
HOSTILE = '<script>alert()</script><a href="//example.test">JSON</a><img src=x>'


def report(api, gate, form="markdown", **more):
    response = api.get(f"/gates/{gate['id']}/report", params={"format": form, **more})
    assert response.status_code == 200, response.text
    return response.text


class Page(HTMLParser):
    def __init__(self, document):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(document)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.text += text


@pytest.fixture
def broken(fake_models):
    """One model, whose second prompt makes it fail the odd questions."""

    def reply(request):
        is_vague = request["messages"][0]["content"] == "Be vague."
        return solver(f"Who knows? {HOSTILE}", lambda n: is_vague and n % 2)(request)

    main = fake_models.agent(reply, system_prompt="Be exact.")
    cases = [case | {"tags": ["odd" if n % 2 else "even"]} for n, case in enumerate(questions(4))]
    return {
        "baseline": main,
        "candidate": main | {"system_prompt": "Be vague."},
        "cases": cases,
        "policy": ALL,
    }


def test_the_markdown_alone_tells_what_broke(embedded, broken):
    embedded.run(agent=broken["baseline"], cases=broken["cases"])
    gate = embedded.gate(**broken, reuse="7d", notices=["The cases differ from main's."])
    text, model = report(embedded, gate), broken["baseline"]["model"]
    assert text.split("\n\n")[1:3] == [
        f"Candidate **{model} (system_prompt: Be vague.)** against "
        f"baseline **{model} (system_prompt: Be exact.)**.",
        "> **Notice:** The cases differ from main's.",
    ]
    story = "- **Input:** Say \\[\\[3\\]\\]\n- **Target:** 3\n- **Baseline:** 3\n- **Candidate:** Who knows?"
    assert (
        story in text
        and "| odd | task | 1.000 | 0.000 | -1.000 | 2 | 2 | 0 | 0 |" in text
        and "| even |" not in text
    )
    assert re.search(r"Reused 4 stored plays of the baseline, (\d+ seconds? to )?\d+ seconds? old\.", text)
    for other in (report(embedded, gate, "junit"), embedded.get(f"/ui/gates/{gate['id']}").text):
        assert "The cases differ from main" in other and "Reused 4 stored plays" in other


def test_calls_are_told_from_where_they_part(embedded, fake_models):
    tools = [
        {
            "name": "find",
            "returns": "found",
            "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}},
        }
    ]
    calls = [{"name": "find", "arguments": {"id": n}} for n in (1, 2)]
    cases = [{"id": "c", "input": "Find both.", "params": {"tools": tools, "expected_calls": calls}}]
    sides = {
        role: fake_models.agent([uses(("find", {"id": 1})), uses(("find", {"id": second})), says("Done.")])
        for role, second in (("baseline", 2), ("candidate", 9))
    }
    text = report(
        embedded,
        embedded.gate(**sides, environment="chat", cases=cases, policy=ALL | {"waive": ["same_model"]}),
    )
    assert "- **Expected calls:** find id=1; find id=2" in text
    assert "- **Baseline:** Step 2: find id=2" in text and "- **Candidate:** Step 2: find id=9" in text


def test_the_html_has_everything_and_loads_nothing(embedded, broken):
    labels = {"baseline": "main", "candidate": HOSTILE}
    gate = embedded.gate(**broken, side_labels=labels, notices=[HOSTILE])
    cases = broken.pop("cases")
    parts = embedded.gate(**broken, parts={"first": {"cases": cases[:1]}, "rest": {"cases": cases[1:]}})
    document = report(embedded, gate, "html", also=parts["id"])
    page = Page(document)
    assert not page.tags & {"script", "link", "img", "form", "iframe", "button"}
    assert not page.attributes & {"href", "src", "action", "style"} and not re.search(
        r"url\(|@import", document
    )
    for shown in (
        "Blocked",
        "(main)",
        "Signals",
        "By tag",
        "Say [[3]]",
        f"Who knows? {HOSTILE}",
        "part rest",
    ):
        assert shown in page.text
    assert "Say [[2]]" not in page.text


@pytest.mark.parametrize("gates", [1, 4, 51])
def test_the_markdown_fits_a_comment_and_keeps_every_verdict(embedded, gates):
    long = "*語" * 5000
    stored = embedded.gate(
        baseline=results([1] * 20), candidate=results([0] * 20), policy=ALL, notices=["Mind."]
    )
    cases = embedded.read(f"/gates/{stored['id']}/cases")["items"]
    gate = Gate.model_validate(stored | {"candidate_name": long, "reason": long, "warnings": [long] * 3})
    stories = [CaseStory(GateCase(**case), {"Input": long}, (long, f"{long}!"), {}) for case in cases]
    text = markdown_report([Reported(gate, stories, [])] * gates)
    assert len(text.encode()) <= 60_000 and text.count("## sluicegate: Blocked") == gates
    assert text.count("**Notice:** Mind.") == 1 and "shortened to fit" in text
    assert ("**Candidate:**" in text) == (gates <= 4)
