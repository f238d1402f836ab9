"""Judges, path checks and plugins through the worker, and scoring again."""

import json

import pytest

from sluicegate.core.scoring.rubrics import MOST_CALLS_PER_JUDGE, TRAJECTORY_RUBRIC
from tests.api.checks import counts, refusal
from tests.api.fake_models import questions, solver, uses
from tests.support.cluster import classic_cases
from tests.worker.models.stub import fails


def grades(score, names=("kind",)):
    return {name: {"reason": "It reads so.", "score": score} for name in names}


def judge(agent, name="judge"):
    return {"type": "judge", "name": name, "agent": agent, "rubric": {"kind": "The reply is kind."}}


def test_the_built_in_rubric_and_path_checks(fleet, fake_models, scripted):
    grader = fake_models.agent(grades(3, [criterion.name for criterion in TRAJECTORY_RUBRIC.criteria]))
    scorers = [
        {"type": "judge", "agent": grader},
        {"type": "path", "name": "reads_first", "required": ["inspect", "submit"], "ordered": True},
        {"type": "path", "name": "reads_last", "required": ["submit", "inspect"], "ordered": True},
        {"type": "path", "name": "hands_off", "forbidden": ["set_decision"]},
    ]
    run = fleet.run(agent=scripted(), cases=classic_cases(1), scorers=scorers)
    [episode] = fleet.episodes(run["id"])
    expected = {"judge": 0.5, "trajectory": 0.7, "reads_first": 1, "reads_last": 0, "hands_off": 0}
    assert {name: episode["scores"][name] for name in expected} == pytest.approx(expected)
    assert "It reads so." in episode["reasons"]["judge"] and "set_decision" in episode["reasons"]["hands_off"]
    assert run["usage"]["calls"] == 9


def test_a_retry_runs_only_the_scorer_that_failed(api, fake_models):
    agent, steady, shaky = (
        fake_models.agent(solver()),
        fake_models.agent(grades(5)),
        fake_models.agent("Looks fine."),
    )
    run = api.run(agent=agent, cases=questions(1), scorers=[judge(steady, "steady"), judge(shaky, "shaky")])
    [episode] = api.episodes(run["id"])
    assert (episode["status"], episode["scores"]) == ("errored", {"task": 1, "steady": 1, "steady.kind": 1})
    assert "scorer shaky" in episode["error"]
    kept = [call["message"]["content"] for call in episode["judgements"] if call["scorer"] == "shaky"]
    assert kept == ["Looks fine."] * MOST_CALLS_PER_JUDGE

    fake_models.change(shaky, grades(1))
    run = api.ended(api.submit(f"/runs/{run['id']}/retry"))
    [episode] = api.episodes(run["id"])
    assert (episode["status"], episode["scores"]["steady"], episode["scores"]["shaky"]) == ("scored", 1, 0)
    assert episode["reasons"].keys() == {"steady", "shaky"}
    assert [len(fake_models.requests(one)) for one in (agent, steady, shaky)] == [
        1,
        1,
        MOST_CALLS_PER_JUDGE + 1,
    ]
    assert (run["scores"]["task"]["count"], run["stop_reasons"]) == (1, {"done": 1})


@pytest.mark.parametrize("rule", ["sequential", "threshold"])
@pytest.mark.parametrize("failure", ["Looks fine.", fails(400), fails(401)], ids=["unreadable", "400", "401"])
def test_a_judge_that_fails_on_the_candidate_never_approves(fleet, fake_models, rule, failure):
    grader = fake_models.agent(
        lambda request: failure if "NEW" in request["messages"][1]["content"] else grades(5)
    )
    gate = fleet.gate(
        baseline=fake_models.agent(solver()),
        candidate=fake_models.agent(solver(), system_prompt="NEW"),
        cases=questions(24),
        scorers=[judge(grader)],
        policy={"rule": rule, "signals": [{"score": "task", "margin": 0.3}]},
    )
    assert (gate["status"], gate["verdict"]) == ("failed", None)
    assert gate["reason"].startswith("candidate: ") and "scorer judge" in gate["reason"]


def test_rescoring_calls_no_agent_and_changes_nothing_earlier(api, fake_models):
    agent, grader = fake_models.agent(solver("no", lambda n: n == 0)), fake_models.agent(grades(4))
    source = api.run(agent=agent, cases=questions(4), repeats=2, scorers=[{"type": "match"}])
    before = api.episodes(source["id"])
    run = api.ended(api.submit(f"/runs/{source['id']}/rescore", {"scorers": [judge(grader)]}))
    assert (run["source_run_id"], counts(run), run["usage"]["calls"]) == (source["id"], {"scored": 8}, 8)
    means = {name: score["mean"] for name, score in run["scores"].items()}
    assert means == {"task": 0.75, "judge": 0.75, "judge.kind": 0.75}
    assert len(fake_models.requests(agent)) == 8
    assert (api.read(f"/runs/{source['id']}"), api.episodes(source["id"])) == (source, before)

    sides = {"baseline": {"run": source["id"]}, "candidate": {"run": run["id"]}}
    on_judge = sides | {"policy": {"signals": [{"score": "judge"}]}}
    assert "for the baseline, unknown score" in refusal(api.post("/gates", json=on_judge))
    api.delete(f"/runs/{source['id']}")
    assert [e["messages"] for e in api.episodes(run["id"])] == [e["messages"] for e in before]


def test_the_example_plugins(api, fake_models):
    def bisect(request):
        low, high = 1, 100
        for hint in (json.loads(m["content"])["hint"] for m in request["messages"] if m["role"] == "tool"):
            middle = (low + high) // 2
            low, high = (middle + 1, high) if hint == "higher" else (low, middle - 1)
        return uses(("guess", {"number": (low + high) // 2}))

    assert {"guess", "release", "answer", "chat", "openenv"} == {
        one["name"] for one in api.items("/environments")
    }
    scorer = {"type": "python", "name": "few_steps", "options": {"within": 1}}
    cases = [{"target": 50}, {"target": 25}]
    run = api.run(agent=fake_models.agent(bisect), environment="guess", cases=cases, scorers=[scorer])
    scores = [(e["scores"]["task"], e["scores"]["few_steps"]) for e in api.episodes(run["id"])]
    assert scores == [(1, 1), (1, 0.5)]
