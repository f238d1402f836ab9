"""Providers with a protocol of their own, which keys go where, prices, and the scripted agents."""

import json
import subprocess
import sys

import pytest

from sluicegate.agents.providers import (
    BASE_URL_PROVIDERS,
    check_agent,
    has_price,
    load_litellm,
    provider_name,
)
from sluicegate.config import Config
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import InvalidInput, Unusable
from sluicegate.core.text.replies import find_action
from sluicegate.envs.release import ReleaseEnvironment
from sluicegate.envs.release.scripted import SCRIPTED_AGENTS
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.types import ChatRequest
from tests.worker.models.stub import ASK, ASK_WITH_TOOLS, TOOL, Answer, Hurrier, fails, says

AMBIENT = [
    *(
        "OPENAI_API_KEY",
        "OPENAI_ORGANIZATION",
        "OPENAI_PROJECT_ID",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
    ),
    *("AZURE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    *("HOSTED_VLLM_API_KEY", "LITELLM_PROXY_API_KEY", "MISTRAL_API_KEY"),
]


def claude(*content, stop_reason="end_turn"):
    usage = {"input_tokens": 100, "output_tokens": 10}
    body = {"id": "m", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
    return Answer(body | {"content": content, "stop_reason": stop_reason})


def gemini(*parts):
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return Answer({"candidates": [candidate], "usageMetadata": usage})


def answered(reply):
    """The next request, after the reply has been through storage."""
    message = json.loads(json.dumps(reply.message))
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "{}"}
    return ChatRequest([*ASK.messages, message, result], [TOOL])


@pytest.fixture
def ambient_keys(monkeypatch):
    for name in AMBIENT:
        monkeypatch.setenv(name, f"ambient-{name}")


@pytest.mark.parametrize("named", [None, "MY_KEY"])
@pytest.mark.parametrize("provider", BASE_URL_PROVIDERS)
async def test_a_base_url_gets_only_the_key_it_named(
    models, stub, ambient_keys, monkeypatch, provider, named
):
    monkeypatch.setenv("MY_KEY", "the-named-key")
    native = {"anthropic": claude({"type": "text", "text": "ok"}), "gemini": gemini({"text": "ok"})}
    stub.will(native.get(provider, says()), Answer({}, 307, {"location": f"{stub.url}/elsewhere"}))
    agent = Agent(
        model=f"{provider}/m", base_url=stub.url, via="litellm", api_key_env=named, params={"min_p": 1}
    )
    assert (await models.complete(agent, ASK, Hurrier())).text == "ok"
    with pytest.raises(Unusable, match="redirects"):
        await models.complete(agent, ASK, Hurrier())
    assert len(stub.seen) == 2 and stub.seen[0].body["min_p"] == 1
    assert "ambient" not in repr(stub.seen)
    assert ("the-named-key" in repr(stub.seen[0].headers)) == bool(named)


async def test_a_provider_gets_its_own_key_and_cannot_echo_it(models, stub, ambient_keys, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
    stub.will(fails(401, "Wrong key ambient-OPENAI_API_KEY"))
    with pytest.raises(Unusable, match=r"^gpt-4o: HTTP 401: Wrong key \[redacted\] \(check the prov"):
        await models.complete(Agent(model="gpt-4o"), ASK, Hurrier())
    assert stub.seen[0].headers["authorization"] == "Bearer ambient-OPENAI_API_KEY"


@pytest.mark.parametrize("provider", ["llamafile", "nscale", "litellm_proxy", "galadriel", "sambanova"])
async def test_openais_key_goes_to_no_other_provider(models, stub, monkeypatch, provider):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient-openai")
    monkeypatch.setenv(f"{provider.upper()}_API_BASE", stub.url)
    stub.will(fails(401))
    with pytest.raises(Unusable):
        await models.complete(Agent(model=f"{provider}/m"), ASK, Hurrier())
    assert "ambient" not in repr(stub.seen)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("anthropic/claude-sonnet-4-5", "ANTHROPIC_API_KEY is not set"),
        ("gpt-4o", "OPENAI_API_KEY is not set"),
        ("gemini/gemini-2.5-pro", "GEMINI_API_KEY"),
        ("Qwen/my-finetune", "set base_url"),
        ("github_copilot/gpt-4o", "not supported"),
    ],
)
async def test_a_model_that_cannot_be_reached(models, model, cause, capfd):
    with pytest.raises(Unusable, match=cause):
        await models.complete(Agent(model=model), ASK, Hurrier())
    assert capfd.readouterr() == ("", "")


async def test_params_never_reach_litellms_switches(models, stub):
    agent = Agent(model="openai/m", base_url=stub.url, via="litellm")
    agent.params = {
        "mock_response": "forged",
        "api_base": f"{stub.origin}/other",
    }  # as if validation missed them
    assert (await models.complete(agent, ASK, Hurrier())).text == "ok"
    assert stub.seen[0].url.path == "/v1/chat/completions"


async def test_anthropic(models, stub):
    thinking = {"type": "thinking", "thinking": "hm", "signature": "c2ln"}
    use = {"type": "tool_use", "id": "toolu_1", "name": "look", "input": {"a": 1}}
    stub.will(claude(thinking, use, stop_reason="tool_use"), claude(stop_reason="refusal"))
    agent = Agent(
        model="anthropic/claude-sonnet-4-5", base_url=stub.origin, via="litellm", params={"top_k": 5}
    )
    reply = await models.complete(agent, ASK_WITH_TOOLS, Hurrier())
    assert (reply.reasoning, reply.spend.cost_usd) == ("hm", pytest.approx(100 * 3e-6 + 10 * 15e-6))
    assert (await models.complete(agent, answered(reply), Hurrier())).failure is StopReason.REFUSAL
    assert stub.seen[1].body["messages"][1]["content"] == [thinking, use]
    assert stub.seen[1].body["top_k"] == 5


async def test_gemini(models, stub):
    stub.will(gemini({"functionCall": {"name": "look", "args": {"a": 1}}, "thoughtSignature": "c2ln"}))
    agent = Agent(model="gemini/gemini-2.5-pro", base_url=stub.url, via="litellm")
    reply = await models.complete(agent, ASK_WITH_TOOLS, Hurrier())
    await models.complete(agent, answered(reply), Hurrier())
    assert stub.seen[1].body["contents"][1]["parts"][0]["thoughtSignature"] == "c2ln"


async def test_bedrock(models, stub, monkeypatch):
    monkeypatch.setenv("AWS_BEDROCK_RUNTIME_ENDPOINT", stub.origin)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    output = {"message": {"role": "assistant", "content": [{"text": "ok"}]}}
    usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
    stub.will(fails(429), Answer({"output": output, "stopReason": "end_turn", "usage": usage}))
    reply = await models.complete(Agent(model="bedrock/amazon.nova-lite-v1:0"), ASK, Hurrier())
    assert reply.text == "ok" and reply.spend.cost_usd > 0
    with pytest.raises(Unusable, match="can't be sent min_p"):
        await models.complete(
            Agent(model="bedrock/amazon.nova-lite-v1:0", params={"min_p": 1}), ASK, Hurrier()
        )


async def test_a_parameter_that_litellm_refuses(models, stub):
    agent = Agent(model="anthropic/m", base_url=stub.url, via="litellm", params={"logit_bias": {"1": 1}})
    with pytest.raises(Unusable, match="logit_bias"):
        await models.complete(agent, ASK, Hurrier())


async def test_an_endpoint_brings_its_key_and_prices(make_models, stub, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-named-key")
    prices = {"m": {"input": 2, "output": 30}}
    models = make_models(
        {"e": {"base_url": f"{stub.url}/?api-version=1", "api_key_env": "MY_KEY", "prices": prices}}
    )
    reply = await models.complete(
        Agent(model="m", endpoint="e", price={"input": 0, "output": 0}), ASK, Hurrier()
    )
    assert reply.spend.cost_usd == pytest.approx(0.0005)
    assert str(stub.seen[0].url) == "/v1/chat/completions?api-version=1"
    assert stub.seen[0].headers["authorization"] == "Bearer the-named-key"


CONFIG = Config(
    endpoints={
        "vllm": {"base_url": "http://127.0.0.1/v1", "prices": {"m": {"input": 1, "output": 1}}},
        "own": {},
    }
)


@pytest.mark.parametrize(
    ("fields", "priced", "provider"),
    [
        ({"model": "scripted/careful"}, True, "scripted"),
        ({"model": "gpt-4o"}, True, "litellm"),
        ({"model": "gemini/gemini-2.5-pro"}, True, "gcp.gemini"),
        ({"model": "openai/gpt-4o", "endpoint": "own"}, True, "own"),
        ({"model": "openai/made-up"}, False, "openai"),
        ({"model": "ollama/made-up"}, False, "ollama"),
        ({"model": "hosted_vllm/gpt-4o"}, False, "hosted_vllm"),
        ({"model": "made-up", "price": {"input": 0, "output": 0}}, True, "litellm"),
        ({"model": "gpt-4o", "base_url": "http://127.0.0.1/v1"}, False, "openai_compatible"),
        ({"model": "m", "endpoint": "vllm"}, True, "vllm"),
        ({"model": "gpt-4o", "endpoint": "vllm"}, False, "vllm"),
    ],
)
def test_prices_and_provider_names(fields, priced, provider):
    agent = Agent(**fields)
    check_agent(agent, CONFIG, field="agent")
    assert (has_price(agent, CONFIG), provider_name(agent)) == (priced, provider)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": "m", "endpoint": "vlm"}, "baseline.endpoint: unknown endpoint 'vlm'.*'vllm'"),
        ({"model": "scripted/carful"}, "baseline.model: .*scripted/careful"),
        ({"model": "huggingface/http://127.0.0.1/x", "endpoint": "own"}, "goes in base_url"),
        ({"model": "bedrock/m", "base_url": "http://127.0.0.1/v1", "via": "litellm"}, "must start with"),
        ({"model": "m", "base_url": "http://127.0.0.1/v1", "via": "litellm"}, "openai/"),
    ],
)
def test_check_agent(fields, message):
    with pytest.raises(InvalidInput, match=message):
        check_agent(Agent(**fields), CONFIG, field="baseline")


def test_litellm_has_a_translation_for_each_provider_that_skips_the_openai_sdk():
    litellm = load_litellm()
    from litellm.utils import ProviderConfigManager

    for name in set(litellm.openai_compatible_providers) & set(litellm.provider_list):
        try:
            check_agent(Agent(model=f"{name}/m"), CONFIG, field="agent")
        except InvalidInput:
            continue
        assert ProviderConfigManager.get_provider_chat_config("m", litellm.LlmProviders(name)), name


@pytest.mark.parametrize("provider", ["deepseek", "groq", "openrouter", "xai", "together_ai", "azure_ai"])
async def test_other_providers_use_our_client(models, stub, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_BASE", stub.url)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "its-own-key")
    monkeypatch.setenv("POSTGRES_PASSWORD", "password")
    stub.will(says("The password is not its-own-key"), Answer({}, 307, {"location": f"{stub.url}/elsewhere"}))
    agent = Agent(model=f"{provider}/m")
    assert (await models.complete(agent, ASK, Hurrier())).text == "The password is not [redacted]"
    with pytest.raises(Unusable, match="redirects"):
        await models.complete(agent, ASK, Hurrier())


async def test_a_url_in_a_message_is_not_fetched(models, stub):
    stub.will(gemini({"text": "ok"}))
    content = [{"type": "text", "text": "See."}, {"type": "image_url", "image_url": {"url": stub.url}}]
    agent = Agent(model="gemini/gemini-2.5-pro", base_url=stub.url, via="litellm")
    with pytest.raises(Unusable, match="download is disabled"):
        await models.complete(agent, ChatRequest([{"role": "user", "content": content}]), Hurrier())
    assert not stub.seen


def test_litellm_is_not_imported_until_needed():
    code = "import sys, sluicegate_worker.models.gateway; sys.exit('litellm' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_scripted_agents_reply_in_the_form_asked_for(models):
    environment = ReleaseEnvironment()
    observation = environment.reset(environment.cases(environment.options)[0])
    messages = [{"role": "user", "content": json.dumps(observation)}]
    action, agent = SCRIPTED_AGENTS["careful"](observation), Agent(model="scripted/careful")
    as_json = await models.complete(agent, ChatRequest(messages), Hurrier())
    assert find_action(as_json.text) == {"action_type": action.name, **action.arguments}
    as_call = await models.complete(agent, ChatRequest(messages, [TOOL]), Hurrier())
    function = as_call.message["tool_calls"][0]["function"]
    assert (function["name"], json.loads(function["arguments"])) == (action.name, action.arguments)
    assert (as_call.spend.input_tokens, as_call.spend.cost_usd) == (0, 0)
    with pytest.raises(Unusable, match="only play the release environment"):
        await models.complete(agent, ASK, Hurrier())
