"""Which model really answered."""

import asyncio
from dataclasses import replace

import pytest

from sluicegate.specs.agent import Agent
from tests.worker.models.stub import ASK, Answer, Hurrier, fails, says
from tests.worker.models.test_providers import claude, gemini


def named(model):
    return Answer(says().body | {"model": model})


@pytest.mark.parametrize(
    ("given", "served"),
    [("/models/other.gguf", "/models/other.gguf"), ("m", "m"), (None, None), ("", None), (7, None)],
)
async def test_the_reply_names_its_model(models, stub, agent_at, given, served):
    stub.will(named(given))
    assert (await models.complete(agent_at(stub.url), ASK, Hurrier())).served_model == served


@pytest.mark.parametrize(
    ("provider", "answer", "served"),
    [
        ("anthropic", claude({"type": "text", "text": "ok"}), "claude-sonnet-4-5"),
        ("gemini", Answer(gemini({"text": "ok"}).body | {"modelVersion": "gemini-x"}), "gemini-x"),
        ("gemini", gemini({"text": "ok"}), None),
    ],
)
async def test_a_translated_reply_keeps_the_servers_name(models, stub, provider, answer, served):
    stub.will(answer)
    agent = Agent(model=f"{provider}/m", base_url=stub.url, via="litellm")
    assert (await models.complete(agent, ASK, Hurrier())).served_model == served


VERIFIED = replace(ASK, verify_model=True)


def lists(*names, **fields):
    return Answer({"object": "list", "data": [{"id": name} for name in names], **fields})


async def test_a_server_that_echoes_is_asked_for_its_models_once_a_name(models, stub, agent_at, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-named-key")
    stub.will(lambda: named(body["model"]) if (body := stub.seen[-1].body) else lists("only.gguf"))
    agents = [agent_at(stub.url, name, api_key_env="MY_KEY") for name in "abab"]
    replies = await asyncio.gather(*(models.complete(agent, VERIFIED, Hurrier()) for agent in agents))
    assert [reply.only_model for reply in replies] == ["only.gguf"] * 4
    asked = [(str(seen.url), seen.headers["authorization"]) for seen in stub.seen if seen.body is None]
    assert asked == [("/v1/models", "Bearer the-named-key")] * 2


@pytest.mark.parametrize(
    "listed",
    [
        lists("a", "b"),
        lists(),
        lists(7),
        lists("a", has_more=True),
        Answer(b"<html>"),
        fails(401),
        Answer({}, 307, {"location": "/elsewhere"}),
    ],
)
async def test_any_other_list_tells_nothing_and_loses_no_reply(models, stub, listed):
    stub.will(named("m"), listed, lists("only"))
    reply = await models.complete(Agent(model="m", base_url=stub.url), VERIFIED, Hurrier())
    assert (reply.text, reply.only_model, len(stub.seen)) == ("ok", None, 2)


@pytest.mark.parametrize(("served", "asked"), [("m", ASK), ("other", VERIFIED)])
async def test_a_server_is_not_asked_without_need(models, stub, served, asked):
    stub.will(named(served), lists("only"))
    reply = await models.complete(Agent(model="m", base_url=stub.url), asked, Hurrier())
    assert (reply.only_model, len(stub.seen)) == (None, 1)
