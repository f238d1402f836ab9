"""Gates between two agents: verdicts, stopping early, the explanation, and going on after a failure."""

import pytest

from sluicegate.wording.command_line import with_flags
from tests.api.checks import at_once, counts, refusal
from tests.api.fake_models import HANGS, questions, solver, uses
from tests.support.cluster import classic_cases
from tests.support.processes import wait_until
from tests.worker.models.stub import fails


@pytest.mark.parametrize(
    ("candidate", "cases", "status", "verdict"),
    [
        ("m", 90, "completed", "approve"),
        ("m,slip=1", 90, "completed", "block"),
        ("m,status=401", 90, "failed", None),
        ("m", 21, "completed", "inconclusive"),
    ],
)
def test_verdicts(api, scripted, candidate, cases, status, verdict):
    gate = api.gate(baseline=scripted(), candidate=scripted(candidate), cases=classic_cases(cases))
    assert (gate["status"], gate["verdict"], gate["cases_total"]) == (status, verdict, cases)
    assert gate["counts"]["pending"] == gate["counts"]["running"] == 0
    if verdict is None:
        assert gate["reason"].startswith("candidate: ") and "401" in gate["reason"]
    if verdict == "inconclusive":
        assert "45 more cases" in gate["advice"] and "--rule rounds" in with_flags(gate["advice"])
        assert not any("out of reach" in warning for warning in gate["warnings"])


def test_throttling_drops_no_episode(fleet, scripted, model_server):
    cases = [{"params": {"max_steps": 1}}] * 20
    run = fleet.run(agent=scripted("m,throttle=0.3"), cases=cases)
    assert counts(run) == {"scored": 20}
    assert model_server.stats()["status_429"] > 0


def test_a_bad_candidate_is_blocked_for_a_tenth_of_the_calls(fleet, embedded, scripted, model_server):
    spec = {"baseline": scripted(), "candidate": scripted("m,slip=1"), "cases": classic_cases(1000)}
    gate = fleet.gate(**spec)
    assert gate["verdict"] == "block"
    assert model_server.stats()["requests"] <= 0.1 * 2 * 1000 * 8
    assert gate["counts"]["cancelled"] + gate["episodes_played"] == 2000
    assert gate["saved"]["tokens"] > 9 * gate["usage"]["total_tokens"]
    run = fleet.read(f"/runs/{gate['baseline_run_id']}")
    assert (run["status"], run["error"]) == (
        "cancelled",
        f"stopped early: gate {gate['id']} reached its verdict",
    )
    alone = embedded.gate(**spec, limits={"concurrency": 3})
    assert [alone[field] for field in ("reason", "cases_used", "signals")] == [
        gate[field] for field in ("reason", "cases_used", "signals")
    ]


def test_episodes_under_way_at_the_verdict_are_not_counted_as_saved(fleet, scripted, model_server):
    cases = [{"input": f"Say [[{n}]]", "target": str(n)} for n in range(100)]
    gate = fleet.gate(
        baseline=scripted("m,echo=0,delay=0.5"),
        candidate=scripted("m,echo=1,delay=0.5"),
        environment="answer",
        cases=cases,
        limits={"concurrency": 24},
    )
    assert gate["verdict"] == "block"
    wait_until(lambda: not model_server.stats()["in_flight"])
    unpaid = 200 - model_server.stats()["requests"]
    assert unpaid - 24 <= gate["saved"]["episodes"] <= unpaid


def test_the_default_cases_tell_the_scripted_agents_apart(fleet):
    gate = fleet.gate(baseline="scripted/careful", candidate="scripted/hasty")
    assert (gate["verdict"], gate["cases_total"], gate["warnings"]) == ("block", 600, [])


def test_the_explanation_shows_where_cases_part(api, fake_models):
    read, submit = uses(("inspect", {"target": "x"})), uses(("submit", {}))
    baseline, candidate = (
        fake_models.agent(
            [read, uses(("set_decision", {"value": value})), submit], price={"input": price, "output": 0}
        )
        for value, price in (("beta", 1), ("hold", 2))
    )
    gate = api.gate(
        baseline=baseline,
        candidate=candidate,
        cases=classic_cases(6),
        policy={"rule": "threshold", "min_cases": 6},
    )
    assert gate["changes"] == {"worse": 4, "better": 2, "same": 0, "errored": 0}
    assert gate["checks"] == [{"check": "release_channel", "worse": 4, "better": 2}]
    costs = [gate[f"{side}_cost"]["cost_usd"] for side in ("baseline", "candidate")]
    assert costs == pytest.approx([0.0003, 0.0006])
    assert (gate["usage"]["cost_usd"], gate["saved"]["episodes"]) == (pytest.approx(0.0054), 0)
    cases = list(api.items(f"/gates/{gate['id']}/cases", limit=1))
    assert [(c["delta"], c["first_difference"]) for c in cases] == [(-0.25, 2)] * 4 + [(0.25, 2)] * 2
    assert {case["case_id"] for case in api.items(f"/gates/{gate['id']}/cases", change="better")} == {
        "c2",
        "c5",
    }
    worse = api.read(f"/episodes/{cases[0]['candidate_episode_id']}")
    assert (worse["case_id"], worse["steps"][1]["action"]["value"]) == (cases[0]["case_id"], "hold")


def test_policy_options(fleet, fake_models):
    cases = [case | {"tags": ["hard"] if n < 10 else []} for n, case in enumerate(questions(40))]
    wrong = (lambda n: n >= 34, lambda n: n < 2)
    runs = [fleet.run(agent=fake_models.agent(solver("no", unless)), cases=cases) for unless in wrong]

    def gate(*signals, **policy):
        policy = {
            "rule": "threshold",
            "min_cases": 10,
            "waive": ["tags"],
            "signals": [{"score": "task"} | s for s in signals],
        } | policy
        return fleet.gate(baseline={"run": runs[0]["id"]}, candidate={"run": runs[1]["id"]}, policy=policy)

    plain = gate({})
    assert (plain["verdict"], plain["signals"][0]["delta"], plain["candidate_is_better"]) == (
        "approve",
        0.1,
        True,
    )
    assert gate({}, waive=[])["verdict"] == "block"
    assert gate({}, min_delta=0.2)["candidate_is_better"] is False
    assert gate({}, {"tag": "hard"})["verdict"] == gate({"minimum": 0.96})["verdict"] == "block"
    assert gate({}, {"tag": "hard", "advisory": True})["verdict"] == "approve"
    assert gate({}, {"tag": "hard", "tolerance": 0.2})["verdict"] == "approve"
    assert gate({}, min_cases=41)["verdict"] == "inconclusive"
    early, whole = (gate({"margin": 0.3}, rule="sequential", early_stop=stop) for stop in (True, False))
    assert early["cases_used"] < whole["cases_used"] == 40


def test_an_estimate_spends_nothing_and_says_what_is_in_reach(fleet, scripted, model_server):
    def estimate(cases):
        spec = {"baseline": scripted(), "candidate": scripted(), "cases": classic_cases(cases), "repeats": 2}
        return fleet.submit("/gates/estimate", spec)

    small, enough = estimate(65), estimate(66)
    assert (small["approval_within_reach"], enough["approval_within_reach"]) == (False, True)
    assert "needs 66" in small["warnings"][-1]
    assert (enough["max_episodes"], enough["max_calls"]) == (264, 2112)
    assert model_server.stats()["requests"] == 0


def test_errored_pairs_withhold_a_verdict_until_they_are_retried(api, fake_models):
    baseline, candidate = fake_models.agent(solver()), fake_models.agent(solver(fails(400), lambda n: n < 3))
    gate = api.gate(baseline=baseline, candidate=candidate, cases=questions(20), policy={"rule": "threshold"})
    assert (gate["verdict"], gate["cases_errored"], gate["advice"]) == (
        "inconclusive",
        3,
        "Retry the errored episodes.",
    )
    assert len(api.read(f"/gates/{gate['id']}/cases", change="errored")["items"]) == 3
    fake_models.change(candidate, solver())
    gate = api.ended(api.submit(f"/gates/{gate['id']}/retry"))
    assert (gate["verdict"], gate["changes"]["same"], gate["episodes_played"]) == ("approve", 20, 40)
    assert [len(fake_models.requests(agent)) for agent in (baseline, candidate)] == [20, 23]
    assert "has its verdict" in refusal(api.post(f"/gates/{gate['id']}/retry"), 409)


def test_a_cancelled_gate_can_go_on(api, fake_models):
    baseline, candidate = fake_models.agent(solver()), fake_models.agent(HANGS)
    spec = {"baseline": baseline, "candidate": candidate, "cases": questions(3)}
    gate = api.submit("/gates", spec | {"policy": {"rule": "threshold", "min_cases": 3}})
    path = f"/gates/{gate['id']}"
    wait_until(lambda: api.read(path)["counts"]["scored"] == 3)
    assert "cancel it first" in refusal(api.delete(path), 409)
    assert "still reading" in refusal(
        api.delete(f"/runs/{api.ended({'id': gate['baseline_run_id']})['id']}"), 409
    )
    cancelled = api.submit(f"{path}/cancel")
    assert (cancelled["status"], cancelled["verdict"]) == ("cancelled", None)
    fake_models.change(candidate, solver())
    assert api.ended(api.submit(f"{path}/retry"))["verdict"] == "approve"
    assert len(fake_models.requests(baseline)) == 3


def test_a_budget_fails_a_gate_until_it_is_raised(fleet, fake_models):
    sides = {side: fake_models.agent(solver()) for side in ("baseline", "candidate")}
    gate = fleet.gate(**sides, cases=questions(90), limits={"max_total_tokens": 500, "concurrency": 4})
    assert (gate["status"], gate["verdict"]) == ("failed", None) and "max_total_tokens" in gate["reason"]
    lifted = {"limits": {"max_total_tokens": None}}
    assert fleet.ended(fleet.submit(f"/gates/{gate['id']}/retry", lifted))["verdict"] == "approve"


def test_gating_a_pair_again_shows_the_earlier_gates(api, fake_models, name):
    sides = {side: fake_models.agent(solver()) for side in ("baseline", "candidate")}
    spec = {**sides, "cases": questions(2), "labels": {"test": name}}
    racing = at_once(
        lambda _: api.post("/gates", json=spec, headers={"Idempotency-Key": name}).json(), range(4)
    )
    first = api.ended(racing[0])
    assert {gate["id"] for gate in racing} == {first["id"]}
    again = api.gate(**spec, policy={"seed": 1, "rule": "threshold", "min_cases": 1})
    assert [(gate["id"], gate["verdict"]) for gate in again["earlier_gates"]] == [
        (first["id"], "inconclusive")
    ]
    assert first["id"] in again["warnings"][-1]
    assert api.gate(**sides, cases=questions(3))["earlier_gates"] == []
    assert [g["id"] for g in api.items("/gates", label=f"test={name}", limit=1)] == [again["id"], first["id"]]
    approved = api.items("/gates", model=sides["candidate"]["model"], verdict="approve", status="completed")
    assert [gate["id"] for gate in approved] == [again["id"]]
