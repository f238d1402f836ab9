"""What MCP servers are given of the worker's secrets, and what is kept of those that come back."""

import json

import pytest

from tests.api.fake_models import uses
from tests.chat.conftest import SECRETS


def assert_no_secret_in(*shown):
    assert [name for name, secret in SECRETS.items() if secret in str(shown)] == []


def test_a_command_gets_its_env_and_little_else(models, play, server):
    agent = models.agent([uses(("tell", {})), uses(("fail", {}))])
    run, episode = play(agent, "x", {"mcp": ["leaky"]})
    told = json.loads(episode["steps"][0]["observation"])
    usual = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LC_CTYPE"}
    own = {name: value for name, value in told.items() if name not in usual}
    assert own == {"TOKEN": "[redacted]", "REGION": "eu-west-1a"} and "PATH" in told
    assert episode["error"].endswith("bad key [redacted]")
    assert_no_secret_in(run, episode, models.requests(agent), server.log)


def test_a_url_is_sent_its_headers(models, mcp, play):
    agent = models.agent([uses(("echo_key", {})), "x"])
    locked = {"url": f"{mcp.url}/locked", "headers": {"Authorization": "Bearer ${SHOP}"}}
    run, episode = play(agent, "x", {"mcp": [locked]})
    assert (mcp.keys[-1], episode["steps"][0]["observation"]) == (
        f"Bearer {SECRETS['SHOP']}",
        "Bearer [redacted]",
    )
    assert_no_secret_in(run, episode, models.requests(agent))

    run, _ = play(agent, "x", {"mcp": [locked["url"]]})
    assert run["status"] == "failed" and run["error"].endswith("HTTP 401")
    run, _ = play(agent, "x", {"mcp": [locked | {"headers": {"X-Key": "${UNSET}"}}]})
    assert run["error"].endswith("the variable UNSET is not set on the worker")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"headers": {"Authorization": "Bearer ${OPENAI_API_KEY}"}}, "SLUICEGATE_KEY_VARIABLES"),
        ({"headers": {"Authorization": "Bearer abc"}}, "can't hold a key"),
        ({"headers": {"X-Key": "${SHOP}"}, "url": None, "name": "adder"}, "`headers` go with a `url`"),
        ({"env": {"TOKEN": "${SHOP}"}}, "env"),
    ],
)
def test_what_a_request_may_not_send_a_server(api, models, mcp, given, cause):
    environment = {"name": "chat", "options": {"mcp": [{"url": mcp.url} | given]}}
    spec = {"agent": models.agent("x"), "cases": [{"input": "Hi", "target": "x"}], "environment": environment}
    refusal = api.post("/runs", json=spec)
    assert refusal.status_code == 422 and cause in refusal.json()["detail"]


@pytest.mark.parametrize("reply", ["Hello", "raise"])
def test_a_plugin_gives_no_key_away(api, models, server, reply):
    agent = models.agent(reply)
    run = api.run(agent=agent, environment="leaky", cases=[{}])
    [episode] = api.episodes(run["id"])
    assert "[redacted]" in (episode["error"] or episode["reasons"]["task"])
    assert_no_secret_in(run, episode, models.requests(agent), server.log)
