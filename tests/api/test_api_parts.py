"""One verdict over several suites, and candidates that share a baseline."""

from collections import Counter
from xml.etree.ElementTree import fromstring

import pytest

from sluicegate.gates.parts.verdict import PartState, combine
from tests.api.checks import refusal, sql
from tests.api.fake_models import HANGS, questions, solver
from tests.worker.models.stub import fails

QUICK = {"rule": "threshold", "min_cases": 3}
LOW, HIGH = questions(3), questions(6)[3:]


def two_parts(fake_models, candidate, **more):
    sides = {"baseline": fake_models.agent(solver()), "candidate": fake_models.agent(candidate)}
    return {**sides, "policy": QUICK, "parts": {"low": {"cases": LOW}, "high": {"cases": HIGH}}, **more}


def outcomes(gate):
    return {part["name"]: part["verdict"] or part["status"] for part in gate["parts"]}


@pytest.mark.parametrize(
    ("parts", "early_stop", "whole"),
    [
        ("approve approve", True, "approve"),
        ("approve running", True, None),
        ("block running", True, "block"),
        ("block running", False, None),
        ("failed running", True, None),
        ("failed block", True, "block"),
        ("failed approve", True, "failed"),
        ("failed inconclusive", True, "failed"),
        ("inconclusive approve", True, "inconclusive"),
        ("cancelled running", True, "cancelled"),
        ("cancelled block", False, "block"),
    ],
)
def test_how_the_parts_decide(parts, early_stop, whole):
    found = combine(
        {str(n): PartState(o, "why", "how") for n, o in enumerate(parts.split())}, early_stop=early_stop
    )
    assert (found and (found.verdict or found.status)) == whole


def test_one_verdict_and_one_apply(api, fake_models, name):
    spec = two_parts(fake_models, solver(), labels={"of": name})
    api.put(f"/deployments/{name}", json={"agent": spec["baseline"]})
    spec["baseline"] = {"deployment": name}
    spec["parts"]["high"] |= {"repeats": 2, "policy": {"signals": [{"score": "task", "tolerance": 0.1}]}}
    assert api.submit("/gates/estimate", spec)["max_calls"] == 18
    gate = api.gate(**spec)
    assert (gate["verdict"], outcomes(gate)) == ("approve", {"low": "approve", "high": "approve"})
    assert (gate["cases_used"], gate["cases_total"], gate["usage"]["calls"]) == (6, 6, 18)
    assert [each["id"] for each in api.items("/gates", label=f"of={name}")] == [gate["id"]]

    part = api.read(f"/gates/{gate['parts'][1]['gate_id']}")
    assert (part["policy"]["rule"], part["signals"][0]["tolerance"]) == ("threshold", 0.1)
    assert (part["candidate_agent"], part["spec"]["part_of"]["parts"]) == (None, 2)
    for action in ("apply", "retry", "cancel"):
        assert f"one part of gate {gate['id']}" in refusal(api.post(f"/gates/{part['id']}/{action}"), 409)
    assert "one part of" in refusal(api.delete(f"/gates/{part['id']}"), 409)
    assert "in its parts" in refusal(api.get(f"/gates/{gate['id']}/cases"), 409)
    assert api.submit(f"/gates/{gate['id']}/apply")["outcome"] == "deployed"
    assert "rests on" in refusal(api.delete(f"/runs/{part['candidate_run_id']}"), 409)


def test_a_block_stops_the_other_parts(api, fake_models):
    gate = api.gate(**two_parts(fake_models, lambda request: HANGS if int(solver()(request)) > 2 else "no"))
    assert (gate["verdict"], outcomes(gate)) == ("block", {"low": "block", "high": "cancelled"})
    assert gate["reason"].startswith(
        "Blocked: the candidate failed 1 of the 2 parts. Part low: Blocked after 3"
    )
    assert gate["may_ship"] is False
    assert "a retry couldn't change it" in refusal(api.post(f"/gates/{gate['id']}/retry"), 409)

    report = f"/gates/{gate['id']}/report"
    markdown = api.get(report).text
    assert markdown.startswith("## sluicegate: Blocked") and "## sluicegate, part low: Blocked" in markdown
    junit = fromstring(api.get(report, params={"format": "junit"}).text)
    assert (len(junit), junit.get("failures"), junit.get("errors")) == (3, "3", "0")
    assert f'href="/ui/gates/{gate["parts"][0]["gate_id"]}"' in api.get(f"/ui/gates/{gate['id']}").text
    assert "Only <a" in api.get(f"/ui/gates/{gate['parts'][0]['gate_id']}").text

    assert api.delete(f"/gates/{gate['id']}").status_code == 204
    assert sql(api, f"SELECT id FROM gates WHERE parent_id = '{gate['id']}'") == []


def test_a_failed_part_fails_the_gate_and_a_retry_plays_only_that(api, fake_models):
    spec = two_parts(fake_models, solver(fails(401), lambda n: n > 2))
    gate = api.gate(**spec)
    assert (gate["status"], outcomes(gate)) == ("failed", {"low": "approve", "high": "failed"})
    fake_models.change(spec["candidate"], solver())
    assert api.ended(api.submit(f"/gates/{gate['id']}/retry"))["verdict"] == "approve"
    assert sum("[[0]]" in str(request) for request in fake_models.requests(spec["candidate"])) == 1


def test_the_parts_share_one_budget(fleet, fake_models):
    gate = fleet.gate(**two_parts(fake_models, solver(), limits={"max_total_tokens": 700, "concurrency": 2}))
    assert (gate["status"], gate["verdict"]) == ("failed", None)
    assert "the budget is spent" in gate["error"] and gate["usage"]["calls"] < 12
    gate = fleet.submit(f"/gates/{gate['id']}/retry", {"limits": {"max_total_tokens": None}})
    assert fleet.ended(gate)["verdict"] == "approve"


def test_cancelling_the_gate_cancels_its_parts(fleet, fake_models):
    gate = fleet.submit("/gates", two_parts(fake_models, HANGS))
    assert set(outcomes(fleet.submit(f"/gates/{gate['id']}/cancel")).values()) == {"cancelled"}


def test_a_wrong_part_is_named(fleet, fake_models):
    spec = two_parts(fake_models, solver())
    spec["parts"]["high"]["policy"] = {"signals": [{"score": "tsak"}]}
    assert refusal(fleet.post("/gates", json=spec)).startswith("parts.high.policy.signals.0.score: ")
    spec["parts"]["high"] = {"candidate": "other"}
    assert "unknown field 'candidate'" in refusal(fleet.post("/gates", json=spec))


@pytest.mark.parametrize("has_parts", [False, True])
def test_a_later_gate_shares_the_baseline_and_its_deployment(fleet, fake_models, name, has_parts):
    spec = two_parts(fake_models, "no", policy=QUICK | {"early_stop": False})
    spec |= {} if has_parts else {"parts": None, "cases": LOW}
    fleet.put(f"/deployments/{name}", json={"agent": spec["baseline"]})
    first = fleet.gate(**spec | {"baseline": {"deployment": name}})
    sides = {"baseline": {"baseline_of": first["id"]}, "candidate": fake_models.agent(solver())}
    second = fleet.gate(**spec | sides)
    assert (first["verdict"], second["verdict"], second["deployment"]) == ("block", "approve", name)
    assert set(Counter(str(request) for request in fake_models.requests(spec["baseline"])).values()) == {1}


def test_only_the_whole_gate_may_ship(embedded, fake_models):
    gate = embedded.gate(**two_parts(fake_models, solver()))
    part = embedded.read(f"/gates/{gate['parts'][0]['gate_id']}")
    assert [(each["verdict"], each["may_ship"]) for each in (gate, part)] == [
        ("approve", True),
        ("approve", False),
    ]
