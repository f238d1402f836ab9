"""A request that skips litellm is the one that litellm would have sent, and its reply is read alike."""

import json
from dataclasses import replace

import pytest

from sluicegate.agents.providers import Target, load_litellm
from sluicegate.core.errors import Unusable
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.completions import read_reply
from sluicegate_worker.models.http import Http, Response
from sluicegate_worker.models.litellm_route import LitellmRoute
from sluicegate_worker.models.shortcuts import SHORTCUT_PROVIDERS, Shortcuts
from sluicegate_worker.models.spend import spend_of
from sluicegate_worker.models.types import ChatRequest
from tests.worker.models.stub import ASK, TOOL, Answer, Hurrier, calls, fails, says
from tests.worker.models.test_providers import claude
from tests.worker.models.test_responses_api import CALL, THOUGHT, message, responds

MODELS = [
    *("openai/gpt-4o-mini", "openai/gpt-5", "openai/gpt-5-codex", "azure/gpt-4o", "groq/openai/gpt-oss-120b"),
    *("openrouter/anthropic/claude-sonnet-4.5", "together_ai/openai/gpt-oss-120b", "xai/grok-4"),
    *("deepseek/deepseek-reasoner", "mistral/mistral-large-latest", "fireworks_ai/gpt-oss-120b"),
    *("cerebras/gpt-oss-120b", "deepinfra/m", "sambanova/gpt-oss-120b", "nebius/m", "moonshot/kimi-k2.5"),
    *("nvidia_nim/m", "hosted_vllm/m", "litellm_proxy/m", "anthropic/claude-sonnet-4-5"),
]
THINKING = {"type": "thinking", "thinking": "hm", "signature": "c2ln"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "look", "input": {"a": 1}}
REPLIES = {
    "completions": calls('{"a":1}', reasoning_content="hm"),
    "responses": responds(THOUGHT, message("Looking.", "commentary"), CALL),
    "messages": claude(THINKING, {"type": "text", "text": "Looking."}, USE, stop_reason="tool_use"),
}


class Recorder(Http):
    """Stands in for the network, so that the providers' own addresses are compared and never contacted."""

    async def send(self, method, url, headers, body):
        self.last = (method, url, dict(headers), json.loads(body))
        return Response(200, {}, json.dumps(REPLIES[url.name].body).encode(), url)


@pytest.fixture
def compare(monkeypatch):
    """Sends by a route that learns and one that forgets. Returns the reply, and if litellm was skipped."""
    litellm, routes, asked = load_litellm(), {}, []
    whole_call = litellm.acompletion
    monkeypatch.setattr(litellm, "acompletion", lambda **given: asked.append(1) or whole_call(**given))
    monkeypatch.setenv("MY_KEY", "the-named-key")
    for provider in ("AZURE", "HOSTED_VLLM", "LITELLM_PROXY"):
        monkeypatch.setenv(f"{provider}_API_BASE", "http://127.0.0.1/v1")

    async def compare(model, request, **params):
        http, outcomes = routes.setdefault("http", Recorder(10)), []
        for name in ("forgetful", "learning"):
            route = routes[name] = routes.get(name) or LitellmRoute(Target(model, None, "MY_KEY", True), http)
            routes["forgetful"]._shortcuts = Shortcuts()
            asked.clear()
            completion = await route.send(Agent(model=model, params=params), request)
            spend = spend_of(completion.usage, 0, None, route.tariff)
            outcomes.append((http.last, read_reply(completion.choice, request, spend, route.redactor)))
        assert outcomes[1] == outcomes[0]
        return outcomes[1][1], not asked

    return compare


def test_every_provider_with_a_shortcut_is_compared():
    assert {model.partition("/")[0] for model in MODELS} == set(SHORTCUT_PROVIDERS)


@pytest.mark.parametrize("model", MODELS)
async def test_an_episode_with_tools(compare, model):
    for case in ("first", 'zwölf "quoted"\n'):
        messages = [{"role": "system", "content": f"Rule {case}"}, {"role": "user", "content": case}]
        for turn in range(3):
            request = ChatRequest(messages, [TOOL], may_go_on=True)
            reply, skipped = await compare(model, request, max_tokens=500, min_p=0.1)
            assert skipped or case == "first"
            if model.startswith("mistral/"):  # It gives none, and litellm would rewrite it.
                del reply.message["reasoning_content"]
            call_id = reply.message["tool_calls"][0]["id"]
            messages = [
                *messages,
                reply.message,
                {"role": "tool", "tool_call_id": call_id, "content": f"{turn}"},
            ]


@pytest.mark.parametrize("model", ["openai/gpt-4o-mini", "mistral/mistral-large-latest"])
async def test_each_call_has_its_own_seed_and_settings(compare, model):
    assert [(await compare(model, ASK, seed=seed))[1] for seed in (0, 1, 2)] == [False, True, True]
    assert [(await compare(model, ASK, temperature=heat))[1] for heat in (0, 1, 0)] == [False, False, True]


def user(content):
    return {"role": "user", "content": content}


def history(call_id="call_1", arguments="{}", result="{}", **fields):
    call = {"id": call_id, "type": "function", "function": {"name": "look", "arguments": arguments}}
    asked = {"role": "assistant", "content": None, "tool_calls": [call], **fields}
    return [user("Go."), asked, {"role": "tool", "tool_call_id": call_id, "content": result}]


ODD_CONVERSATIONS = [
    history(),
    *(history(call_id) for call_id in ("abcdefghi", "functions.look:0", "x" * 50, "x" * 70, "a__thought__b")),
    *(history(arguments=""), history(result=""), history(content=""), history(content="Looking. ")),
    *(history(reasoning_content=""), history(reasoning_content="hm"), history(thinking_blocks=[THINKING])),
    *([user("Go.")], [user(" ")], [user("a"), user("b")], [user([{"type": "text", "text": "Go."}])]),
    [user("Go.") | {"name": "ann"}],
    [{"role": "system", "content": ""}, user("Go.")],
    [{"role": "developer", "content": "Rule"}, user("Go.")],
    [user("Go."), {"role": "system", "content": "Rule"}, user("Go.")],
    [user("Go."), {"role": "assistant", "content": "Well"}],
    *([user("Go."), {"role": "assistant", "content": said}, user("On.")] for said in ("Done.", "", None)),
]


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2], MODELS[4], MODELS[8], MODELS[9], MODELS[-1]])
async def test_no_conversation_is_mistaken_for_another(compare, model):
    params = {"reasoning_effort": "low"} if model == MODELS[-1] else {}
    for messages in ODD_CONVERSATIONS * 2:
        await compare(model, ChatRequest(messages, [TOOL]), **params)


@pytest.mark.parametrize("model", ["groq/llama-3.3-70b-versatile", "anthropic/claude-3-haiku-20240307"])
async def test_a_schema_that_goes_as_a_tool_stays_with_litellm(compare, model):
    request = replace(ASK, schema={"type": "object", "properties": {}})
    assert [(await compare(model, request))[1] for _ in range(2)] == [False, False]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_failures_on_a_shortcut(models, stub, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_BASE", stub.origin)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "its-own-key")
    agent = Agent(model=f"{provider}/m")
    ok = claude({"type": "text", "text": "ok"}) if provider == "anthropic" else says()
    stub.will(ok, fails(429), Answer(b"<html>"), ok, fails(401, "Wrong its-own-key"))
    for _ in range(2):
        assert (await models.complete(agent, ASK, Hurrier())).text == "ok"
    with pytest.raises(Unusable, match=r"Wrong \[redacted\]"):
        await models.complete(agent, ASK, Hurrier())
    stub.will(Answer({}, 307, {"location": f"{stub.url}/elsewhere"}))
    with pytest.raises(Unusable, match="redirects"):
        await models.complete(agent, ASK, Hurrier())
    assert len(stub.seen) == 6
