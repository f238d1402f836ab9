"""Stored runs and other tools' results as a gate's sides."""

import random
from collections import Counter

import pytest

from sluicegate.stats import compare
from tests.api.checks import at_once, refusal, sql
from tests.api.fake_models import HANGS, questions, results, solver
from tests.support.cluster import classic_cases
from tests.support.processes import wait_until


def assert_same_as_compare(gate, baseline, candidate, policy=None):
    decision = compare(baseline["results"], candidate["results"], policy).model_dump(mode="json")
    # A gate that has the episodes applies further guards.
    guards = decision.pop("guards")
    assert guards and [guard for guard in gate["guards"] if guard in guards] == guards
    assert {field: gate[field] for field in decision} == decision


def times_asked(fake_models, agent):
    return Counter(request["messages"][-1]["content"] for request in fake_models.requests(agent))


def test_a_finished_run_is_paid_for_once(api, fake_models):
    baseline = fake_models.agent(solver())
    run = api.run(agent=baseline, cases=questions(80), repeats=2)
    spec = {"baseline": {"run": run["id"]}, "candidate": fake_models.agent(solver())}
    assert api.submit("/gates/estimate", spec)["max_calls"] == 160
    gate = api.gate(**spec)
    assert (gate["verdict"], gate["baseline_run_id"], gate["spec"]["repeats"]) == ("approve", run["id"], 2)
    assert len(fake_models.requests(baseline)) == 160
    assert gate["episodes_played"] == api.read(f"/runs/{gate['candidate_run_id']}")["counts"]["scored"]
    assert api.read(f"/runs/{run['id']}") == run


@pytest.mark.parametrize("gates", [1, 3])
def test_a_run_that_was_stopped_early_plays_only_what_is_missing(api, fake_models, gates):
    baseline = fake_models.agent(solver())
    first = api.gate(baseline=baseline, candidate=fake_models.agent("no"), cases=questions(400))
    stored = first["baseline_run_id"]
    played = {f"Say [[{e['case_id'][1:]}]]" for e in api.items(f"/runs/{stored}/episodes", status="scored")}
    assert first["verdict"] == "block" and len(played) < 70

    def gate(seed):
        return api.gate(
            baseline={"run": stored}, candidate=fake_models.agent(solver()), policy={"seed": seed}
        )

    for seed, later in enumerate(at_once(gate, range(gates))):
        assert_same_as_compare(later, results([1] * 400), results([1] * 400), {"seed": seed})
    asked = times_asked(fake_models, baseline)
    assert {asked[question] for question in played} == {1}
    assert len(played) < len(asked) < 400
    assert api.read(f"/runs/{stored}")["status"] == "cancelled"


def test_gates_that_each_drive_a_run_that_the_other_needs_both_end(fleet, fake_models):
    first = fleet.gate(
        baseline=fake_models.agent(solver()),
        candidate=fake_models.agent("no"),
        cases=questions(400),
        policy={"min_cases": 40},
    )
    stored = {"run": first["baseline_run_id"]}
    # Held at first, so that the second gate takes the stored run over before this one needs more of it.
    candidate = fake_models.agent(HANGS)
    one = fleet.submit("/gates", {"baseline": stored, "candidate": candidate})
    other = fleet.submit(
        "/gates", {"baseline": stored, "candidate": {"run": one["candidate_run_id"]}, "policy": {"seed": 1}}
    )
    wait_until(lambda: not fleet.read(f"/runs/{stored['run']}")["finished_at"])
    fake_models.change(candidate, solver())
    assert [fleet.ended(gate)["verdict"] for gate in (one, other)] == ["approve", "approve"]


def test_a_run_that_is_still_playing_is_waited_for(fleet, fake_models):
    agent = fake_models.agent(solver())
    run = fleet.submit("/runs", {"agent": agent, "cases": questions(70), "limits": {"concurrency": 1}})
    assert fleet.gate(baseline={"run": run["id"]}, candidate=fake_models.agent("no"))["verdict"] == "block"
    assert fleet.ended(run)["status"] == "completed"
    assert set(times_asked(fake_models, agent).values()) == {1}


def test_results_on_both_sides_equal_compare(api):
    draw = random.Random(0)
    baseline, candidate = (
        {
            "results": [
                {"case_id": n, "scores": {"task": draw.random() ** power}, "tags": ["odd"] * (n % 2)}
                for n in [*range(2500)] * 2
            ]
        }
        for power in (1, 1.05)
    )
    candidate["results"][7]["scores"] = {}
    policy = {"signals": [{"score": "task"}, {"score": "task", "tag": "odd"}], "seed": 3, "early_stop": False}
    gate = api.gate(baseline=baseline, candidate=candidate, policy=policy)
    assert_same_as_compare(gate, baseline, candidate, policy)
    assert (gate["baseline_run_id"], gate["episodes_played"], gate["cases_errored"]) == (None, 0, 1)
    assert len(list(api.items(f"/gates/{gate['id']}/cases", limit=1000))) == 2500


@pytest.mark.parametrize("given", ["baseline", "candidate"])
def test_results_on_one_side_equal_compare(fleet, fake_models, given):
    theirs, ours = results([1] * 150), results([int(n % 4 > 0) for n in range(150)])
    player = fake_models.agent(solver("no", lambda n: n % 4 == 0))
    gate = fleet.gate(**{"baseline": player, "candidate": player, given: theirs}, cases=questions(150))
    assert_same_as_compare(gate, *((theirs, ours) if given == "baseline" else (ours, theirs)))


def test_a_run_with_other_cases_or_scoring_is_refused(fleet, fake_models):
    agent = fake_models.agent(solver())
    sides = {"baseline": {"run": fleet.run(agent=agent, cases=questions(2))["id"]}, "candidate": agent}
    assert "cases aren't the same" in refusal(fleet.post("/gates", json=sides | {"cases": questions(3)}))
    annotated = [case | {"metadata": {"context": "more"}} for case in questions(2)]
    assert "cases aren't the same" in refusal(fleet.post("/gates", json=sides | {"cases": annotated}))
    lenient = {"environment": {"name": "answer", "options": {"match": "contains"}}}
    assert "settings (match)" in refusal(fleet.post("/gates", json=sides | lenient))


def test_options_that_cannot_change_a_score_are_no_obstacle(fleet):
    def side(cases=None, **options):
        environment = {"name": "release", "options": options}
        return {"run": fleet.run(agent="scripted/careful", environment=environment, cases=cases)["id"]}

    seeds = [{"id": f"seed-{n}", "params": {"seed": n}} for n in range(2)]
    sides = {"baseline": side(generated=2), "candidate": side(seeds, task_name="launch_gate_hard")}
    assert fleet.gate(**sides)["cases_used"] == 2
    assert "(max_steps)" in refusal(
        fleet.post("/gates", json=sides | {"candidate": side(seeds, max_steps=2)})
    )
    defaults = {"baseline": side([{}]), "candidate": side([{}], task_name="launch_gate_hard")}
    assert "(task_name)" in refusal(fleet.post("/gates", json=defaults))


def test_unequal_turn_limits_are_warned_of(fleet, scripted):
    run = fleet.run(agent=scripted(), cases=classic_cases(1), limits={"max_turns": 4})
    spec = {"baseline": {"run": run["id"]}, "candidate": scripted()}
    assert "max_turns" not in str(fleet.submit("/gates/estimate", spec)["warnings"])
    gate = fleet.gate(**spec, limits={"max_turns": 8})
    assert "max_turns 4 and the candidate 8" in gate["warnings"][0]


def test_a_stored_score_out_of_range_fails_the_gate(api, fake_models):
    run = api.run(agent=fake_models.agent(solver()), cases=questions(3))
    sql(
        api,
        f"""UPDATE episodes SET scores = '{{"task": 7}}' WHERE run_id = '{run["id"]}' AND case_id = 'q1'""",
    )
    gate = api.gate(baseline=results([1] * 3), candidate={"run": run["id"]})
    assert (gate["status"], gate["verdict"]) == ("failed", None)
    assert gate["reason"].startswith("candidate: score 'task' of case 'q1' is 7")


def test_a_gate_outlives_its_runs(api, fake_models):
    gate = api.gate(
        baseline=fake_models.agent(solver()), candidate=fake_models.agent("no"), cases=questions(20)
    )
    assert api.delete(f"/runs/{gate['candidate_run_id']}").status_code == 204
    after = api.read(f"/gates/{gate['id']}")
    assert (after["verdict"], after["signals"], after["candidate_run_id"]) == ("block", gate["signals"], None)
    [case] = api.read(f"/gates/{gate['id']}/cases", limit=1)["items"]
    assert (case["candidate"], case["candidate_episode_id"]) == ({"task": 0}, None)
    assert "same actions" not in api.get(f"/gates/{gate['id']}/report").text
    assert api.delete(f"/gates/{gate['id']}").status_code == 204
    assert api.get(f"/runs/{gate['baseline_run_id']}").status_code == 200
