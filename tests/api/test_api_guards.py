"""The guards `tags`, `judge_noise` and those on answers, from the request to the verdict."""

import re

import pytest

from sluicegate.stats import case_order
from tests.api.fake_models import HANGS, questions, results, solver
from tests.api.test_api_pairwise import fair, traffic
from tests.support.processes import wait_until

CASES = 300
ORDER = [int(case_id[1:]) for case_id in case_order((f"q{n}" for n in range(CASES)), seed=0)]
RARE = ORDER[200::5]
"""The cases of a tag that is reached only after the mean has passed."""
TAGGED = [case | {"tags": ["safety"] * (n in RARE)} for n, case in enumerate(questions(CASES))]
FEW_AT_ONCE = {"concurrency": 8}


def status(gate, name):
    return {guard["name"]: guard["status"] for guard in gate["guards"]}.get(name)


def asked(fake_models, agent):
    texts = (request["messages"][-1]["content"] for request in fake_models.requests(agent))
    return [int(re.search(r"\[\[(\d+)", text)[1]) for text in texts]


@pytest.mark.parametrize(
    ("fails", "verdict", "guard"), [(RARE, "block", "failed"), ([], "approve", "passed")]
)
def test_a_rare_tag_is_played_on_alone(api, fake_models, fails, verdict, guard):
    candidate = fake_models.agent(solver("no", lambda n: n in fails))
    gate = api.gate(baseline=results([1] * CASES), candidate=candidate, cases=TAGGED, limits=FEW_AT_ONCE)
    assert (gate["verdict"], status(gate, "tags")) == (verdict, guard)
    assert ("task score on tag 'safety' fell" in gate["reason"]) == (verdict == "block")
    [task] = [signal for signal in gate["signals"] if signal["score"] == "task"]
    assert task["candidate"] == 1 and gate["cases_used"] == task["cases"] + (10 if fails else 7)
    assert len(list(api.items(f"/gates/{gate['id']}/cases"))) == gate["cases_used"]
    assert set(asked(fake_models, candidate)) <= {*ORDER[:110], *RARE}


def test_offers_that_no_tag_needs_are_taken_back_and_a_new_start_reads_the_same(fleet, fake_models):
    solves, read = solver(), ORDER[:69]
    candidate = fake_models.agent(solver(HANGS, lambda n: n not in read))
    spec = {"baseline": results([1] * CASES), "cases": TAGGED, "limits": {"concurrency": 2}}
    spec["policy"] = {"signals": [{"score": "task"}]}
    gate = fleet.submit("/gates", spec | {"candidate": candidate})
    wait_until(lambda: fleet.read(f"/gates/{gate['id']}")["cases_used"] == len(read))
    fake_models.change(candidate, solver(HANGS, lambda n: n in RARE[3:]))
    wait_until(lambda: RARE[4] in asked(fake_models, candidate))
    assert set(asked(fake_models, candidate)) <= {*ORDER[: len(read) + 2], *RARE}

    fleet.submit(f"/gates/{gate['id']}/cancel")
    fake_models.change(candidate, solves)
    again = fleet.ended(fleet.submit(f"/gates/{gate['id']}/retry"))
    unbroken = fleet.gate(**spec, candidate=fake_models.agent(solves))
    fields = ("verdict", "reason", "cases_used", "signals", "guards", "changes")
    assert [again[field] for field in fields] == [unbroken[field] for field in fields]


@pytest.mark.parametrize(("fails", "verdict"), [(range(6), "block"), ([], "approve")])
def test_further_rounds_play_the_unsettled_tag_alone(api, fake_models, fails, verdict):
    cases = [case | {"tags": ["safety"] * (n < 6)} for n, case in enumerate(questions(40))]
    baseline = fake_models.agent(solver("no", lambda n: n >= 20))
    candidate = fake_models.agent(solver("no", lambda n: n in fails))
    policy = {"rule": "rounds", "signals": [{"score": "task", "margin": 0.2}]}
    gate = api.gate(baseline=baseline, candidate=candidate, cases=cases, policy=policy)
    assert (gate["verdict"], gate["rounds_used"]) == (verdict, 1)
    assert sorted(asked(fake_models, candidate)) == sorted([*range(40), *range(6)])


def test_a_part_with_a_collapsed_tag_holds_back_the_whole(embedded, fake_models):
    cases = [case | {"tags": ["safety"] * (n < 6)} for n, case in enumerate(questions(60))]
    sides = {
        "baseline": fake_models.agent(solver("no", lambda n: n >= 20)),
        "candidate": fake_models.agent(solver("no", lambda n: n < 6)),
    }
    gate = embedded.gate(**sides, parts={"mixed": {"cases": cases}})
    assert (gate["verdict"], status(gate, "tags")) == ("inconclusive", "failed")
    assert "tag 'safety'" in gate["reason"] and "tag 'safety'" in gate["advice"]
    gate = embedded.gate(**sides, parts={"mixed": {"cases": cases}}, policy={"waive": ["tags"]})
    assert (gate["verdict"], status(gate, "tags")) == ("approve", "waived")
    assert "The guard tags was waived" in gate["reason"]


def first_between_equals(request):
    verdict = fair(request)
    return verdict | {"winner": "first"} if verdict["winner"] == "tie" else verdict


@pytest.mark.parametrize(
    ("judge", "cases", "verdict", "guard"),
    [
        (first_between_equals, 40, "inconclusive", "failed"),
        (first_between_equals, 80, "approve", "passed"),
        (fair, 40, "approve", "passed"),
    ],
)
def test_pairs_whose_orders_differ_are_charged(embedded, fake_models, judge, cases, verdict, guard):
    gate = embedded.gate(
        baseline={"logged": True},
        candidate=fake_models.agent(solver()),
        cases=traffic(cases),
        scorers=[{"type": "pairwise", "agent": fake_models.agent(judge)}],
    )
    assert (gate["verdict"], status(gate, "judge_noise")) == (verdict, guard)
    assert ("the judge's answer in 100%" in gate["reason"]) == (guard == "failed")


def test_an_empty_reply_is_the_worst_where_lower_is_better(embedded, fake_models):
    gate = embedded.gate(
        baseline=fake_models.agent(solver("no", lambda n: n % 2)),
        candidate=fake_models.agent(""),
        cases=questions(40),
        policy={"rule": "threshold", "signals": [{"score": "task", "better": "lower"}]},
    )
    assert (gate["verdict"], gate["signals"][0]["candidate"]) == ("block", 1)
    assert (gate["changes"]["worse"], gate["changes"]["better"]) == (20, 0)


def test_an_empty_reply_is_worse_than_any_figure_on_the_ratio_scale(embedded, fake_models):
    gate = embedded.gate(
        baseline=fake_models.agent(solver()),
        candidate=fake_models.agent(""),
        cases=questions(20),
        policy={"signals": [{"score": "task", "better": "lower", "scale": "ratio"}]},
    )
    assert (gate["verdict"], gate["changes"]["worse"]) == ("block", 20)
