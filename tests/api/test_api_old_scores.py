"""Runs that were scored again, or scored by another version, as a gate's sides and on retry."""

import json
import time

from sluicegate.stats import case_order
from tests.api.checks import counts, refusal, sql
from tests.api.fake_models import HANGS, questions, solver, uses
from tests.support.processes import wait_until
from tests.worker.models.stub import fails, says

NUMBER = {"name": "answer", "options": {"match": "number"}}
GRADE = {"kind": {"reason": "Yes.", "score": 5}}


def boxed(request):
    """Right, but the first matcher took the last number."""
    return f"\\boxed{{{solver()(request)}}}, as step 999 shows"


def judge(agent):
    return {"type": "judge", "agent": agent, "rubric": {"kind": "It is kind."}}


def set_version(api, run_id, version, *names):
    sources = api.read(f"/runs/{run_id}")["score_sources"]
    for name in names:
        sources[name]["version"] = version
    sql(api, f"UPDATE runs SET score_sources = '{json.dumps(sources)}', summary = NULL WHERE id = '{run_id}'")


def as_the_first_matcher_stored_it(api, run_id, *names):
    """Every match is 0, in the episodes and in their logs."""
    set_version(api, run_id, "1", *names)
    for episode in api.items(f"/runs/{run_id}/episodes", status="scored"):
        scores = json.dumps(episode["scores"] | dict.fromkeys(names, 0))
        outcome = json.dumps({"stop_reason": "done", "scores": {"task": 0}})
        step = json.dumps([{**api_step(api, episode), "reward": 0, "done": True, "observation": None}])
        of_it = f"episode_id = '{episode['id']}'"
        sql(api, f"UPDATE episodes SET scores = '{scores}' WHERE id = '{episode['id']}'")
        sql(api, f"UPDATE turns SET details = '{outcome}' WHERE {of_it} AND kind = 'outcome'")
        sql(api, f"UPDATE turns SET steps = '{step}' WHERE {of_it} AND kind = 'reply'")


def as_after_a_restart():
    """A real upgrade brings new workers. These take a moment to forget a run that has stopped."""
    time.sleep(2)


def api_step(api, episode):
    [step] = api.read(f"/episodes/{episode['id']}")["steps"]
    return {"name": "answer", "arguments": {"text": step["action"]["text"]}}


def test_an_old_run_is_matched_again_with_no_call(api, fake_models):
    agent, grader = fake_models.agent(boxed), fake_models.agent(GRADE)
    scorers = [judge(grader), {"type": "match", "match": "number"}]
    run = api.run(agent=agent, environment=NUMBER, cases=questions(4), scorers=scorers)
    as_the_first_matcher_stored_it(api, run["id"], "task", "match")
    before = api.read(f"/runs/{run['id']}"), api.episodes(run["id"])

    policy = {
        "rule": "threshold",
        "min_cases": 4,
        "signals": [{"score": s} for s in ("task", "match", "judge")],
    }
    worse = fake_models.agent(solver("no", lambda n: n > 0))
    gate = api.gate(baseline={"run": run["id"]}, candidate=worse, policy=policy)
    assert gate["verdict"] == "block"
    assert [signal["baseline"] for signal in gate["signals"]] == [1, 1, 1]
    assert f"Run {run['id']} was scored by an earlier version" in gate["warnings"][0]
    assert (len(fake_models.requests(agent)), len(fake_models.requests(grader))) == (4, 8)
    assert (gate["usage"]["calls"], gate["baseline_cost"]["tokens"]) == (8, 220)
    assert (api.read(f"/runs/{run['id']}"), api.episodes(run["id"])) == before
    copy = api.episodes(gate["baseline_run_id"])[0]
    assert (copy["steps"][0]["reward"], copy["total_reward"], copy["reasons"]["judge"]) == (
        1,
        1,
        "kind: Yes.",
    )


def test_a_judge_that_failed_in_the_old_run_is_asked_only_on_a_retry(fleet, fake_models):
    grader = fake_models.agent(lambda request: fails(400) if "[[1]]" in str(request) else GRADE)
    run = fleet.run(
        agent=fake_models.agent(boxed), environment=NUMBER, cases=questions(3), scorers=[judge(grader)]
    )
    as_the_first_matcher_stored_it(fleet, run["id"], "task")
    fake_models.change(grader, GRADE)
    side = {"run": run["id"]}
    gate = fleet.gate(baseline=side, candidate=side, policy={"rule": "threshold", "min_cases": 3})
    assert (gate["verdict"], gate["cases_errored"], gate["usage"]["calls"]) == ("inconclusive", 1, 0)
    gate = fleet.ended(fleet.submit(f"/gates/{gate['id']}/retry"))
    assert (gate["verdict"], gate["usage"]["calls"]) == ("approve", 2)


def stopped_run(api, fake_models, **spec):
    """Of six cases, three were played."""
    agent = fake_models.agent(lambda request: HANGS if int(solver()(request)) > 2 else boxed(request))
    run = api.submit("/runs", {"agent": agent, "environment": NUMBER, "cases": questions(6), **spec})
    wait_until(lambda: api.read(f"/runs/{run['id']}")["counts"]["scored"] == 3)
    api.submit(f"/runs/{run['id']}/cancel")
    return agent, run


def times_asked(fake_models, agent, number):
    return sum(f"[[{number}]]" in str(request) for request in fake_models.requests(agent))


def test_a_retry_of_an_old_run_leaves_scores_of_one_version(api, fake_models):
    agent, run = stopped_run(api, fake_models)
    as_the_first_matcher_stored_it(api, run["id"], "task")
    as_after_a_restart()
    fake_models.change(agent, boxed)
    run = api.ended(api.submit(f"/runs/{run['id']}/retry"))
    assert (counts(run), run["scores"]["task"]["mean"]) == ({"scored": 6}, 1)
    assert run["score_sources"]["task"]["version"] != "1"
    assert [times_asked(fake_models, agent, n) for n in range(3)] == [1, 1, 1]


def test_a_retry_of_an_old_gate_matches_both_sides_again(fleet, fake_models):
    baseline, candidate = fake_models.agent(boxed), fake_models.agent(fails(401))
    stored = fleet.run(agent=baseline, environment=NUMBER, cases=questions(3))
    policy = {"rule": "threshold", "min_cases": 3}
    gate = fleet.gate(baseline={"run": stored["id"]}, candidate=candidate, policy=policy)
    for run_id in (gate["baseline_run_id"], gate["candidate_run_id"]):
        as_the_first_matcher_stored_it(fleet, run_id, "task")
    fake_models.change(candidate, solver("no", lambda n: n > 0))
    gate = fleet.ended(fleet.submit(f"/gates/{gate['id']}/retry"))
    assert (gate["verdict"], gate["signals"][0]["baseline"]) == ("block", 1)
    assert len(fake_models.requests(baseline)) == 3


def resumed_with_another_version(fleet, fake_models, score):
    agent = fake_models.agent(fails(401))
    run = fleet.run(agent=agent, environment="guess", cases=[{"target": 50}], scorers=["few_steps"])
    set_version(fleet, run["id"], "0", score)
    fake_models.change(agent, uses(("guess", {"number": 50})))
    return fleet.ended(fleet.submit(f"/runs/{run['id']}/retry"))


def test_a_resumed_run_refuses_another_version_of_a_plugins_environment(fleet, fake_models):
    run = resumed_with_another_version(fleet, fake_models, "task")
    assert (run["status"], run["usage"]["calls"]) == ("failed", 0)
    assert "its score 'task' is by version '0' and this worker has version '1'" in run["error"]


def test_a_resumed_run_goes_on_with_another_version_of_a_python_scorer(fleet, fake_models):
    run = resumed_with_another_version(fleet, fake_models, "few_steps")
    assert (run["status"], run["score_sources"]["few_steps"]["version"]) == ("completed", "1")


def test_a_stopped_run_that_was_scored_again_is_a_side(api, fake_models):
    agent, source = stopped_run(api, fake_models, limits={"concurrency": 1})
    scorers = [{"type": "match", "match": "number"}]
    asked = len(fake_models.requests(agent))
    run = api.ended(api.submit(f"/runs/{source['id']}/rescore", {"scorers": scorers}))
    assert (run["status"], counts(run)) == ("cancelled", {"scored": 3, "cancelled": 3})
    assert "a gate that has this run as a side plays" in run["error"]
    assert (run["usage"]["calls"], len(fake_models.requests(agent))) == (0, asked)
    assert api.episodes(run["id"])[0]["usage"]["total_tokens"] == 110

    fake_models.change(agent, boxed)
    policy = {"rule": "threshold", "min_cases": 6, "signals": [{"score": "match"}]}
    gate = api.gate(baseline={"run": run["id"]}, candidate=fake_models.agent(solver()), policy=policy)
    assert (gate["verdict"], gate["baseline_cost"]["tokens"]) == ("approve", 110)
    assert [times_asked(fake_models, agent, n) for n in (0, 1, 2, 4, 5)] == [1] * 5


def test_other_versions_of_an_environment_are_not_compared(fleet):
    run = fleet.run(agent="scripted/careful")
    set_version(fleet, run["id"], "0", "task")
    sides = {"baseline": {"run": run["id"]}, "candidate": "scripted/careful"}
    assert "(version); give both the same" in refusal(fleet.post("/gates", json=sides))


def test_a_pair_in_another_environment_was_not_gated_before(api, fake_models):
    sides = {
        "baseline": fake_models.agent(solver()),
        "candidate": fake_models.agent(solver()),
        "cases": questions(2),
    }
    exact = {"name": "answer", "options": {"match": "exact"}}
    first, other, again = (api.gate(**sides, environment=each) for each in ("answer", exact, "answer"))
    assert other["earlier_gates"] == [] and "gated before" not in str(other["warnings"])
    assert [gate["id"] for gate in again["earlier_gates"]] == [first["id"]]


def test_errors_that_finish_first_do_not_fail_a_gate(fleet, fake_models):
    """The one case that can be scored is the first in reading order, and the last to finish."""
    spec = {"baseline": fake_models.agent(solver()), "cases": questions(40), "policy": {"early_stop": False}}
    held = f"[[{case_order([case['id'] for case in spec['cases']], 0)[0][1:]}]]"
    candidate = fake_models.agent(lambda request: HANGS if held in str(request) else fails(400))
    gate = fleet.submit("/gates", spec | {"candidate": candidate})
    wait_until(lambda: fleet.read(f"/gates/{gate['id']}")["counts"]["errored"] == 39)
    assert fleet.read(f"/gates/{gate['id']}", wait=1)["status"] == "running"
    fake_models.change(candidate, solver())
    assert fleet.ended(gate)["verdict"] == "inconclusive"


def test_cut_off_replies_show_in_the_reason_the_reports_and_the_page(fleet, fake_models):
    baseline = fake_models.agent(solver(says("Let me", finish="length"), lambda n: n < 5))
    policy = {"rule": "threshold"}
    gate = fleet.gate(
        baseline=baseline, candidate=fake_models.agent(solver()), cases=questions(20), policy=policy
    )
    assert (gate["verdict"], gate["abnormal_stops"]["baseline"]) == ("approve", {"truncated": 5})
    report = f"/gates/{gate['id']}/report"
    for path in (report, f"{report}?format=junit", f"/ui/gates/{gate['id']}"):
        text = fleet.get(path).text
        assert (
            "5 cut off" in text and "params.max_tokens" in text and "task is 1.000 for the baseline" in text
        )


def test_a_clean_trajectory_beside_a_failed_task_is_explained(fleet, fake_models):
    idle = fake_models.agent(uses(("submit", {})))
    policy = {"rule": "threshold", "min_cases": 3}
    environment = {"name": "release", "options": {"generated": 3}}
    gate = fleet.gate(baseline="scripted/careful", candidate=idle, environment=environment, policy=policy)
    run = fleet.read(f"/runs/{gate['candidate_run_id']}")
    episode = fleet.episodes(run["id"])[0]
    assert episode["scores"]["trajectory"] == 1
    pages = [f"/ui/gates/{gate['id']}", f"/ui/runs/{run['id']}", f"/ui/episodes/{episode['id']}"]
    pages += [f"/ui/gates/{gate['id']}/pair?case_id={episode['case_id']}", f"/gates/{gate['id']}/report"]
    for path in pages:
        assert "having done nothing" in fleet.get(path).text, path
    assert "having done nothing" not in fleet.get(f"/ui/runs/{gate['baseline_run_id']}").text
