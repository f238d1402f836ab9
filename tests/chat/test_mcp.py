"""Tools from MCP servers: a published one over stdio, and one that misbehaves over HTTP."""

import asyncio
import json
import os
import subprocess

import psutil
import pytest

from sluicegate import Action
from sluicegate.core.errors import EpisodeError
from sluicegate.specs.mcp import McpServer
from sluicegate_worker.environments.chat.mcp_connection import Connection
from tests.api.fake_models import uses
from tests.chat.conftest import TIME_SERVER
from tests.support.cluster import SLUICEGATE
from tests.support.mcp_server import TOOLS

TO_TOKYO = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}


def test_the_published_time_server_from_a_spec(models, tmp_path):
    agent = models.agent(
        [uses(("convert_time", TO_TOKYO), ("get_current_time", {"timezone": "Moon"})), "21:00"]
    )
    options = {"mcp": [{"command": TIME_SERVER}], "tools": "tools.yaml", "extra_calls": "allow"}
    case = {"input": "Noon in Tokyo?", "target": "21:00", "params": {"expected_calls": ["convert_time"]}}
    spec = {"agent": agent, "environment": {"name": "chat", "options": options}, "cases": [case]}
    (tmp_path / "run.json").write_text(json.dumps(spec))
    (tmp_path / "tools.yaml").write_text("- name: shrug")
    env = os.environ | {"SLUICEGATE_DATA_DIR": str(tmp_path / "data")}
    done = subprocess.run([SLUICEGATE, "run", tmp_path / "run.json", "--json"], env=env, capture_output=True)
    assert json.loads(done.stdout)["scores"]["task"]["mean"] == 1, done.stderr
    last = models.requests(agent)[-1]
    assert [tool["function"]["name"] for tool in last["tools"]] == [
        "shrug",
        "get_current_time",
        "convert_time",
    ]
    assert json.loads(last["messages"][-2]["content"])["time_difference"] == "+9.0h"
    assert "Invalid timezone" in last["messages"][-1]["content"]


def test_a_paged_list_results_and_the_agents_mistakes(models, mcp, play):
    agent = models.agent(
        [uses(("math_add", {"a": 1, "b": 2}), ("complain", {}), ("refuse", {}), ("die", {})), "3"]
    )
    _, episode = play(agent, "3", {"mcp": [mcp.url]}, results=[{"name": "die", "returns": "canned"}])
    assert len(episode["tools"]) == len(TOOLS)
    assert [(step["observation"], step["error"]) for step in episode["steps"][:4]] == [
        ("3", None),
        ("No such order", "No such order"),
        ({"error": "I refuse"}, "I refuse"),
        ("canned", None),
    ]
    assert episode["scores"]["task"] == 1


@pytest.mark.parametrize(("replayable", "paid"), [(False, 2), (True, 1)])
def test_a_retry_starts_over_unless_replayable(api, models, mcp, play, replayable, paid):
    agent = models.agent(uses(("crash", {})))
    run, episode = play(agent, "3", {"mcp": [{"url": mcp.url, "replayable": replayable}]})
    assert (episode["status"], episode["scores"]) == ("errored", {}) and "I crash" in episode["error"]
    api.ended(api.submit(f"/runs/{run['id']}/retry"))
    assert len(models.requests(agent)) == paid


@pytest.mark.parametrize(("replayable", "runs"), [(False, 1), (True, 3)])
def test_a_call_that_was_cut_off_is_made_again_only_if_replayable(models, mcp, play, replayable, runs):
    before = mcp.calls.count("die")
    _, episode = play(
        models.agent(uses(("die", {}))), "3", {"mcp": [{"url": mcp.url, "replayable": replayable}]}
    )
    assert (episode["status"], mcp.calls.count("die") - before) == ("errored", runs)


@pytest.mark.parametrize("name", ["api_key", "apiKey", "token", "api%5Fkey"])
def test_a_key_in_a_urls_query_is_refused_and_not_repeated(api, models, mcp, name):
    environment = {"name": "chat", "options": {"mcp": [f"{mcp.url}?team=a&{name}=Zq81mVt0"]}}
    cases = [{"input": "Hi", "target": "x"}]
    refusal = api.post("/runs", json={"agent": models.agent("x"), "cases": cases, "environment": environment})
    assert refusal.status_code == 422 and "send the key in `headers`" in refusal.text
    assert "Zq81mVt0" not in refusal.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mcp": ["down"]}, "the MCP server down failed during listing its tools: can't connect"),
        ({"mcp": ["broken"]}, "exited with code 3: no licence"),
        ({"mcp": ["tme"]}, "did you mean 'time'"),
        ({"mcp": ["adder", "adder"]}, "two tools are named 'math.add'"),
        ({"mcp": [{"name": "adder", "only": ["math.add", "crash"]}]}, "`only`: unknown tool 'crash'"),
        ({"mcp": ["adder"]}, "case 'last', params.expected_calls or params.results: unknown tool 'crash'"),
    ],
)
def test_a_wrong_setup_stops_the_run_before_any_call(api, models, server, options, cause):
    cases = [
        {"input": "Hi", "target": "x"},
        {"id": "last", "input": "Hi", "params": {"expected_calls": ["crash"]}},
    ]
    agent, serving = models.agent("x"), psutil.Process(server.pid)
    before = set(serving.children())  # Another file's tests may have started the plugins' process.
    run = api.run(agent=agent, cases=cases, environment={"name": "chat", "options": options})
    assert (run["status"], models.requests(agent)) == ("failed", []) and cause in run["error"]
    assert not [child for child in set(serving.children()) - before if "kill" in str(child.cmdline())]


@pytest.mark.parametrize(
    ("tool", "cause"),
    [("hang", "no reply within 1 s"), ("die", "disconnected"), ("die_streaming", "the connection broke")],
)
async def test_a_server_that_hangs_or_dies_in_mid_call_is_let_go(mcp, tool, cause):
    connection = Connection("it", McpServer(url=mcp.url), timeout=1 if tool == "hang" else 30)
    try:
        await connection.begin()
        with pytest.raises(EpisodeError, match=f"it failed during the call of {tool}: .*{cause}"):
            await connection.call(Action(tool))
    finally:
        connection.hang_up()
        await asyncio.wait([connection.keeper])
    async with asyncio.timeout(10):
        while mcp.connections:
            await asyncio.sleep(0.02)
