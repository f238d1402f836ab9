import json

import pytest

from sluicegate.resources import Gate
from sluicegate.wording.next_steps import next_steps
from tests.apps.conftest import cases

CLIENTS = (
    *("sync", "asynchronous", "streamed", "responses"),
    *("with_pydantic_ai", "with_pydantic_ai_streamed", "with_agents", "with_agents_streamed"),
)
SHIPPED = "order 17 has shipped"


def test_real_clients_need_no_change(apps_api, upstream, swapped):
    run = apps_api.run(
        agent=swapped("clients"),
        cases=cases(*CLIENTS, target=SHIPPED),
        scorers=[{"type": "path", "required": ["get_order"]}],
    )
    assert run["status"] == "completed", run["error"]
    for episode in apps_api.episodes(run["id"]):
        assert episode["app_turns"][0]["output"] is None
        assert [episode["scores"][name] for name in ("task", "path", "valid_actions")] == [1, 1, 1]
        called = episode["steps"][0]
        assert (called["action"], called["observation"]) == (
            {"action_type": "get_order", "order": 17},
            SHIPPED,
        )
        assert [message["role"] for message in episode["app_calls"][1]["sent"]] == ["tool"]
    assert (run["usage"]["calls"], run["usage"]["total_tokens"]) == (16, 16 * 15)
    assert {(path, body["model"]) for path, _, body in upstream.seen} == {("/model/v1/chat/completions", "m")}


def test_params_go_on_top_and_the_reply_comes_as_written(apps_api, upstream, swapped):
    agent = swapped("ask", params={"max_completion_tokens": 5})
    run = apps_api.run(agent=agent, cases=cases("<think>hm</think> yes"))
    [sent] = upstream.bodies("/model")
    assert (sent["temperature"], sent["max_completion_tokens"], "max_tokens" in sent) == (1, 5, False)
    assert apps_api.episodes(run["id"])[0]["app_turns"][0]["reply"] == "<think>hm</think> yes"
    assert run["model"] == "m in ask"
    assert len(run["spec"]["agent"]["app_identity"]["file_sha256"]) == 64


def test_other_calls_go_where_they_would_have(apps_api, upstream, swapped):
    run = apps_api.run(agent=swapped("mixed"), cases=cases("hello", "down"))
    fine, down = apps_api.episodes(run["id"])
    assert (fine["scores"]["task"], fine["usage"]["calls"]) == (1, 1)
    assert (down["status"], down["scores"]) == ("errored", {})
    assert "embeddings failed: HTTP 503" in down["error"]
    keys = {(path.split("/")[1], headers.get("Authorization")) for path, headers, _ in upstream.seen}
    assert keys == {("provider", "Bearer the-key-of-the-team"), ("model", None)}


@pytest.mark.parametrize("model", ["400", "401"])
def test_an_apology_for_the_infrastructure_is_not_scored(apps_api, swapped, model):
    run = apps_api.run(agent=swapped("apologises", model), cases=cases("sorry"))
    assert (run["status"], run["counts"]["scored"], run["counts"]["errored"]) == ("failed", 0, 1)
    assert f"HTTP {model}" in run["error"]


@pytest.mark.parametrize(("app", "count"), [("own_address", 3), ("replaces_nothing", 100)])
def test_a_model_that_is_never_called_is_never_approved(apps_api, swapped, app, count):
    suite, policy = cases(*(f"q{n}" for n in range(count))), {"rule": "threshold", "min_cases": 1}
    gate = apps_api.gate(baseline=swapped(app), candidate=swapped(app, "worse"), cases=suite, policy=policy)
    assert (gate["status"], gate["verdict"]) == ("failed", None)
    assert "never called the model" in gate["error"] and gate["cause"]["code"] == "app_never_called"
    assert [step.command for step in next_steps(Gate(**gate))] == [("redo", gate["id"])]
    run = apps_api.run(agent=swapped(app), cases=suite, limits={"concurrency": 1})
    assert (run["status"], "never called the model" in run["error"]) == ("failed", True)
    again = apps_api.gate(baseline={"run": run["id"]}, candidate={"run": run["id"]}, policy=policy)
    assert (again["status"], again["verdict"]) == ("failed", None)


def test_some_cases_may_need_no_model(apps_api, swapped):
    suite = cases("canned", "canned", "a", "b")
    gate = apps_api.gate(
        baseline=swapped("ask"),
        candidate=swapped("ask", "worse"),
        cases=suite,
        policy={"rule": "threshold", "min_cases": 1},
        limits={"concurrency": 1},
    )
    assert gate["verdict"] == "block"


def test_a_spent_budget_stops_an_app_and_a_retry_pays_for_nothing_twice(apps_api, upstream, swapped):
    run = apps_api.run(agent=swapped("loops"), cases=cases("10"), limits={"max_total_tokens": 60})
    assert (run["status"], run["usage"]["calls"], run["counts"]["scored"]) == ("failed", 4, 0)
    run = apps_api.ended(apps_api.submit(f"/runs/{run['id']}/retry", {"limits": {"max_total_tokens": None}}))
    assert (run["status"], run["usage"]["calls"], len(upstream.seen)) == ("completed", 10, 10)


def test_what_is_stored_grows_in_step_with_the_calls(apps_api, swapped):
    run = apps_api.run(agent=swapped("loops"), cases=cases("10", "100"))
    few, many = (len(json.dumps(episode["app_calls"])) for episode in apps_api.episodes(run["id"]))
    assert many < 12 * few


def test_a_rescoring_keeps_the_apps_calls(apps_api, upstream, swapped):
    run = apps_api.run(agent=swapped("with_tool"), cases=cases("shipped"))
    scorers = [{"type": "path", "forbidden": ["get_order"]}]
    again = apps_api.ended(apps_api.submit(f"/runs/{run['id']}/rescore", {"scorers": scorers}))
    [episode] = apps_api.episodes(again["id"])
    assert [episode["scores"][name] for name in ("task", "path", "trajectory")] == [1, 0, 1]
    assert (len(episode["app_calls"]), len(upstream.seen)) == (2, 2)


def test_expected_calls_are_checked_against_the_apps_own(apps_api, swapped):
    def case(order):
        expected = [{"name": "get_order", "arguments": {"order": order}}] * 2
        params = {"follow_ups": ["And now?"], "expected_calls": expected}
        return {"input": "Where is it?", "params": params, "metadata": {"reference_path": ["get_order"]}}

    run = apps_api.run(agent=swapped("with_tool"), cases=[case(17), case(71)])
    right, wrong = apps_api.episodes(run["id"])
    assert (right["scores"]["task"], wrong["scores"]["task"]) == (1, 0)
    assert [turn["input"] for turn in right["app_turns"]] == ["Where is it?", "And now?"]
    assert [call["turn"] for call in right["app_calls"]] == [0, 0, 1, 1]
    refused = apps_api.post("/runs", json={"agent": {"app": "with_tool"}, "cases": [case(17)]})
    assert "can't be seen" in refused.json()["detail"]


@pytest.mark.parametrize(("limits", "warned"), [({}, True), ({"max_total_tokens": 1000}, False)])
def test_an_estimate_says_that_it_cant_count_an_apps_calls(apps_api, swapped, limits, warned):
    shared = {"cases": cases("a", "b"), "limits": limits}
    sides = {"baseline": swapped("ask"), "candidate": swapped("ask", "n")}
    for path, body in (("/runs/estimate", {"agent": swapped("ask")}), ("/gates/estimate", sides)):
        warnings = apps_api.post(path, json=shared | body).raise_for_status().json()["warnings"]
        assert any("an app may make many" in warning for warning in warnings) == warned
