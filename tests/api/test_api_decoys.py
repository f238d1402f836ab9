"""The guard `decoy`: no approval if a useless candidate would have passed too."""

import json
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.gates.decoys.choosing import LineUpTest, SignTest, line_ups, other_cases
from sluicegate.stats import case_order
from sluicegate.wording.command_line import with_flags
from tests.api.checks import sql
from tests.api.fake_models import questions, solver, uses
from tests.worker.models.stub import fails

ALL = {"rule": "threshold"}


def guard(gate, name="decoy"):
    return next((each for each in gate["guards"] if each["name"] == name), None)


def sides(fake_models, behaviour):
    return {"baseline": fake_models.agent(behaviour), "candidate": fake_models.agent(behaviour)}


@given(st.lists(st.integers(0, 4), max_size=40), st.integers(2, 50))
def test_each_chosen_case_gives_one_decoy_and_gets_one_with_another_answer(answers, most):
    pairs = other_cases(answers, most)
    assert sorted(own for own, _ in pairs) == sorted({other for _, other in pairs})
    assert all(answers[own] != answers[other] for own, other in pairs)
    assert len(pairs) <= most and bool(pairs) == (len(set(answers)) > 1)


@pytest.mark.parametrize(
    ("gains", "replies", "passed"),
    [
        ([1] * 5 + [0] * 20, 25, True),
        ([1] * 4 + [0] * 21, 25, False),
        ([1] * 14 + [-1] * 11, 25, False),
        ([1, 1, 0], 3, True),
        ([1, 1, -1], 3, False),
        ([1, 1], 200, False),
        ([], 0, False),
    ],
)
def test_the_sign_test(gains, replies, passed):
    test = SignTest(0.05, len(gains), replies)
    for gain in gains:
        test.add(gain)
    assert test.passed == passed


def test_right_answers_beat_their_decoys_for_free(api, fake_models):
    gate = api.gate(**sides(fake_models, solver()), cases=questions(100))
    assert (gate["verdict"], guard(gate)["status"]) == ("approve", "passed")
    assert guard(gate)["detail"] == "in task, the candidate's replies beat 24 of 24 decoys and lost to 0"
    assert gate["episodes_played"] <= gate["usage"]["calls"] <= 200
    assert api.delete(f"/gates/{gate['id']}").status_code == 204
    assert sql(api, f"SELECT id FROM runs WHERE gate_id = '{gate['id']}' AND judging IS NOT NULL") == []


def one_answer(number):
    return [{"input": f"Is {n} safe?", "target": "yes"} for n in range(number)]


def test_a_suite_with_one_answer_approves_only_if_the_guard_is_waived(embedded, fake_models):
    spec = {**sides(fake_models, "yes"), "cases": one_answer(20)}
    gate = embedded.gate(**spec, policy=ALL)
    assert (gate["verdict"], guard(gate)["status"]) == ("inconclusive", "failed")
    assert "has the same right answer" in gate["reason"] and "--waive decoy" in with_flags(gate["advice"])
    gate = embedded.gate(**spec, policy=ALL | {"waive": ["decoy"]})
    assert (gate["verdict"], guard(gate)["status"]) == ("approve", "waived")
    assert "decoy was waived" in gate["reason"]


def test_a_reply_that_lists_every_answer_is_not_approved(embedded, fake_models):
    gate = embedded.gate(
        baseline=fake_models.agent(solver()),
        candidate=fake_models.agent(" ".join(map(str, range(20)))),
        cases=questions(20),
        environment={"name": "answer", "options": {"match": "contains"}},
        policy=ALL,
    )
    assert (gate["verdict"], gate["signals"][0]["candidate"]) == ("inconclusive", 1)
    assert "beat 0 of 20 decoys" in gate["reason"]


@pytest.mark.parametrize(("rare", "flagged"), [(1, 1), (2, 1), (2, 2), (3, 2), (4, 3)])
def test_replies_that_ignore_their_case_stand_out_no_more_often_than_alpha(rare, flagged):
    places, outcomes = line_ups([n < rare for n in range(24)]), []
    for said_rare in combinations(range(24), flagged):
        test = LineUpTest(0.05)
        for own, others in places.items():
            test.add([(own in said_rare) - (other in said_rare) for other in others])
        outcomes.append(test.passed)
    assert len(places) == rare and sum(outcomes) <= 0.05 * len(outcomes)


def mostly_ham(number, spam):
    return [{"input": f"Sort [[{n}]]", "target": "spam" if n < spam else "ham"} for n in range(number)]


def flags(numbers):
    return lambda request: "spam" if int(solver()(request)) in numbers else "ham"


@pytest.mark.parametrize(
    ("spam", "flagged", "verdict"),
    [(1, {0}, "approve"), (2, {0, 1}, "approve"), (5, {0, 1, 2, 9}, "approve"), (2, (), "inconclusive")],
)
def test_a_few_cases_of_another_class_are_enough(embedded, fake_models, spam, flagged, verdict):
    gate = embedded.gate(**sides(fake_models, flags(flagged)), cases=mostly_ham(30, spam), policy=ALL)
    assert (gate["verdict"], guard(gate)["status"] == "passed") == (verdict, verdict == "approve")


def test_a_retry_tries_the_decoys_again(embedded, fake_models):
    right = flags({0})
    candidate = fake_models.agent(lambda request: fails(400) if right(request) == "spam" else "ham")
    gate = embedded.gate(
        baseline=fake_models.agent(right),
        candidate=candidate,
        cases=mostly_ham(30, 1),
        policy=ALL | {"signals": [{"score": "task", "tolerance": 0.1}]},
    )
    assert (gate["verdict"], gate["cases_errored"], guard(gate)["status"]) == ("inconclusive", 1, "failed")
    fake_models.change(candidate, right)
    gate = embedded.ended(embedded.submit(f"/gates/{gate['id']}/retry"))
    assert (gate["verdict"], guard(gate)["status"], gate["episodes_played"]) == ("approve", "passed", 60)


def test_one_part_that_tells_replies_apart_will_do(api, fake_models):
    def answer(request):
        return solver()(request) if "[[" in str(request) else "yes"

    spec = {**sides(fake_models, answer), "policy": ALL}
    gate = api.gate(**spec, parts={"safe": {"cases": one_answer(20)}, "sums": {"cases": questions(20)}})
    assert gate["verdict"] == "approve" and "task of part sums" in guard(gate)["detail"]
    assert gate["episodes_played"] == 80
    gate = api.gate(**spec, parts={"safe": {"cases": one_answer(20)}, "too": {"cases": one_answer(21)}})
    assert (gate["verdict"], guard(gate)["status"]) == ("inconclusive", "failed")


def test_expected_calls_are_tried_on_another_cases_calls(embedded, fake_models):
    tools = [{"name": "pick", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}]
    cases = [
        {"input": f"Pick [[{n}]]", "params": {"expected_calls": [{"name": "pick", "arguments": {"n": n}}]}}
        for n in range(20)
    ]
    gate = embedded.gate(
        **sides(fake_models, lambda request: uses(("pick", {"n": int(solver()(request))}))),
        environment={"name": "chat", "options": {"tools": tools}},
        cases=cases,
        policy=ALL,
    )
    assert gate["verdict"] == "approve" and "beat 20 of 20" in guard(gate)["detail"]


def judge(likes):
    def grade(request):
        [(name, criterion)] = request["response_format"]["json_schema"]["schema"]["properties"].items()
        asked, *_, replied = json.loads(request["messages"][-1]["content"])["transcript"]
        end = "maximum" if likes(asked["content"], replied["content"]) else "minimum"
        return json.dumps({name: {"reason": "So it is.", "score": criterion["properties"]["score"][end]}})

    return grade


def judged(fake_models, behaviour, cases):
    agent = fake_models.agent(behaviour)
    scorers = [{"type": "judge", "agent": agent, "rubric": "Is it good?"}]
    return {**sides(fake_models, solver()), "cases": cases, "scorers": scorers, "policy": ALL}, agent


WITHOUT_TARGETS = questions(20, target=None)


@pytest.mark.parametrize(
    ("likes", "verdict"),
    [
        (lambda asked, replied: True, "inconclusive"),
        (lambda asked, replied: f"[[{replied}]]" in asked, "approve"),
        (lambda asked, replied: replied.isdigit(), "approve"),
        (lambda asked, replied: not replied.isdigit() or f"[[{replied}]]" in asked, "approve"),
    ],
    ids=["everything", "the right answer", "a form", "nonsense too"],
)
def test_a_judge_must_mark_down_some_sort_of_decoy(embedded, fake_models, likes, verdict):
    spec, agent = judged(fake_models, judge(likes), WITHOUT_TARGETS)
    most_calls = embedded.submit("/gates/estimate", spec)["max_calls"]
    gate = embedded.gate(**spec)
    assert gate["verdict"] == verdict
    assert 40 < len(fake_models.requests(agent)) <= 60
    assert gate["usage"]["calls"] == 40 + len(fake_models.requests(agent)) <= most_calls


def test_a_judge_is_not_paid_for_decoys_when_a_free_score_will_do(embedded, fake_models):
    spec, agent = judged(fake_models, judge(lambda asked, replied: True), questions(20))
    assert embedded.gate(**spec)["verdict"] == "approve"
    assert len(fake_models.requests(agent)) == 40


def test_a_judge_that_fails_on_decoys_fails_the_gate_and_a_retry_pays_for_none_twice(api, fake_models):
    fair, calls = judge(lambda asked, replied: replied.isdigit()), Counter()

    def tiring(request):
        calls["made"] += 1
        return fair(request) if calls["made"] <= 43 else fails(401)

    spec, agent = judged(fake_models, tiring, WITHOUT_TARGETS)
    gate = api.gate(**spec)
    assert (gate["status"], gate["verdict"]) == ("failed", None) and gate["error"].startswith("judge: ")
    fake_models.change(agent, fair)
    gate = api.ended(api.submit(f"/gates/{gate['id']}/retry"))
    assert (gate["verdict"], gate["episodes_played"], gate["usage"]["calls"]) == ("approve", 40, 89)


def test_a_gate_reads_on_for_a_rare_class_that_it_hasnt_met(embedded, fake_models):
    order = case_order([str(n + 1) for n in range(200)], 0)
    last = {int(case_id) - 1 for case_id in order[-2:]}
    cases = [{"input": f"Sort [[{n}]]", "target": "spam" if n in last else "ham"} for n in range(200)]
    gate = embedded.gate(**sides(fake_models, flags(last)), cases=cases, policy={"seed": 0})
    assert (gate["verdict"], guard(gate)["status"]) == ("approve", "passed")
    assert gate["cases_used"] < 100
