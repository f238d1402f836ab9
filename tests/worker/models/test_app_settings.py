"""An app's settings and roles, on a model that it wasn't written for."""

from dataclasses import replace

import pytest

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.types import ChatRequest
from tests.worker.models.stub import ASK, ASK_WITH_TOOLS, Hurrier, fails, says
from tests.worker.models.test_providers import claude

KEPT = {"store": False, "verbosity": "low", "service_tier": "flex", "truncation": "auto"}


def with_settings(**settings):
    return replace(ASK_WITH_TOOLS, settings=settings)


def refuses(stub, name, wording, otherwise=None):
    stub.will(lambda: fails(400, wording) if name in stub.seen[-1].body else otherwise or says())


@pytest.mark.parametrize(
    ("name", "value", "wording"),
    [
        ("temperature", 0, "Unsupported value: 'temperature' does not support 0 with this model."),
        ("top_p", 0.9, "`temperature` and `top_p` cannot both be specified for this model."),
        ("seed", 1, 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'),
        ("presence_penalty", 0, "Argument not supported on this model: presencePenalty"),
        ("frequency_penalty", 0, "Penalty is not enabled for this model"),
        ("logprobs", False, "logprobs: Extra inputs are not permitted"),
        ("truncation", "auto", "Unrecognized request argument supplied: truncation"),
    ],
)
async def test_a_refused_setting_is_left_out_from_then_on(models, stub, agent_at, name, value, wording):
    refuses(stub, name, wording)
    request = with_settings(**{"temperature": 1, "store": False, name: value})
    for _ in range(2):
        assert (await models.complete(agent_at(stub.url), request, Hurrier())).left_out == (name,)
    assert len(stub.seen) == 3 and request.settings.keys() - stub.seen[-1].body.keys() == {name}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("response_format", {"type": "json_object"}),
        ("stop", ["\n"]),
        ("logit_bias", {"1": 100}),
        ("parallel_tool_calls", False),
        ("tool_choice", "required"),
        ("temperature", 7),
    ],
)
async def test_what_shapes_the_reply_or_suits_no_model_is_never_left_out(models, stub, name, value):
    refuses(stub, name, f"Unsupported parameter: '{name}'")
    with pytest.raises(Unusable, match=name):
        await models.complete(Agent(model="m", base_url=stub.url), with_settings(**{name: value}), Hurrier())
    assert len(stub.seen) == 1


@pytest.mark.parametrize("asked", [ASK, with_settings(temperature=0.5)])
async def test_the_agents_own_params_are_never_left_out(models, stub, agent_at, asked):
    refuses(stub, "temperature", "Unsupported value: 'temperature'")
    with pytest.raises(Unusable, match=r"params\.temperature"):
        await models.complete(agent_at(stub.url, params={"temperature": 0}), asked, Hurrier())


async def test_a_complaint_about_something_else_costs_no_setting(models, stub):
    stub.will(fails(400, "The image in the store is broken"), says())
    with pytest.raises(EpisodeError):
        await models.complete(Agent(model="m", base_url=stub.url), with_settings(store=False), Hurrier())


async def test_a_limit_on_length_goes_by_its_other_name(models, stub):
    refuses(stub, "max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    reply = await models.complete(Agent(model="m", base_url=stub.url), with_settings(max_tokens=9), Hurrier())
    assert (reply.left_out, stub.seen[-1].body["max_completion_tokens"]) == ((), 9)


async def test_what_litellm_knows_a_model_refuses_is_never_sent(models, stub):
    agent = Agent(model="openai/o3", base_url=stub.url, via="litellm")
    reply = await models.complete(agent, with_settings(temperature=0, seed=1), Hurrier())
    assert (reply.left_out, [seen.body["seed"] for seen in stub.seen]) == (("temperature",), [1])


async def test_everyday_settings_on_anthropic(models, stub):
    stub.will(claude({"type": "text", "text": "ok"}))
    agent = Agent(model="anthropic/claude-sonnet-4-5", base_url=stub.origin, via="litellm")
    idle = {"seed": 1, "presence_penalty": 0, "frequency_penalty": 0, "logprobs": False}
    reply = await models.complete(agent, with_settings(temperature=0, **idle), Hurrier())
    [seen] = stub.seen
    assert set(reply.left_out) == idle.keys() and seen.body["temperature"] == 0
    assert not idle.keys() & seen.body.keys()


@pytest.mark.parametrize(
    "model", ["m", "openai/gpt-5", "openai/m", "azure/gpt-5", "mistral/m", "hosted_vllm/m"]
)
async def test_settings_for_the_provider_reach_it(models, stub, model):
    agent = Agent(model=model, base_url=stub.url, via="litellm" if "/" in model else None)
    reply = await models.complete(agent, with_settings(**KEPT), Hurrier())
    assert not reply.left_out and stub.seen[0].body.items() >= KEPT.items()


@pytest.mark.parametrize(
    ("roles", "sent"),
    [
        ("developer user", [("system", "0"), ("user", "1")]),
        ("system developer user", [("system", "0\n\n1"), ("user", "2")]),
        ("user developer", [("user", "0"), ("system", "1")]),
        ("system system user", [("system", "0"), ("system", "1"), ("user", "2")]),
    ],
)
async def test_developer_is_sent_as_system(models, stub, agent_at, roles, sent):
    messages = [{"role": role, "content": str(place)} for place, role in enumerate(roles.split())]
    await models.complete(agent_at(stub.url), ChatRequest(messages, settings={}), Hurrier())
    assert [(each["role"], each["content"]) for each in stub.seen[0].body["messages"]] == sent
