"""Rescoring a gate, people as its judge, and overrides."""

import csv
import io

import pytest

from tests.api.checks import refusal
from tests.api.fake_models import questions, solver
from tests.api.reviewing import (
    EXACT,
    WIDE,
    at_rest,
    fair_marks,
    fair_winner,
    open_reviews,
    put,
    review_to_the_end,
)
from tests.support.processes import wait_until

NUMBER = {"name": "answer", "options": {"match": "number"}}


def wordy(unless=lambda number: False):
    """Right to a reader and wrong to `exact`, except where it is just wrong."""
    return lambda request: f"It is {solver('unknown', unless)(request)}"


@pytest.fixture
def blocked(fake_models, name):
    """Makes a gate in which `exact` blocks a wordy candidate, against a new deployment."""

    def make(api, behaviour=None, **spec):
        api.put(f"/deployments/{name}", json={"agent": fake_models.agent(solver())}).raise_for_status()
        spec = {"cases": questions(80), "environment": EXACT, "policy": WIDE} | spec
        gate = api.gate(
            baseline={"deployment": name}, candidate=fake_models.agent(behaviour or wordy()), **spec
        )
        assert gate["verdict"] == "block"
        return gate

    return make


def again(api, gate, verb, **body):
    if verb == "review":  # Marks serve every gate that asks the same.
        body["question"] = f"Is it right, for {gate['id']}?"
    return api.submit(f"/gates/{gate['id']}/{verb}", body)


def statuses(gate):
    return {guard["name"]: guard["status"] for guard in gate["guards"]}


def ships(api, gate):
    return api.submit(f"/gates/{gate['id']}/apply")["outcome"] == "deployed"


def test_people_approve_what_the_match_blocked(api, blocked):
    first = blocked(api)
    gate = again(api, first, "review")
    reviews = open_reviews(api, gate)
    wait_until(lambda: api.read("/backlog") == {"episodes": 0})
    assert {review["first"].startswith("It is") for review in reviews} == {True, False}
    assert first["candidate_name"] not in str(reviews)
    for headers in ({"Origin": "http://other.test"}, {"Sec-Fetch-Site": "cross-site"}):
        answer = api.put(
            f"/gates/{gate['id']}/reviews/{reviews[0]['id']}", json={"skip": True}, headers=headers
        )
        assert answer.status_code == 403
    gate = review_to_the_end(api, gate, fair_marks)
    assert (gate["verdict"], gate["review_of"], gate["needs_override"]) == ("approve", first["id"], None)
    assert [(s["score"], s["margin"], s["candidate"]) for s in gate["signals"]] == [("human", 0.25, 1)]
    [task], read = gate["agreement"], gate["cases_used"]
    assert (task["agreed"]["rate"], task["false_fails"]["count"], task["favours"]) == (0.5, read, "baseline")
    assert "disagrees" in api.get(f"/ui/gates/{gate['id']}").text
    assert put(api, gate, reviews[0], first=0, second=0).status_code == 409
    assert ships(api, gate)


def test_a_second_review_needs_an_override_and_asks_nothing_twice(embedded, blocked, name):
    first = blocked(embedded)
    review_to_the_end(embedded, again(embedded, first, "review"), fair_marks)
    second = embedded.ended(again(embedded, first, "review"))
    assert (second["verdict"], embedded.read(f"/gates/{second['id']}/reviews/progress")["answered"]) == (
        "approve",
        0,
    )
    assert not ships(embedded, second)
    assert "<failure" in embedded.get(f"/gates/{second['id']}/report?format=junit").text
    again(embedded, second, "override", reason="Asked <b>twice</b> by mistake")
    assert ships(embedded, second)
    assert embedded.read(f"/deployments/{name}")["history"][-1]["override"]["reason"].startswith("Asked")
    for page in (f"/ui/gates/{second['id']}", f"/ui/deployments/{name}"):
        assert "Asked &lt;b&gt;twice" in embedded.get(page).text


def test_an_override_ships_a_block_and_leaves_the_verdict(embedded, blocked):
    gate = blocked(embedded)
    assert not ships(embedded, gate)
    assert embedded.post(f"/gates/{gate['id']}/override", json={"reason": " "}).status_code == 422
    assert again(embedded, gate, "override", reason="The key is wrong")["verdict"] == "block"
    assert embedded.post(f"/gates/{gate['id']}/override", json={"reason": "Other"}).status_code == 409
    assert "The key is wrong" in embedded.get(f"/gates/{gate['id']}/report").text
    assert ships(embedded, gate)


def test_an_answer_that_was_read_can_be_changed_and_skips_approve_nothing(embedded, blocked):
    gate = again(embedded, blocked(embedded, cases=questions(30)), "review", mode="pairwise")
    reviews = open_reviews(embedded, gate)
    put(embedded, gate, reviews[0], winner="first").raise_for_status()
    at_rest(embedded, gate)
    assert put(embedded, gate, reviews[0], winner="tie", revision=0).status_code == 409
    changed = put(embedded, gate, reviews[0], winner="tie", comment="On second thoughts").json()
    assert [entry["first"] for entry in changed["history"]] == [1, 0.5]
    gate = review_to_the_end(embedded, gate, lambda _: {"skip": True})
    assert (gate["verdict"], gate["cases_errored"]) == ("inconclusive", gate["cases_used"] - 1)
    again(embedded, gate, "retry")
    assert put(embedded, gate, reviews[0], winner="second").status_code == 409
    gate = review_to_the_end(embedded, gate, fair_winner)
    assert (gate["verdict"], gate["signals"][0]["delta"]) == ("approve", 0)


@pytest.mark.slow
def test_people_play_on_and_a_tag_that_collapsed_stops_approval(embedded, blocked):
    cases = [case | {"tags": ["rare"] * (n < 6)} for n, case in enumerate(questions(150))]
    first = blocked(embedded, wordy(lambda n: n < 6), cases=cases)
    gate = review_to_the_end(embedded, again(embedded, first, "review"), fair_marks)
    assert gate["verdict"] in ("block", "inconclusive")
    assert {guard["name"]: guard["status"] for guard in gate["guards"]}["tags"] == "failed"
    assert gate["episodes_played"] > 0
    rescored = embedded.ended(again(embedded, first, "rescore"))
    assert gate["id"] in rescored["needs_override"]


@pytest.mark.parametrize(
    ("mode", "answer"),
    [("each", {"first": 1, "second": 1}), ("pairwise", {"winner": "tie"}), ("pairwise", {"winner": "first"})],
)
def test_giving_every_pair_the_same_answer_approves_nothing(embedded, blocked, mode, answer):
    policy = {"rule": "threshold", "signals": [{"score": "task", "tolerance": 0.9}], "waive": ["low_scores"]}
    first = blocked(embedded, wordy(lambda n: n % 2), cases=questions(20), policy=policy)
    gate = review_to_the_end(embedded, again(embedded, first, "review", mode=mode), lambda _: answer)
    assert (gate["verdict"], statuses(gate)["reviewer_controls"]) == ("inconclusive", "failed")
    # Their marks serve no other gate.
    gate = again(embedded, first, "review", mode=mode)
    assert len(open_reviews(embedded, gate)) == 20
    again(embedded, gate, "cancel")


@pytest.mark.parametrize(("mode", "answer_to"), [("each", fair_marks), ("pairwise", fair_winner)])
@pytest.mark.parametrize("targets", [1, 2, 20])
def test_sides_that_honestly_tie_are_approved(embedded, fake_models, name, mode, answer_to, targets):
    cases = [{"input": f"{n}. Say [[{n % targets}]]", "target": str(n % targets)} for n in range(20)]
    sides = {"baseline": fake_models.agent(solver()), "candidate": fake_models.agent(wordy())}
    first = embedded.gate(**sides, cases=cases, environment=EXACT, policy={"rule": "threshold"})
    gate = review_to_the_end(embedded, again(embedded, first, "review", mode=mode), answer_to)
    assert (gate["verdict"], statuses(gate)["reviewer_controls"]) == ("approve", "passed")
    assert embedded.read(f"/gates/{gate['id']}/reviews/progress")["answered"] == 20 + 6


@pytest.mark.parametrize("verb", ["review", "rescore"])
def test_an_approval_needs_an_override_once_a_second_look_has_blocked(api, fake_models, name, verb):
    api.put(f"/deployments/{name}", json={"agent": fake_models.agent(solver())}).raise_for_status()
    lax = [case | {"target": [case["target"], "no"]} for case in questions(20)]
    first = api.gate(
        baseline={"deployment": name},
        candidate=fake_models.agent(solver("no", lambda n: n % 2)),
        cases=lax,
        policy={"rule": "threshold", "waive": ["decoy"]},
    )
    sibling = api.ended(again(api, first, "rescore"))
    assert [api.read(f"/gates/{gate['id']}")["shipping"]["state"] for gate in (first, sibling)] == [
        "ready"
    ] * 2

    def strict(review):
        return {side: review[side] != "no" for side in ("first", "second")}

    second = again(api, first, verb, **({"cases": questions(20)} if verb == "rescore" else {}))
    second = review_to_the_end(api, second, strict) if verb == "review" else api.ended(second)
    assert second["verdict"] == "block"
    api.delete(f"/gates/{second['id']}").raise_for_status()
    for gate in (first, sibling, api.ended(again(api, first, "rescore"))):
        assert not ships(api, gate)
        assert second["id"] in api.read(f"/gates/{gate['id']}")["needs_override"]
    again(api, first, "override", reason="'no' is a fine answer")
    assert ships(api, first)


def test_marking_everything_wrong_approves_nothing(embedded, blocked):
    first = blocked(
        embedded,
        lambda request: wordy()(request) if "1" in str(request["messages"]) else solver()(request),
        cases=questions(40),
        policy={"rule": "threshold"},
    )
    gate = review_to_the_end(embedded, again(embedded, first, "review"), lambda _: {"first": 0, "second": 0})
    assert gate["verdict"] == "inconclusive"
    assert len(embedded.read(f"/gates/{gate['id']}/reviews")["items"]) == 13  # The other replies are equal.


@pytest.mark.slow
def test_parts_and_rounds(embedded, blocked):
    rounds = {"cases": questions(5), "policy": {"rule": "rounds"}}
    first = blocked(embedded, cases=None, parts={"a": {"cases": questions(30)}, "b": rounds})
    gate = again(embedded, first, "review")
    at_rest(embedded, gate)
    assert embedded.read("/backlog") == {"episodes": 0}
    gate = review_to_the_end(embedded, gate, fair_marks)
    part = embedded.read(f"/gates/{gate['parts'][1]['gate_id']}")
    assert (gate["verdict"], part["rounds_used"] > 1) == ("approve", True)
    assert len(embedded.read(f"/gates/{part['id']}/reviews")["items"]) == 5 + 5  # With its controls.
    rescored = embedded.ended(again(embedded, first, "rescore", environment=NUMBER))
    assert (rescored["verdict"], bool(rescored["needs_override"])) == ("approve", True)


def test_reviewers_get_different_pairs_and_a_spreadsheet_comes_back(embedded, blocked):
    first = blocked(embedded, lambda request: f"=1+ {solver()(request)}")
    gate = at_rest(embedded, again(embedded, first, "review"))
    path = f"/gates/{gate['id']}/reviews"
    claims = [embedded.submit(f"{path}/claim", {"reviewer": who})["review"]["id"] for who in "aba"]
    assert claims[0] == claims[2] != claims[1]
    rows = list(csv.DictReader(io.StringIO(embedded.get(f"{path}/export").content.decode("utf-8-sig"))))
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    lines = ["ID;First mark;Second mark", *(f"{row['id']};yes;1,0" for row in rows)]
    assert "second" in refusal(
        embedded.post(f"{path}/upload", content="\n".join([*lines[:-1], lines[-1][:-3]]))
    )
    assert embedded.read(f"{path}/progress")["answered"] == 0
    assert embedded.post(f"{path}/upload", content="\n".join(lines)).json()["taken"] == len(rows)
    assert review_to_the_end(embedded, gate, fair_marks)["verdict"] == "approve"  # Controls come last.


def test_a_mended_key_is_free_and_ships(api, blocked):
    stale = [case | {"target": "stale"} if n % 2 else case for n, case in enumerate(questions(40))]
    first = blocked(
        api,
        solver(),
        cases=stale,
        policy={"rule": "threshold", "waive": ["decoy"], "signals": [{"score": "task", "minimum": 0.9}]},
    )
    gate = api.ended(again(api, first, "rescore", cases=questions(41)))
    assert (gate["verdict"], gate["rescored_from"], gate["usage"]["calls"]) == ("approve", first["id"], 2)
    told = gate["rescoring"]
    assert (told["verdict_before"], told["cases_edited"], told["cases_added"]) == ("block", 20, 1)
    assert ships(api, gate)
    run = api.ended(api.submit(f"/runs/{first['candidate_run_id']}/rescore", {"cases": questions(40)}))
    assert (run["scores"]["task"]["mean"], run["usage"]["calls"]) == (1, 0)
    assert "no play" in refusal(api.post(f"/runs/{run['id']}/rescore", json={"cases": questions(41)}))


def test_another_match_needs_an_override_that_no_further_step_sheds(embedded, blocked):
    gate = embedded.ended(again(embedded, blocked(embedded), "rescore", environment=NUMBER))
    assert (gate["verdict"], gate["usage"]["calls"], gate["rescoring"]["scorers_changed"]) == (
        "approve",
        0,
        ["task"],
    )
    further = embedded.ended(again(embedded, gate, "rescore"))
    assert (further["verdict"], ships(embedded, gate), ships(embedded, further)) == ("approve", False, False)


def test_leaving_out_the_regressed_cases_needs_an_override(embedded, blocked):
    first = blocked(embedded, solver("no", lambda n: n >= 30))
    gate = embedded.ended(again(embedded, first, "rescore", cases=questions(30)))
    assert (gate["verdict"], ships(embedded, gate)) == ("approve", False)


def test_so_does_leaving_them_out_of_cases_that_are_numbered_by_position(embedded, blocked):
    cases = [case | {"id": ""} for case in questions(70)]
    first = blocked(embedded, solver("no", lambda n: n < 30), cases=cases[:60])
    gate = embedded.ended(again(embedded, first, "rescore", cases=cases[30:]))
    assert (first["verdict"], gate["verdict"], ships(embedded, gate)) == ("block", "approve", False)


def test_a_second_look_keeps_the_first_gates_notices(embedded, blocked):
    first = blocked(embedded, notices=["The margin was widened"])
    for verb in ("rescore", "review"):
        gate = at_rest(embedded, again(embedded, first, verb))
        assert "The margin was widened" in embedded.get(f"/gates/{gate['id']}/report").text
    again(embedded, gate, "cancel")


def test_a_runs_agreement(embedded, fake_models):
    run = embedded.run(
        agent=fake_models.agent(solver("no", lambda n: n < 2)), cases=questions(5), environment=EXACT
    )
    labels = [{"case_id": f"q{n}", "label": label} for n, label in enumerate([0, 1, 1, 1, 0, 1])]
    found = embedded.submit(f"/runs/{run['id']}/agreement", {"labels": labels})
    [task] = found["agreement"]
    assert (found["unmatched"], task["agreed"]["count"], task["kappa"]) == (1, 3, pytest.approx(1 / 6))
    assert (task["false_passes"]["rate"], task["false_fails"]["of"]) == (0.5, 3)
    assert [each["case_id"] for each in task["disagreements"]] == ["q1", "q4"]
