"""The worker plays environments that the official package serves."""

import json

import pytest

from tests.api.checks import counts
from tests.api.fake_models import uses
from tests.support.processes import wait_until


def at(server):
    return {"name": "openenv", "options": {"url": server.url}}


@pytest.mark.parametrize("actions", ["tools", "json"])
def test_a_plain_environment(fleet, fake_models, openenv_servers, actions):
    guesses = [{"number": number} for number in (500, 3, 7)]
    agent = fake_models.agent(
        [uses(("act", g)) for g in guesses] if actions == "tools" else guesses, actions=actions
    )
    run = fleet.run(agent=agent, environment=at(openenv_servers.serve("guess")))
    [episode] = fleet.episodes(run["id"])
    assert [(step["action"], bool(step["error"])) for step in episode["steps"]] == [
        (guess, guess["number"] == 500) for guess in guesses
    ]
    assert episode["scores"]["task"] == 1
    assert "Guess the secret number." in json.dumps(fake_models.requests(agent)[0])


@pytest.mark.parametrize(
    "replies",
    [
        [uses(("add", {"amount": 5})), uses(("hand_in", {}))],
        [{"action_type": "add", "amount": 5}, {"action_type": "hand_in"}],
        [
            {"type": "call_tool", "tool_name": "add", "arguments": {"amount": 5}},
            {"type": "call_tool", "tool_name": "hand.in"},
        ],
    ],
    ids=["tools", "json", "openenv's own json"],
)
def test_an_environment_with_tools(fleet, fake_models, openenv_servers, replies):
    agent = fake_models.agent(replies, actions="json" if isinstance(replies[0], dict) else "tools")
    run = fleet.run(agent=agent, environment=at(openenv_servers.serve("counter")))
    [episode] = fleet.episodes(run["id"])
    actions = [step["action"] for step in episode["steps"]]
    assert actions == [{"action_type": "add", "amount": 5}, {"action_type": "hand_in"}]
    assert (episode["scores"]["task"], episode["scores"]["valid_actions"]) == (1, 1)
    exported = fleet.read(f"/runs/{run['id']}/export")
    assert exported.get("tools") == fake_models.requests(agent)[0].get("tools")


def test_a_gate_reaches_a_verdict(fleet, fake_models, openenv_servers):
    baseline, candidate = (fake_models.agent({"number": number}, actions="json") for number in (7, 8))
    gate = fleet.gate(
        baseline=baseline,
        candidate=candidate,
        environment=at(openenv_servers.serve("guess")),
        cases=[{}] * 20,
    )
    assert gate["verdict"] == "block"
    assert {case["first_difference"] for case in fleet.items(f"/gates/{gate['id']}/cases")} == {1}
    assert "first observations" not in " ".join(gate["warnings"])


def test_a_server_that_ignores_params_gets_a_warning(fleet, fake_models, openenv_servers):
    agent, rotating = fake_models.agent({"number": 7}, actions="json"), at(openenv_servers.serve("rotating"))
    gate = fleet.gate(baseline=agent, candidate=agent, environment=rotating, cases=[{}] * 3)
    assert "In 3 of the first 3 cases, the sides' first observations differ" in " ".join(gate["warnings"])


def test_thirty_episodes_share_one_place(fleet, fake_models, openenv_servers):
    server = openenv_servers.serve("guess", capacity=1)
    run = fleet.run(
        agent=fake_models.agent({"number": 7}, actions="json"), environment=at(server), repeats=30
    )
    assert (counts(run), run["scores"]["task"]["mean"]) == ({"scored": 30}, 1)
    wait_until(lambda: server.sessions() == 0)
