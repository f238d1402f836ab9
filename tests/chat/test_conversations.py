"""Whole conversations, played, stored and read back."""

import json

from tests.api.fake_models import uses
from tests.support.processes import free_port
from tests.worker.models.stub import says

BY_ID = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
TOOLS = [
    {"name": "orders.get", "parameters": BY_ID, "returns": 'It is "packed".'},
    {"name": "orders_get", "parameters": BY_ID, "returns": {"ok": True}},
]
GET = {"name": "orders.get", "arguments": {"id": 17}}


def said(messages):
    return [(message["role"], message["content"]) for message in messages]


def test_text_goes_as_text_and_names_are_mapped(api, models, play):
    agent = models.agent([uses(("orders_get_2", {"id": 17})), "Packed.", "It is cancelled."])
    run, episode = play(agent, "cancelled", {"tools": TOOLS}, expected_calls=[GET], follow_ups=["Cancel it."])
    last = models.requests(agent)[-1]
    assert [tool["function"]["name"] for tool in last["tools"]] == ["orders_get_2", "orders_get"]
    assert said(last["messages"]) == [
        ("user", "Where is order 17?"),
        ("assistant", None),
        ("tool", 'It is "packed".'),
        ("assistant", "Packed."),
        ("user", "Cancel it."),
    ]
    assert [(step["action"]["action_type"], step["observation"]) for step in episode["steps"]] == [
        ("orders.get", 'It is "packed".'),
        ("(reply)", "Cancel it."),
        ("(reply)", None),
    ]
    assert (episode["scores"]["task"], episode["scores"]["trajectory"], run["warnings"]) == (1, 1, [])
    assert (episode["first_observation"], episode["tools"]) == ("Where is order 17?", last["tools"])
    assert api.get(f"/ui/episodes/{episode['id']}").status_code == 200


def test_one_step_calling_takes_one_model_call_and_counts_all_its_calls(api, models):
    params = {"tools": [{"name": "get", "parameters": BY_ID}], "expected_calls": ["get", "get"]}
    spec = {"cases": [{"input": "Get both", "params": params}]}
    for arguments, task in (({"id": 2}, 1), ({"id": "2"}, 0), ("{", 0)):
        run = api.run(agent=models.agent(uses(("get", arguments), ("get", {"id": 1}))), **spec)
        assert (run["environment"], run["usage"]["calls"], run["scores"]["task"]["mean"]) == ("chat", 1, task)
        assert [step["done"] for step in api.episodes(run["id"])[0]["steps"]] == [False, True]


def test_a_model_without_tool_calling_writes_json_or_words(models, play):
    agent = models.agent([{"action_type": "orders.get", "id": 17}, "Packed."], actions="json")
    _, episode = play(agent, "packed", {"tools": TOOLS}, expected_calls=[GET])
    assert episode["scores"]["task"] == 1
    assert not models.requests(agent)[0].keys() & {"tools", "response_format"}


def test_an_agent_that_says_nothing_fails_a_case_that_forbids_calls(models, play):
    _, episode = play(models.agent(""), None, {"tools": TOOLS}, expected_calls=[])
    assert (episode["stop_reason"], episode["scores"]["task"]) == ("empty_reply", 0)


def test_a_simulated_user_sees_only_text_and_is_counted_apart(api, models, play):
    agent = models.agent([uses(("orders_get", {"id": 17})), "Packed.", "Cancelled."])
    user = models.agent(["unused", "Cancel it.", says("", finish="length")])
    options = {"tools": TOOLS, "user": {"agent": user}}
    run, episode = play(agent, "cancelled", options, goal="Have it cancelled")
    assert (episode["status"], episode["scores"]) == ("errored", {})
    assert episode["error"] == "the simulated user gave no message (truncated)"

    models.change(user, "[DONE]")
    run = api.ended(api.submit(f"/runs/{run['id']}/retry"))
    assert (run["scores"]["task"]["mean"], len(models.requests(agent)), len(models.requests(user))) == (
        1,
        3,
        3,
    )
    assert (run["usage"]["calls"], run["usage"]["simulated_user"]["calls"]) == (6, 3)
    assert said(models.requests(user)[-1]["messages"])[2:] == [
        ("assistant", "Where is order 17?"),
        ("user", "Packed."),
        ("assistant", "Cancel it."),
        ("user", "Cancelled."),
    ]
    assert "Have it cancelled" not in json.dumps(models.requests(agent))


def test_the_simulated_user_and_servers_pass_the_apis_checks(api, models):
    elsewhere, priced = f"http://127.0.0.1:{free_port()}/v1", {"price": {"input": 1, "output": 1}}

    def post(path="/runs", limits=None, **options):
        cases = [{"input": "Hi", "target": "x", "params": {"goal": "Win"}}]
        environment = {"name": "chat", "options": {"user": {"agent": models.agent("x")}, **options}}
        spec = {"agent": models.agent("x", **priced), "cases": cases, "limits": limits or {}}
        return api.post(path, json=spec | {"environment": environment}).json()

    assert post(user={"agent": {"model": "u", "base_url": elsewhere}})["field"].endswith(
        "user.agent.base_url"
    )
    assert post(mcp=[elsewhere])["field"] == "environment.options.mcp.0.url"
    assert "is code" in post(mcp=[{"command": ["true"]}])["detail"]
    assert "environment.options.user.agent.price" in post(limits={"max_cost_usd": 1})["detail"]
    assert post("/runs/estimate", {"max_turns": 4})["max_calls"] == 8


def test_a_gate_groups_regressions_and_refuses_sides_with_other_tools(api, models):
    cases = [{"input": f"Order 17, try {n}", "params": {"expected_calls": [GET]}} for n in range(40)]
    spec = {"cases": cases, "environment": {"name": "chat", "options": {"tools": TOOLS}}}
    right, wrong = (models.agent([uses(("orders_get_2", {"id": n})), "Done."]) for n in (17, 71))
    gate = api.gate(baseline=right, candidate=wrong, **spec)
    worse = {check["check"] for check in gate["checks"] if check["worse"]}
    assert (gate["verdict"], worse) == ("block", {"calls", "calls.orders.get", "calls.orders.get.id"})

    spec["environment"]["options"]["tools"] = TOOLS[:1]
    refusal = api.post(
        "/gates", json={"baseline": {"run": gate["baseline_run_id"]}, "candidate": right, **spec}
    )
    assert "environment.tools" in refusal.json()["detail"]


def test_a_plugin_holds_a_conversation(api, models):
    agent = models.agent([uses(("answer", {})), "Ten.", "Nine."])
    [episode] = api.episodes(api.run(agent=agent, environment="haggle", cases=[{}])["id"])
    contents = [message["content"] for message in episode["messages"]]
    assert contents == ["Sell.", "How much?", None, "ten", "Ten.", 'Too "much".', "Nine."]
    assert (episode["scores"]["valid_actions"], episode["reasons"]) == (1, {"task": "Ten. then Nine."})


def test_answer_and_release_say_why_they_failed(api, models):
    environment = {"name": "answer", "options": {"match": "number"}}
    run = api.run(agent=models.agent("So 7/2."), cases=[{"input": "?", "target": 4}], environment=environment)
    assert api.episodes(run["id"])[0]["reasons"] == {"task": "expected 4, but the answer's number was 3.5"}
    [episode] = api.episodes(api.run(agent=models.agent(uses(("submit", {}))), cases=[{}])["id"])
    missed = [
        name.removeprefix("check.") for name, value in episode["scores"].items() if "." in name and not value
    ]
    assert missed and all(name in episode["reasons"]["task"] for name in missed)
