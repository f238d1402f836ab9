"""A run's life: playing, listing, waiting, cancelling, retrying and deleting."""

from datetime import datetime, timedelta

import pytest

from sluicegate.runs.summaries import LARGE_RUN
from tests.api.checks import at_once, counts, refusal, sql
from tests.api.fake_models import HANGS, questions, solver, uses
from tests.support.cluster import CLASSIC_TASKS
from tests.support.processes import wait_until
from tests.worker.models.stub import fails

READS, SUBMITS = uses(("inspect", {"target": "risk_note"})), uses(("submit", {}))


@pytest.mark.parametrize(
    "settings",
    [{}, {"actions": "json"}, {"model": "openai/m", "via": "litellm"}],
    ids=["tools", "json", "litellm"],
)
def test_perfect_play(api, scripted, model_server, settings):
    response = api.post("/runs", json={"environment": "release", "agent": scripted(**settings)})
    assert (response.status_code, response.headers["location"]) == (202, f"/runs/{response.json()['id']}")
    run = api.ended(response.json())
    assert (run["status"], counts(run), run["scores"]["task"]["mean"]) == ("completed", {"scored": 3}, 1)
    assert run["usage"]["calls"] == model_server.stats()["requests"] == 24
    assert datetime.fromisoformat(run["finished_at"]).utcoffset() == timedelta(0)
    episodes = api.episodes(run["id"])
    assert [(e["case_id"], e["total_reward"], e["stop_reason"]) for e in episodes] == [
        (task, 2.12, "done") for task in CLASSIC_TASKS
    ]
    first, *_, last = episodes[0]["steps"]
    assert first["action"] == {"action_type": "inspect", "target": "release_brief"}
    assert (first["reward"], first["done"], last["done"], last["observation"]["score"]) == (
        0.04,
        False,
        True,
        1,
    )


def test_an_estimate_stores_nothing(api, name):
    spec = {"agent": "scripted/careful", "repeats": 2, "labels": {"test": name}}
    estimate = api.submit("/runs/estimate", spec)
    assert (estimate["cases"], estimate["max_episodes"], estimate["max_calls"]) == (3, 6, 48)
    assert api.read("/runs", label=f"test={name}")["items"] == []


def test_runs_are_filtered_and_paged(api, fake_models, name):
    good, bad = fake_models.agent(solver()), fake_models.agent(fails(401))
    ids = [
        api.run(agent=agent, cases=questions(1), labels={"test": name, "try.n": n})["id"]
        for n, agent in enumerate([good, bad, good])
    ]

    def listed(*labels, **filters):
        return [run["id"] for run in api.items("/runs", label=[f"test={name}", *labels], limit=1, **filters)]

    assert listed() == ids[::-1]
    assert listed(status="failed") == listed(model=bad["model"]) == listed("try.n=1") == [ids[1]]
    assert listed(status="completed") == [ids[2], ids[0]]
    assert listed("try.n=7") == []


def test_episodes_are_filtered_and_paged(api, fake_models):
    agent = fake_models.agent(solver("no", lambda n: n % 3 == 0))
    run = api.run(agent=agent, cases=questions(7), repeats=2)

    def listed(**filters):
        found = api.items(f"/runs/{run['id']}/episodes", limit=3, **filters)
        return [(int(episode["case_id"][1:]), episode["repeat"]) for episode in found]

    assert (
        listed() == listed(status="scored", stop_reason="done") == [(n, r) for n in range(7) for r in (0, 1)]
    )
    assert listed(case_id="q4") == [(4, 0), (4, 1)]
    assert listed(max_score=0) == [(n, r) for n in (0, 3, 6) for r in (0, 1)]
    assert len(listed(score="task", min_score=0.5, max_score=1)) == 8
    assert listed(status="errored") == listed(stop_reason="refusal") == []
    assert "messages" not in api.read(f"/runs/{run['id']}/episodes")["items"][0]


def test_a_key_makes_one_run_however_requests_race(api, fake_models, name):
    agent = fake_models.agent(solver())
    spec, headers = (
        {"agent": agent, "cases": questions(3), "labels": {"test": name}},
        {"Idempotency-Key": name},
    )
    responses = at_once(lambda _: api.post("/runs", json=spec, headers=headers), range(8))
    responses.append(api.post("/runs", json=dict(reversed(spec.items())), headers=headers))
    assert {response.status_code for response in responses} == {202}
    [run] = api.read("/runs", label=f"test={name}")["items"]
    assert {response.json()["id"] for response in responses} == {api.ended(run)["id"]}
    assert len(fake_models.requests(agent)) == 3
    assert "different request" in refusal(api.post("/runs", json=spec | {"repeats": 2}, headers=headers), 409)


def test_a_refused_request_leaves_its_key_free(fleet, name):
    headers = {"Idempotency-Key": name}
    refusal(fleet.post("/runs", json={"agent": "scripted/nobody"}, headers=headers))
    assert fleet.post("/runs", json={"agent": "scripted/careful"}, headers=headers).status_code == 202


def test_a_cancelled_run_goes_on_from_its_last_turn(api, fake_models):
    agent = fake_models.agent([READS, HANGS])
    run = api.submit("/runs", {"agent": agent, "cases": [{}, {}, {}], "limits": {"concurrency": 2}})
    path = f"/runs/{run['id']}"
    wait_until(lambda: len(fake_models.requests(agent)) == 4)
    waited = api.read(path, wait=0.2)
    assert (waited["status"], counts(waited)) == ("running", {"running": 2, "pending": 1})
    assert "cancel it first" in refusal(api.delete(path), 409)
    assert "hasn't ended" in refusal(api.post(f"{path}/rescore", json={}), 409)

    cancelled = api.submit(f"{path}/cancel")
    assert (cancelled["status"], counts(cancelled)) == ("cancelled", {"cancelled": 3})
    assert api.submit(f"{path}/cancel") == cancelled

    fake_models.change(agent, [READS, SUBMITS])
    run = api.ended(api.submit(f"{path}/retry"))
    assert (run["status"], counts(run), run["usage"]["calls"]) == ("completed", {"scored": 3}, 6)
    assert sum(len(request["messages"]) == 2 for request in fake_models.requests(agent)) == 3
    assert api.submit(f"{path}/cancel")["status"] == api.submit(f"{path}/retry")["status"] == "completed"


def test_errors_stand_beside_the_mean_and_only_they_are_retried(api, fake_models):
    agent = fake_models.agent(solver(fails(400, "bad luck"), lambda n: n % 2))
    run = api.run(agent=agent, cases=questions(10))
    assert (run["status"], counts(run)) == ("failed", {"scored": 5, "errored": 5})
    assert run["error"].startswith("5 of 10 episodes errored") and "bad luck" in run["error"]
    [listed] = api.read("/runs", model=agent["model"])["items"]
    for shown in (run, listed):
        assert [shown["scores"]["task"][field] for field in ("mean", "count", "missing")] == [1, 5, 5]
        assert list(shown["errors"].values()) == [5]

    fake_models.change(agent, solver())
    run = api.ended(api.submit(f"/runs/{run['id']}/retry"))
    assert (run["status"], run["error"], run["errors"]) == ("completed", None, {})
    assert (run["scores"]["task"]["count"], len(fake_models.requests(agent))) == (10, 15)


def test_summaries_treat_repeats_as_separate_samples(api, fake_models):
    samples = iter("00xxx")
    agent = fake_models.agent(lambda request: next(samples) if solver()(request) == "0" else "1")
    flaky, steady = questions(2)
    run = api.run(agent=agent, cases=[flaky | {"tags": ["flaky"]}, steady], repeats=5)
    assert len(fake_models.requests(agent)) == 10
    task, tagged = run["scores"]["task"], run["by_tag"]["flaky"]["task"]
    assert (task["mean"], task["count"], tagged["mean"], run["stop_reasons"]) == (0.7, 10, 0.4, {"done": 10})
    assert task["lower"] < 0.3 and task["upper"] > 0.9
    assert (tagged["pass_at_k"]["2"], tagged["pass_hat_k"]["2"]) == pytest.approx((0.7, 0.1))


def test_deleting_a_run_leaves_nothing_of_it(api, fake_models):
    run = api.run(agent=fake_models.agent(solver()), cases=questions(2))
    episode, _ = api.items(f"/runs/{run['id']}/episodes")
    [row] = sql(api, f"SELECT suite_id FROM runs WHERE id = '{run['id']}'")
    assert api.delete(f"/runs/{run['id']}").status_code == 204
    for path in (f"/runs/{run['id']}", f"/episodes/{episode['id']}"):
        refusal(api.get(path), 404)
    assert not sql(api, f"SELECT 1 FROM turns WHERE episode_id = '{episode['id']}'")
    assert not sql(api, f"SELECT 1 FROM cases WHERE suite_id = '{row['suite_id']}'")


def test_a_large_run_is_summarized_before_anybody_asks(api, fake_models):
    spec = {"agent": fake_models.agent(fails(401)), "cases": questions(2), "repeats": LARGE_RUN // 2}
    run_id = api.submit("/runs", spec)["id"]
    wait_until(lambda: sql(api, f"SELECT id FROM runs WHERE id = '{run_id}' AND summary IS NOT NULL"))
    assert api.read(f"/runs/{run_id}")["status"] == "failed"
