"""An app holds the conversation, and the calls that it makes by itself are checked."""

from tests.worker.models.stub import Answer

CANCEL = {"name": "cancel_order", "arguments": {"id": 17}}
CASE = {
    "input": "Where is order 17?",
    "target": "cancelled",
    "params": {"follow_ups": ["Cancel it."], "expected_calls": ["get_order", CANCEL]},
}


def app_that_cancels(models, order, **paths):
    replies = [
        {"text": "Packed.", "calls": [{"name": "get_order", "arguments": {"id": 17}, "result": "packed"}]},
        {"text": "Cancelled.", "calls": [{"name": "cancel_order", "arguments": {"id": order}}]},
    ]
    server = models.agent([Answer(reply) for reply in replies])
    body = {"model": server["model"], "messages": "{messages}"}
    return {"app": {"url": f"{models.url}/chat/completions", "body": body, "answer": "text", **paths}}


def test_an_apps_own_calls_are_held_against_the_expected_ones(api, models):
    for order, task, reason in ((17, 1, None), (71, 0, "cancel_order: id was 71, expected 17")):
        run = api.run(agent=app_that_cancels(models, order, tool_calls="calls"), cases=[CASE])
        [episode] = api.episodes(run["id"])
        assert (episode["scores"]["task"], episode["reasons"].get("task")) == (task, reason)
        names = [step["action"]["action_type"] for step in episode["steps"]]
        assert names == ["get_order", "(reply)", "cancel_order", "(reply)"]


def test_expected_calls_are_refused_for_an_app_whose_calls_are_hidden(api, models):
    refusal = api.post("/runs", json={"agent": app_that_cancels(models, 17), "cases": [CASE]})
    assert refusal.status_code == 422 and "tool_calls" in refusal.json()["detail"]
