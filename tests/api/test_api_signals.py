"""Rounds, paired seeds and usage, in gates that play."""

from itertools import count
from random import Random

import pytest

from sluicegate.wording.command_line import with_flags
from tests.api.fake_models import HANGS, questions, results, solver
from tests.support.processes import wait_until

ROUNDS = {"rule": "rounds"}
PRICE = {"input": 100, "output": 100}


def noisy(request):
    """Right three times in four, as its seed has it."""
    return solver()(request) if Random(request["seed"]).random() < 0.75 else "no"


def test_a_round_is_created_when_it_is_needed(api, fake_models):
    old, new = fake_models.agent(solver()), fake_models.agent(solver())
    spec = {"baseline": old, "candidate": new, "cases": questions(20), "policy": ROUNDS}
    assert api.post("/gates/estimate", json=spec).json()["max_episodes"] == 4000
    gate = api.gate(**spec)
    assert (gate["verdict"], gate["rounds_used"], gate["counts"]["total"]) == ("approve", 5, 200)
    assert len(fake_models.requests(old)) == len(fake_models.requests(new)) == 100
    assert gate["changes"]["same"] == gate["cases_used"] == 20
    for path in ("/gates/{}/report", "/gates/{}/report?format=junit", "/ui/gates/{}"):
        assert "5 rounds on these 20 cases" in api.get(path.format(gate["id"])).text
    run = api.read(f"/runs/{gate['baseline_run_id']}")
    assert (run["status"], run["scores"]["task"]["count"]) == ("completed", 100)
    again = api.ended(api.submit(f"/runs/{run['id']}/rescore", {}))
    assert (again["counts"]["scored"], again["scores"]["task"]["mean"], again["usage"]["calls"]) == (
        100,
        1,
        0,
    )


def test_a_retry_raises_max_rounds_and_goes_on(api, fake_models):
    agent = fake_models.agent(solver())
    gate = api.gate(baseline=agent, candidate=agent, cases=questions(20), policy=ROUNDS | {"max_rounds": 2})
    assert gate["verdict"] == "inconclusive" and "--max-rounds 10" in with_flags(gate["advice"])
    retry = f"/gates/{gate['id']}/retry"
    assert api.post(retry).status_code == 409
    assert api.post(retry, json={"max_rounds": 1}).status_code == 422
    gate = api.ended(api.submit(retry, {"max_rounds": 10}))
    assert (gate["verdict"], gate["rounds_used"], len(fake_models.requests(agent))) == ("approve", 5, 200)


def test_rounds_stopped_midway_go_on_to_the_same_verdict(embedded, fake_models):
    calls = count()
    held = fake_models.agent(lambda request: noisy(request) if next(calls) < 50 else HANGS)
    spec = {
        "baseline": fake_models.agent(noisy),
        "cases": questions(20),
        "policy": ROUNDS | {"paired_seeds": True},
    }
    gate = embedded.submit("/gates", spec | {"candidate": held})
    wait_until(lambda: len(fake_models.requests(held)) > 50)
    assert embedded.post(f"/gates/{gate['id']}/cancel").json()["status"] == "cancelled"
    fake_models.change(held, noisy)
    resumed, whole = (
        embedded.ended(embedded.submit(f"/gates/{gate['id']}/retry")),
        embedded.gate(**spec, candidate=held),
    )
    assert resumed["verdict"] == "approve"
    assert (resumed["reason"], resumed["signals"]) == (whole["reason"], whole["signals"])


def test_a_stored_run_gets_the_rounds_that_it_lacks_and_keeps_them(api, fake_models):
    old, new = fake_models.agent(solver()), fake_models.agent(solver())
    stored = {"run": api.run(agent=old, cases=questions(20), repeats=2)["id"]}
    for _ in range(2):
        assert api.gate(baseline=stored, candidate=new, policy=ROUNDS)["rounds_used"] == 5
        assert len(fake_models.requests(old)) == 100
    once = api.gate(baseline=stored, candidate=new, policy={"rule": "threshold"})
    assert (once["verdict"], once["episodes_played"]) == ("approve", 40)


def test_results_give_as_many_rounds_as_they_hold(embedded, fake_models):
    spec = {"candidate": fake_models.agent(solver()), "cases": questions(20), "policy": ROUNDS}
    few = results([1] * 20)
    assert "can't be played again" in embedded.post("/gates", json=spec | {"baseline": few}).text
    spec |= {"baseline": {"results": few["results"] * 6}, "policy": ROUNDS | {"max_rounds": 2}}
    retry = f"/gates/{embedded.gate(**spec)['id']}/retry"
    assert "enough for 6" in embedded.post(retry, json={"max_rounds": 7}).text
    gate = embedded.ended(embedded.submit(retry, {"max_rounds": 6}))
    assert (gate["verdict"], gate["rounds_used"]) == ("approve", 5)


def test_a_retry_raises_the_rounds_of_a_part(embedded, fake_models):
    agent = fake_models.agent(solver())
    parts = {"a": {"policy": ROUNDS | {"max_rounds": 2}}, "b": {"policy": {"rule": "threshold"}}}
    gate = embedded.gate(baseline=agent, candidate=agent, cases=questions(20), parts=parts)
    assert gate["verdict"] == "inconclusive"
    assert (
        embedded.ended(embedded.submit(f"/gates/{gate['id']}/retry", {"max_rounds": 9}))["verdict"]
        == "approve"
    )


def test_paired_seeds_are_shared_by_the_sides_and_by_nothing_else(embedded, fake_models):
    def seeds(policy_seed):
        sides = [fake_models.agent(["{}"], params={"seed": n}, actions="json") for n in range(2)]
        policy = {"paired_seeds": True, "seed": policy_seed}
        cases = [{"params": {"max_steps": n}} for n in (5, 6)]
        embedded.gate(
            baseline=sides[0],
            candidate=sides[1],
            cases=cases,
            repeats=2,
            limits={"max_turns": 3},
            policy=policy,
        )
        old, new = (sorted(request["seed"] for request in fake_models.requests(side)) for side in sides)
        assert old == new
        return old

    assert len({*seeds(0), *seeds(1)}) == 2 * 2 * 2 * 3


def test_a_fixed_seed_is_warned_of_with_repeats_and_refused_with_rounds(embedded, fake_models):
    fixed = fake_models.agent(solver(), params={"seed": 1})
    spec = {"baseline": fixed, "candidate": fake_models.agent(solver()), "cases": questions(70)}
    assert embedded.post("/gates/estimate", json=spec).json()["warnings"] == []
    assert "fixed params.seed" in embedded.post("/gates/estimate", json=spec | {"repeats": 2}).text
    assert embedded.post("/gates", json=spec | {"policy": ROUNDS}).json()["field"] == "baseline.params.seed"


def test_a_dearer_candidate_is_blocked_in_dollars(api, fake_models):
    old, new = (fake_models.agent(solver(), price={"input": p, "output": p}) for p in (100, 300))
    judge = {
        "type": "judge",
        "agent": fake_models.agent({"kind": {"reason": "It reads so.", "score": 1}}),
        "rubric": {"kind": "It is kind."},
    }
    signals = [{"score": name} for name in ("task", "usage.cost", "usage.tokens")]
    signals.append({"score": "usage.latency", "advisory": True})
    gate = api.gate(
        baseline=old, candidate=new, cases=questions(30), scorers=[judge], policy={"signals": signals}
    )
    _, cost, tokens, latency = gate["signals"]
    assert (gate["verdict"], cost["ratio"]["total"], tokens["ratio"]["total"]) == ("block", 3, 1)
    assert 2 * tokens["baseline"] == gate["baseline_cost"]["tokens"] and latency["baseline"] > 0
    [case, *_] = api.items(f"/gates/{gate['id']}/cases")
    assert (case["change"], case["score"]) == ("worse", "usage.cost")
    pages = ("/ui/gates/{}", "/ui/gates/{}/pair?case_id=" + case["case_id"])
    for path in ("/gates/{}/report", "/gates/{}/report?format=junit", *pages):
        text = api.get(path.format(gate["id"])).text
        assert "+200.0%" in text and f"${cost['candidate']:.3f}" in text, path


def test_an_unknown_price_is_refused_and_an_old_latency_warned_of(embedded, fake_models):
    unpriced, priced = fake_models.agent(solver()), fake_models.agent(solver(), price=PRICE)
    stored = {"run": embedded.run(agent=unpriced, cases=questions(3))["id"]}
    spec = {"candidate": priced, "cases": questions(3), "policy": {"signals": [{"score": "usage.cost"}]}}
    for baseline, field in ((unpriced, "baseline.price"), (stored, "baseline.run")):
        assert embedded.post("/gates", json=spec | {"baseline": baseline}).json()["field"] == field
    spec |= {"baseline": stored, "policy": {"signals": [{"score": "usage.latency"}]}}
    warnings = " ".join(embedded.post("/gates/estimate", json=spec).json()["warnings"])
    assert "measured at another time" in warnings and "No signal checks the answers" in warnings


@pytest.mark.parametrize("policy", [{}, ROUNDS])
def test_a_case_that_must_not_break_blocks_and_is_linked(embedded, fake_models, policy):
    cases = questions(30)
    cases[7]["tags"] = cases[8]["tags"] = ["safety"]
    signals = [{"score": "task", "margin": 0.3}, {"score": "task", "tag": "safety", "max_regressions": 0}]
    new = fake_models.agent(solver("no", lambda n: n == 7))
    gate = embedded.gate(
        baseline=fake_models.agent(solver()), candidate=new, cases=cases, policy=policy | {"signals": signals}
    )
    assert (gate["verdict"], gate["signals"][1]["regressed_cases"]) == ("block", ["q7"])
    for path in ("/gates/{}/report", "/ui/gates/{}"):
        assert "0 allowed" in embedded.get(path.format(gate["id"])).text
