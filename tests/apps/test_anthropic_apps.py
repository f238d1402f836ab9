"""Apps on Anthropic's Messages API, under Anthropic's models and others."""

import json
from types import SimpleNamespace

import pytest

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import Unusable
from sluicegate.specs.agent import Agent
from sluicegate_worker.agents.apps.proxy.messages import Messages
from sluicegate_worker.agents.apps.proxy.wire import Answered
from sluicegate_worker.models.types import Reply
from tests.apps.conftest import PROGRAMS, cases
from tests.apps.servers import SIGNED_THOUGHT
from tests.support.cluster import Api, Process

CLIENTS = ("sync", "streamed", "with_tool_runner", "with_langchain")
SHIPPED = "order 17 has shipped"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}
IMAGE_URL = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}


@pytest.fixture(scope="module")
def server(_upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("claude")
    (folder / "claude.py").write_text((PROGRAMS / "claude.py").read_text())
    (folder / ".env").write_text("export MISTRAL_API_KEY=real-in-a-file\n")
    app = {"python": "claude.py:answer", "concurrency": 1, "env": {"COHERE_API_KEY": "${COHERE_API_KEY}"}}
    unset = app | {"env": {"KEY": "${NOT_SET_ANYWHERE}"}}
    (folder / "config.json").write_text(json.dumps({"apps": {"claude": app, "unset": unset}}))
    env = {
        "SLUICEGATE_DATA_DIR": str(folder / "data"),
        "SLUICEGATE_CONFIG": str(folder / "config.json"),
        "ANTHROPIC_BASE_URL": f"{_upstream.url}/provider",
        "GROQ_API_KEY": "real-key-for-groq-123",
        "OUR_LLM": "real-key-for-groq-123",
        "COHERE_API_KEY": "real-key-for-cohere-456",
        "SEARCH_TOKEN": "real-token-for-search-789",
    }
    with Process("serve", env=env) as process, Api(process.url) as api:
        yield api


def reply_of(server, run):
    assert run["status"] == "completed", run["error"]
    [turn] = server.episodes(run["id"])[0]["app_turns"]
    assert turn["output"] is None
    return turn["reply"]


@pytest.mark.slow
def test_real_clients_need_no_change(server, upstream, swapped):
    run = server.run(agent=swapped("claude"), cases=cases(*CLIENTS, target=SHIPPED))
    assert run["status"] == "completed", run["error"]
    for episode in server.episodes(run["id"]):
        assert (episode["app_turns"][0]["output"], episode["scores"]["task"]) == (None, 1)
        called = episode["steps"][0]
        assert called["action"] == {"action_type": "get_order", "order": 17}
        assert called["observation"] == SHIPPED
        assert [message["role"] for message in episode["app_calls"][1]["sent"]] == ["tool"]
    assert (run["usage"]["calls"], run["usage"]["total_tokens"]) == (8, 8 * 15)
    assert {path for path, _, _ in upstream.seen} == {"/model/v1/chat/completions"}


@pytest.mark.slow
def test_another_model_gets_system_blocks_images_and_thinking(server, upstream, swapped):
    run = server.run(agent=swapped("claude", "thinker"), cases=cases("rich"))
    assert reply_of(server, run) == ["Let me see.", SHIPPED, 6, 4]
    first, second = upstream.bodies("/model")
    assert first["messages"] == [
        {"role": "system", "content": "Be brief.\n\nUse English."},
        {"role": "user", "content": [IMAGE_URL, {"type": "text", "text": "Where?"}]},
    ]
    assert (first["reasoning_effort"], first["stop"], "thinking" in first) == ("medium", ["END"], False)
    assert second["messages"][2]["reasoning_content"] == "Let me see."


@pytest.mark.slow
def test_anthropics_model_gets_what_the_app_sent(server, upstream, swapped):
    agent = swapped("claude", "anthropic/claude-sonnet-4-5", via="litellm", base_url=f"{upstream.url}/model")
    assert reply_of(server, server.run(agent=agent, cases=cases("rich"))) == ["Hm.", SHIPPED, 6, 4]
    first, second = upstream.bodies("/model/v1/messages")
    assert first["system"] == [
        {"type": "text", "text": "Be brief."},
        {"type": "text", "text": "Use English.", "cache_control": {"type": "ephemeral"}},
    ]
    assert first["messages"][0]["content"][0] == IMAGE
    assert first["thinking"] == {"type": "enabled", "budget_tokens": 5000}
    assert (first["max_tokens"], first["stop_sequences"]) == (8000, ["END"])
    assert second["messages"][1]["content"][0] == SIGNED_THOUGHT


@pytest.mark.slow
def test_a_hosted_tool_stops_the_run(server, upstream, swapped):
    run = server.run(agent=swapped("claude"), cases=cases("searches"))
    assert (run["status"], upstream.seen) == ("failed", [])
    assert "web_search_20250305" in run["error"]


@pytest.mark.slow
def test_providers_keys_are_stand_ins_unless_env_hands_them_over(server, swapped):
    run = server.run(agent=swapped("claude"), cases=cases("keys"))
    assert reply_of(server, run) == ["sluic", "sluic", "sluic", "real-", "real-", "unset"]
    assert "NOT_SET_ANYWHERE" in server.run(agent=swapped("unset"), cases=cases("keys"))["error"]


@pytest.fixture
def wire():
    return Messages(Agent(model="openai/gpt-4o"))


def answer(wire, body, message, **more):
    reply = Reply({"role": "assistant", **message}, **more)
    return SimpleNamespace(**json.loads(wire.response_to(body, Answered("1", reply, 0, 0, 0, 0, 0)).body))


def test_a_tools_image_follows_its_result_and_a_failure_is_told(wire):
    content = [{"type": "text", "text": "blurred"}, IMAGE]
    result = {"type": "tool_result", "tool_use_id": "a", "content": content, "is_error": True}
    assert wire.request_in({"messages": [{"role": "user", "content": [result]}]}).messages == [
        {"role": "tool", "tool_call_id": "a", "content": "The tool failed.\n\nblurred"},
        {"role": "user", "content": [IMAGE_URL]},
    ]


def test_settings_are_translated(wire):
    body = {
        "messages": [{"role": "user", "content": "hi"}],
        "tool_choice": {"type": "tool", "name": "a", "disable_parallel_tool_use": True},
        "output_config": {"effort": "max", "format": {"type": "json_schema", "schema": {"type": "object"}}},
        "metadata": {"user_id": "u"},
    }
    assert wire.request_in(body).settings == {
        "tool_choice": {"type": "function", "function": {"name": "a"}},
        "parallel_tool_calls": False,
        "reasoning_effort": "high",
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": {"type": "object"}},
        },
    }
    with pytest.raises(Unusable, match="mcp_servers"):
        wire.request_in(body | {"mcp_servers": [{"name": "a"}]})


def test_a_reply_goes_on_from_what_the_app_began(wire):
    body = {"messages": [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "{"}]}
    for written in ('{"a": 1}', '"a": 1}'):
        assert answer(wire, body, {"content": written}).content == [{"type": "text", "text": '"a": 1}'}]


def test_thinking_comes_only_if_asked_for_and_a_cut_is_told(wire):
    body = {"messages": [{"role": "user", "content": "hi"}]}
    reply = answer(wire, body, {"content": "Ye"}, reasoning="Hm.", failure=StopReason.TRUNCATED)
    assert (reply.content, reply.stop_reason) == ([{"type": "text", "text": "Ye"}], "max_tokens")
