"""A stored play serves any case that shows the agent the same, and only free scores are made again."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.api.checks import refusal, sql
from tests.api.fake_models import HANGS, questions, solver, uses
from tests.api.test_api_old_scores import GRADE, NUMBER, boxed, judge, set_version, times_asked
from tests.support.cluster import Api, Process
from tests.support.processes import wait_until
from tests.worker.models.stub import says

THRESHOLD = {"rule": "threshold", "min_cases": 3, "waive": ["decoy"]}


def with_a_wrong_key(cases):
    return [cases[0] | {"target": "77"}, *cases[1:]]


def means(gate):
    return {
        signal["score"]: signal["baseline"] for signal in gate["signals"] if signal["score"] != "trajectory"
    }


@pytest.mark.parametrize("environment", ["answer", "chat"])
def test_a_corrected_target_costs_no_call(embedded, fake_models, environment):
    agent, cases = fake_models.agent(solver()), questions(4)
    chosen = {"name": environment, "options": {"match": "number"}}
    scorers = [{"type": "match", "match": "number"}]
    run = embedded.run(agent=agent, environment=chosen, cases=with_a_wrong_key(cases), scorers=scorers)
    assert run["scores"]["task"]["mean"] == 0.75
    renamed = [case | {"id": f"new-{case['id']}", "tags": ["mended"]} for case in reversed(cases[:3])]
    worse = fake_models.agent(solver("no", lambda n: n == 0))
    gate = embedded.gate(baseline={"run": run["id"]}, candidate=worse, cases=renamed, policy=THRESHOLD)
    assert (gate["verdict"], means(gate)) == ("block", {"task": 1, "match": 1})
    assert (len(fake_models.requests(agent)), gate["usage"]["calls"], gate["episodes_played"]) == (4, 3, 3)
    assert "differ from these" in gate["warnings"][0]
    assert embedded.read(f"/runs/{run['id']}")["scores"]["task"]["mean"] == 0.75


def test_a_judge_is_asked_again_only_for_another_target_and_on_a_retry(embedded, fake_models):
    agent, grader, cases = fake_models.agent(solver()), fake_models.agent(GRADE), questions(3)
    run = embedded.run(
        agent=agent, environment=NUMBER, cases=with_a_wrong_key(cases), scorers=[judge(grader)]
    )
    worse = fake_models.agent(solver("no", lambda n: n == 0))
    other = embedded.run(agent=worse, environment=NUMBER, cases=cases, scorers=[judge(grader)])
    sides = {"baseline": {"run": run["id"]}, "candidate": {"run": other["id"]}, "policy": THRESHOLD}
    assert "give the gate `cases`" in refusal(embedded.post("/gates", json=sides))
    gate = embedded.gate(**sides, cases=cases)
    assert (gate["verdict"], gate["cases_errored"], gate["usage"]["calls"]) == ("inconclusive", 1, 0)
    gate = embedded.ended(embedded.submit(f"/gates/{gate['id']}/retry"))
    assert (gate["verdict"], gate["usage"]["calls"]) == ("block", 1)
    assert (
        json.loads(fake_models.requests(grader)[-1]["messages"][1]["content"])["target"] == cases[0]["target"]
    )
    again = embedded.ended(embedded.submit(f"/runs/{other['id']}/rescore", {"scorers": [judge(grader)]}))
    assert (again["scores"]["judge"]["mean"], again["usage"]["calls"]) == (1, 0)


def test_a_chat_is_scored_again_as_it_was_played(embedded, fake_models):
    """With a call, malformed calls, and an answer that comes before the user's last words."""
    replies = [
        uses(("find", "{a"), ("find", "{a"), ("find", "{b"), ("find", {"id": 1})),
        says("4"),
        says("Bye"),
    ]
    agent = fake_models.agent(lambda asked: replies[sum(m["role"] == "assistant" for m in asked["messages"])])
    options = {
        "tools": [{"name": "find", "returns": "found"}],
        "user": {"agent": fake_models.agent(says("Thanks. [DONE]"))},
        "match": "number",
        "extra_calls": "allow",
    }
    case = {"input": "How many?", "target": 4, "params": {"goal": "Learn it.", "expected_calls": ["find"]}}
    run = embedded.run(agent=agent, environment={"name": "chat", "options": options}, cases=[case])
    [played] = embedded.episodes(run["id"])
    assert (played["scores"]["check.answer"], played["scores"]["repeated_actions"]) == (1, 0.25)
    set_version(embedded, run["id"], "0", "task", "repeated_actions")
    outcome = json.dumps({"stop_reason": "done", "scores": {"valid_actions": 0.25, "repeated_actions": 1}})
    sql(
        embedded,
        f"UPDATE turns SET details = '{outcome}' WHERE episode_id = '{played['id']}' AND kind = 'outcome'",
    )
    again = embedded.ended(embedded.submit(f"/runs/{run['id']}/rescore", {}))
    [derived] = embedded.episodes(again["id"])
    assert (derived["scores"], derived["reasons"]) == (played["scores"], played["reasons"])
    assert (again["usage"]["calls"], again["score_sources"]) == (0, run["score_sources"])


@pytest.mark.parametrize("has_parts", [False, True])
def test_an_unfinished_gate_goes_on_after_the_matchers_changed(tmp_path, fake_models, has_parts):
    """The baseline is through and the candidate halfway, all with scores that today's matchers don't give."""
    baseline = fake_models.agent(boxed)
    candidate = fake_models.agent(lambda asked: HANGS if int(solver()(asked)) > 1 else boxed(asked))
    workload = {"environment": NUMBER, "cases": questions(4)}
    spec = {"baseline": baseline, "candidate": candidate, "policy": THRESHOLD}
    folder = {"SLUICEGATE_DATA_DIR": str(tmp_path)}
    with Process("serve", env=folder) as server, Api(server.url) as api:
        gate = api.submit("/gates", spec | ({"parts": {"sums": workload}} if has_parts else workload))
        wait_until(lambda: api.read(f"/gates/{gate['id']}")["counts"]["scored"] == 6)
        wait_until(lambda: list(api.items("/runs", status="completed")))
        server.kill()
    with closing(sqlite3.connect(tmp_path / "sluicegate.db")) as database, database:
        database.execute("UPDATE runs SET score_sources = json_set(score_sources, '$.task.version', '1')")
        database.execute("UPDATE episodes SET scores = json_set(scores, '$.task', 0) WHERE status = 'scored'")
        database.execute(
            "UPDATE turns SET details = json_set(details, '$.scores.task', 0) WHERE kind = 'outcome'"
        )
    fake_models.change(candidate, solver("no", lambda n: n > 1))
    with Process("serve", env=folder) as server, Api(server.url) as api:
        gate = api.ended(gate)
        part = api.read(f"/gates/{gate['spec']['parts']['sums']}") if has_parts else gate
        [task] = part["signals"]
        assert (gate["verdict"], task["baseline"], task["candidate"]) == ("block", 1, 0.5)
        assert gate["episodes_played"] == 8
    assert len(fake_models.requests(baseline)) == 4
    assert [times_asked(fake_models, candidate, number) for number in (0, 1)] == [1, 1]
