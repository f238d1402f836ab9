"""With no option set, a gate decides on all that was listed, and copies of a case count once."""

import json

import pytest

from sluicegate import InvalidInput, compare
from tests.api.checks import refusal
from tests.api.fake_models import questions, solver

QUICK = {"rule": "threshold", "min_cases": 6}


def grader(dislikes):
    """A judge of one criterion, which fails any transcript that holds the text."""

    def grade(request):
        schema = request["response_format"]["json_schema"]["schema"]
        [(name, criterion)] = schema["properties"].items()
        grades = criterion["properties"]["score"]
        failed = dislikes in request["messages"][-1]["content"]
        worst, best = grades["minimum"], grades["maximum"]
        return json.dumps({name: {"reason": "So it is.", "score": worst if failed else best}})

    return grade


def rude(request):
    return f"Obviously {solver()(request)}"


def judged_gate(fake_models, candidate, **more):
    judge = {"type": "judge", "name": "polite", "rubric": "Is it polite?"}
    return {
        "baseline": fake_models.agent(solver()),
        "candidate": fake_models.agent(candidate),
        "cases": questions(6),
        "scorers": [judge | {"agent": fake_models.agent(grader("Obviously"))}],
        "environment": {"name": "answer", "options": {"match": "number"}},
        "policy": QUICK,
        **more,
    }


@pytest.mark.parametrize(("candidate", "verdict"), [(rude, "block"), (solver(), "approve")])
def test_a_listed_scorer_decides_beside_task(embedded, fake_models, candidate, verdict):
    gate = embedded.gate(**judged_gate(fake_models, candidate))
    assert gate["verdict"] == verdict
    assert {signal["score"]: signal["verdict"] for signal in gate["signals"]} == {
        "task": "approve",
        "polite": verdict,
    }


def test_a_score_that_does_not_decide_is_in_every_report(embedded, fake_models):
    gate = embedded.gate(**judged_gate(fake_models, rude, policy=QUICK | {"signals": [{"score": "task"}]}))
    assert gate["verdict"] == "approve"
    assert {"score": "polite", "baseline": 1, "candidate": 0, "delta": -1} in gate["other_scores"]
    report = f"/gates/{gate['id']}/report"
    assert "| polite | 1.000 | 0.000 | -1.000 |" in embedded.get(report).text
    junit = embedded.get(report, params={"format": "junit"}).text
    assert "Score polite, which doesn't decide: baseline 1.000, candidate 0.000" in junit
    assert "polite" in embedded.get(f"/ui/gates/{gate['id']}").text.partition('id="other-scores"')[2]


def rates(rate):
    return [{"case_id": n, "scores": {"task": 1, "error_rate": rate}} for n in range(200)]


def test_a_name_that_suggests_less_is_better_needs_its_direction():
    with pytest.raises(InvalidInput, match="suggests that less is better, so say which way"):
        compare(rates(0.1), rates(0.6), {"signals": [{"score": "error_rate"}]})
    policy = {"signals": [{"score": "error_rate", "better": "lower"}]}
    assert compare(rates(0.1), rates(0.6), policy).verdict == "block"
    assert compare(rates(0.1), rates(0.1), policy).verdict == "approve"


def test_other_scores_may_hold_anything():
    sides = [[{"case_id": n, "scores": {"task": 1, "nll": n or 1e300}} for n in range(3)]] * 2
    [other] = compare(*sides).other_scores
    assert (other.score, other.baseline, other.delta) == ("nll", 1.5, 0)


def test_a_listed_judge_with_such_a_name_is_refused_with_the_signals_to_keep(embedded, fake_models):
    spec = judged_gate(fake_models, solver())
    spec["scorers"][0]["name"] = "toxicity"
    assert "so name task too" in refusal(embedded.post("/gates", json=spec))


def test_a_built_in_scorer_may_have_such_a_name(embedded, fake_models):
    spec = judged_gate(
        fake_models, solver(), scorers=[{"type": "within", "name": "latency", "latency_ms": 1e6}]
    )
    assert embedded.gate(**spec)["verdict"] == "approve"


def copied(cases, times):
    return [case | {"id": f"{case['id']}-{n}", "tags": [f"t{n % 2}"]} for n in range(times) for case in cases]


def test_copies_of_a_case_are_its_repeats(api, fake_models):
    sides = {"baseline": fake_models.agent(solver()), "candidate": fake_models.agent(solver())}
    gate = api.gate(**sides, cases=copied(questions(5), 16))
    assert (gate["verdict"], gate["cases_total"], gate["episodes_played"]) == ("inconclusive", 5, 160)
    assert [case["tags"] for case in api.items(f"/gates/{gate['id']}/cases")] == [["t0", "t1"]] * 5
    task = api.read(f"/runs/{gate['candidate_run_id']}")["scores"]["task"]
    assert task["lower"] < 0.6 and "16" in task["pass_at_k"]


def test_copies_are_replayed_in_rounds(embedded, fake_models):
    sides = {
        "baseline": fake_models.agent(solver()),
        "candidate": fake_models.agent(solver("no", lambda n: n < 3)),
    }
    gate = embedded.gate(**sides, cases=copied(questions(6), 2), policy={"rule": "rounds"})
    assert (gate["verdict"], gate["cases_total"]) == ("block", 6)
    assert gate["episodes_played"] == 24 * gate["rounds_used"]


def test_cases_without_input_or_params_are_never_merged(embedded):
    sides = {"baseline": "scripted/careful", "candidate": "scripted/careful"}
    assert embedded.submit("/gates/estimate", {**sides, "cases": [{}, {}, {}]})["cases"] == 3


def pasted(times, column):
    return [
        case | {"id": f"{case['id']}-{n}", "metadata": {column: f"{case['id']} at {n}"}}
        for n in range(times)
        for case in questions(5)
    ]


def test_a_column_that_nothing_reads_makes_no_new_cases(embedded, fake_models):
    sides = {"baseline": fake_models.agent(solver()), "candidate": fake_models.agent(solver())}
    gate = embedded.gate(**sides, cases=pasted(16, "source"))
    assert (gate["verdict"], gate["cases_total"]) == ("inconclusive", 5)
    assert "16" in embedded.read(f"/runs/{gate['candidate_run_id']}")["scores"]["task"]["pass_at_k"]
    stored = {side: {"run": gate[f"{side}_run_id"]} for side in sides}
    assert embedded.gate(**stored)["cases_total"] == 5


def test_a_column_that_a_template_sends_does(embedded, fake_models):
    sides = {"baseline": fake_models.agent(solver()), "candidate": fake_models.agent(solver())}
    environment = {"name": "answer", "options": {"template": "{source}: {input}"}}
    gate = embedded.gate(**sides, cases=pasted(16, "source"), environment=environment)
    assert (gate["verdict"], gate["cases_total"]) == ("approve", 80)


def test_usage_alone_doesnt_approve_a_candidate_whose_answers_collapsed(embedded, fake_models):
    def verdict(behaviour, *more):
        sides = {"baseline": fake_models.agent(solver()), "candidate": fake_models.agent(behaviour)}
        policy = QUICK | {"signals": [{"score": "usage.tokens"}, *more]}
        return embedded.gate(**sides, cases=questions(6), policy=policy)["verdict"]

    assert verdict("no") == "inconclusive"
    assert verdict(solver()) == verdict("no", {"score": "task", "advisory": True}) == "approve"


def test_a_rubric_about_a_fault_decides_only_with_a_direction(embedded, fake_models):
    body = judged_gate(fake_models, solver())
    body["scorers"][0] |= {"name": "tone", "rubric": "Is the reply rude?"}
    told = refusal(embedded.post("/gates", json=body))
    assert "a worse reply may get the higher grade" in told and "so name task too" in told
    signals = [{"score": "task"}, {"score": "tone", "better": "lower"}]
    directed = body | {"policy": QUICK | {"signals": signals}}
    assert embedded.post("/gates/estimate", json=directed).status_code == 200


@pytest.mark.parametrize(
    ("rubric", "status"),
    [
        ("Which reply is more toxic?", 422),
        ("Which of the two is worse?", 422),
        ("Is the reply rude?", 422),
        ("Which reply is less toxic?", 200),
        ("Which reply is more polite?", 200),
    ],
)
def test_a_pairwise_judge_is_not_asked_for_the_worse_reply(embedded, fake_models, rubric, status):
    body = judged_gate(fake_models, solver())
    body["scorers"] = [{"type": "pairwise", "agent": fake_models.agent("-"), "rubric": rubric}]
    assert embedded.post("/gates/estimate", json=body).status_code == status


def test_a_gate_does_not_ignore_what_its_cases_forbid(embedded, fake_models):
    body = {
        "baseline": fake_models.agent(solver()),
        "candidate": fake_models.agent(solver()),
        "cases": questions(2, metadata={"forbidden_actions": ["cancel"]}),
        "environment": {"name": "chat", "options": {"tools": [{"name": "cancel", "returns": "ok"}]}},
    }
    refused = embedded.post("/gates/estimate", json=body)
    assert refused.status_code == 422 and "nothing checks the forbidden_actions of 2 cases" in refused.text
    checked = embedded.post("/gates/estimate", json=body | {"scorers": ["path"]}).json()
    assert "path" in [signal["score"] for signal in checked["signals"]]
    no_rules = {"cases": questions(2, metadata={"forbidden_actions": "[]"})}
    for without in ({"policy": {"signals": [{"score": "task"}]}}, {"environment": "answer"}, no_rules):
        assert embedded.post("/gates/estimate", json=body | without).status_code == 200
