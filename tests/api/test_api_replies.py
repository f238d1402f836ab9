"""What odd replies come to, once a whole episode has been played, stored and read back."""

import json

import pytest

from tests.api.checks import counts
from tests.api.fake_models import questions, uses
from tests.support.cluster import classic_cases
from tests.support.model_server import STYLES
from tests.worker.models.stub import Answer, fails, says

SUBMIT = ("submit", {})
OVERFLOW = fails(400, "This model's maximum context length is 7 tokens", code="context_length_exceeded")


def episode_of(api, agent, case=None, **spec):
    run = api.run(agent=agent, cases=[case or {}], **spec)
    assert run["status"] == "completed", run["error"]
    return api.episodes(run["id"])[0]


@pytest.mark.parametrize("style", STYLES)
def test_the_action_is_found_in_every_style_of_reply(fleet, scripted, style):
    episode = episode_of(fleet, scripted(f"m,style={style}", actions="json"))
    assert (episode["scores"]["task"], episode["total_reward"]) == (1, 2.12)
    assert bool(episode["turns"][0]["reasoning"]) == ("think" in style)
    assert "Not yet" not in json.dumps(episode["messages"])


def test_two_calls_with_one_id_both_run(fleet, fake_models):
    reads = [("inspect", {"target": name}) for name in ("risk_note", "eval_sheet")]
    agent = fake_models.agent([uses(*reads), uses(SUBMIT, reads[0])])
    episode = episode_of(fleet, agent)
    steps = [(step["action"].get("target"), step["turn"]) for step in episode["steps"]]
    assert steps == [("risk_note", 0), ("eval_sheet", 0), (None, 1)]
    asked = [call["id"] for message in episode["messages"] for call in message.get("tool_calls", ())]
    assert asked == [message["tool_call_id"] for message in episode["messages"] if message["role"] == "tool"]
    assert len(set(asked)) == 4
    assert fake_models.requests(agent)[1]["messages"] == episode["messages"][:5]


@pytest.mark.parametrize(
    ("arguments", "finish"),
    [('{"a": 1 "b": 2}', "tool_calls"), ("[1]", "tool_calls"), ('{"a": "x', "length")],
)
def test_unreadable_arguments_go_back_to_the_model(fleet, fake_models, arguments, finish):
    agent = fake_models.agent([uses(("submit", arguments), finish=finish), uses(("submit", ""))])
    episode = episode_of(fleet, agent)
    refused, accepted = episode["steps"]
    assert (refused["done"], refused["reward"], accepted["done"]) == (False, -0.05, True)
    assert episode["scores"]["valid_actions"] == 0.5
    *_, call, result = fake_models.requests(agent)[1]["messages"]
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {}
    assert "arguments" in json.loads(result["content"])["last_action_error"]


@pytest.mark.parametrize(
    ("reply", "stop_reason"),
    [
        (says("<think>maybe 7", finish="length"), "truncated"),
        (says(None), "empty_reply"),
        (says(None, refusal="7"), "refusal"),
        (says("7", finish="content_filter"), "content_filter"),
        (OVERFLOW, "context_overflow"),
    ],
)
def test_the_models_own_failure_is_scored(fleet, fake_models, reply, stop_reason):
    agent = fake_models.agent(reply)
    episode = episode_of(
        fleet,
        agent,
        {"input": "?", "target": 7},
        environment={"name": "answer", "options": {"match": "number"}},
    )
    assert (episode["stop_reason"], episode["scores"]) == (stop_reason, {"task": 0})
    assert len(fake_models.requests(agent)) == 1
    if stop_reason == "truncated":
        assert (episode["messages"][-1]["content"], episode["turns"][0]["reasoning"]) == ("", "maybe 7")


def test_an_overflow_keeps_the_trajectory_so_far(fleet, fake_models):
    episode = episode_of(fleet, fake_models.agent([uses(("set_decision", {"value": "beta"})), OVERFLOW]))
    assert (episode["stop_reason"], episode["scores"]["task"], len(episode["steps"])) == (
        "context_overflow",
        0.25,
        1,
    )
    assert "context length" not in json.dumps(episode["messages"])


def test_the_turn_limit_is_scored(fleet, scripted):
    episode = episode_of(fleet, scripted(), limits={"max_turns": 4})
    assert (episode["stop_reason"], episode["scores"]["task"]) == ("turn_limit", 0.25)


def test_an_error_with_status_200_is_never_scored(fleet, fake_models):
    run = fleet.run(
        agent=fake_models.agent(Answer({"error": {"message": "0", "code": 400}})), cases=questions(1)
    )
    assert (counts(run), run["scores"]) == ({"errored": 1}, {})


def test_missing_usage_is_unknown(fleet, fake_models):
    run = fleet.run(
        agent=fake_models.agent(says("0", usage=None), price={"input": 1, "output": 1}), cases=questions(1)
    )
    assert [run["usage"][name] for name in ("calls", "total_tokens", "cost_usd")] == [1, None, None]


def test_nul_and_half_a_surrogate_are_replaced(api, fake_models):
    dirty = "a\x00b\ud83d"
    agent = fake_models.agent(
        [uses(("set_field", {"target": "limitations", "value": dirty})), dirty, uses(SUBMIT)]
    )
    episode = episode_of(api, agent, {"id": dirty, "tags": [dirty]}, labels={"note": dirty})
    stored = (
        episode["case_id"],
        episode["steps"][0]["action"]["value"],
        episode["turns"][1]["message"]["content"],
    )
    assert set(stored) == {"a\ufffdb\ufffd"}


@pytest.mark.parametrize("template", [None, "Q: {input}"])
def test_an_input_that_looks_like_a_template_is_not_one(fleet, fake_models, template):
    agent, text = fake_models.agent("no"), "{# x {{ y }} {target}"
    environment = {"name": "answer", "options": {"template": template}}
    episode_of(fleet, agent, {"input": text, "target": "SECRET"}, environment=environment)
    [request] = fake_models.requests(agent)
    assert request["messages"] == [{"role": "user", "content": ("Q: " if template else "") + text}]
    assert "SECRET" not in json.dumps(request)


def test_a_real_model_plays_by_json(fleet, llama_url):
    agent = {
        "model": "smol",
        "base_url": llama_url,
        "actions": "json",
        "params": {"temperature": 0, "max_tokens": 150},
    }
    episode = episode_of(fleet, agent, classic_cases(1)[0], limits={"max_turns": 1})
    [step] = episode["steps"]
    assert step["action"] == json.loads(episode["turns"][0]["message"]["content"])
    assert episode["scores"]["task"] == step["observation"]["score"]
    assert episode["usage"]["input_tokens"] > 300


def test_a_model_that_never_calls_a_tool_gets_a_hint(fleet, fake_models):
    for reply in ("Sure!", says("Sure, I", finish="length")):
        [warning] = fleet.run(agent=fake_models.agent(reply), limits={"max_turns": 2})["warnings"]
        assert "actions: json" in warning
    assert fleet.run(agent=fake_models.agent(["Sure!", uses(SUBMIT)]))["warnings"] == []


def test_a_run_says_when_exact_fails_on_decoration(fleet, fake_models):
    cases = [{"input": f"Capital {n}?", "target": "Paris"} for n in range(3)]
    exact = {"environment": {"name": "answer", "options": {"match": "exact"}}, "cases": cases}
    [warning] = fleet.run(agent=fake_models.agent("**Paris**."), **exact)["warnings"]
    assert "match: text" in warning
    assert fleet.run(agent=fake_models.agent("**Rome**."), **exact)["warnings"] == []


@pytest.mark.parametrize(("match", "reply", "unsent"), [("choice", "B) 2x", 0), ("math", "$x + x$", 1)])
def test_the_environment_and_the_scorer_match_alike(fleet, fake_models, match, reply, unsent):
    case = {"input": "Double x.", "target": "2x", "metadata": {"choices": ["x^2", "2x"], "context": "Sums."}}
    run = fleet.run(
        agent=fake_models.agent(reply),
        cases=[case],
        environment={"name": "answer", "options": {"match": match}},
        scorers=[{"type": "match", "match": match}],
    )
    assert run["scores"]["task"]["mean"] == run["scores"]["match"]["mean"] == 1
    assert ["never reach" in warning for warning in run["warnings"]] == [True] * unsent
