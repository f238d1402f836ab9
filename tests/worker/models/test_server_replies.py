"""Replies in the shapes that real servers give, and what each must come to. Tests run on both routes."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.specs.agent import Agent
from sluicegate_worker.episode.journal import reply_of, turn_of
from sluicegate_worker.models.types import ChatRequest
from tests.worker.models.stub import ASK, ASK_WITH_TOOLS, TOOL, Answer, Hurrier, calls, fails, says
from tests.worker.models.test_providers import answered, claude, gemini

FIELD = Path(__file__).parents[2] / "data/field/provider_replies.jsonl"
LINES = [json.loads(line) for line in FIELD.read_text().splitlines()]
MEANINGS = {
    None: "ok",
    StopReason.CONTEXT_OVERFLOW: "overflow",
    StopReason.TRUNCATED: "truncated",
    StopReason.CONTENT_FILTER: "refused_input",
}


@pytest.fixture
def meaning_of(models, stub, agent_at):
    async def meaning_of(answer, occasion="first_turn", agent=None, **params):
        stub.seen.clear()
        stub.will(answer, says("again"))
        request = replace(ASK_WITH_TOOLS, occasion=occasion)
        try:
            reply = await models.complete(agent or agent_at(stub.url, params=params), request, Hurrier())
        except Unusable as error:
            assert len(stub.seen) == 1
            if "quota is spent" in str(error):
                return "quota"
            assert all(f"params.{name}" in str(error) for name in params or ())
            assert params or "api_key_env" in str(error)
            return "misconfigured"
        if len(stub.seen) > 1:
            assert reply.text == "again"
            return "transient"
        return "invalid_action" if reply.unparsed else MEANINGS[reply.failure]

    return meaning_of


@pytest.mark.parametrize("line", LINES, ids=lambda line: line["id"])
async def test_each_captured_reply(meaning_of, line):
    answer, params = Answer(line["body"], line["status"]), line.get("params", {})
    found = [await meaning_of(answer, occasion, **params) for occasion in ("first_turn", "later_turn")]
    assert found == (["misconfigured", "overflow"] if line.get("ambiguous") else [line["means"]] * 2)
    if line.get("ambiguous"):
        assert await meaning_of(answer, "judging", **params) == line["means"]


@pytest.mark.parametrize(
    "wording",
    [
        "input length and `max_tokens` exceed context limit: {prompt} + {reply} > 8192, decrease either",
        "This endpoint's maximum context length is 8192 tokens. However, you requested about {total} tokens "
        "({prompt} of text input, {reply} in the output).",
        "This model's maximum context length is 8,192 tokens. However, you requested {total:,} tokens "
        "({prompt:,} in the messages, {reply:,} in the completion).",
        "Requested token count exceeds the model's maximum context length of 8192 tokens. "
        "You requested a total of {total} tokens: {prompt} tokens from the input messages and {reply} tokens "
        "for the completion.",
        "You passed {prompt} input tokens and requested {reply} output tokens. However, the model's context "
        "length is only 8192 tokens",
        "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: {prompt} `inputs` tokens and {reply} "
        "`max_new_tokens`",
    ],
)
async def test_the_sizes_say_whose_fault_an_overflow_is(meaning_of, wording):
    async def meaning(prompt, reply, occasion):
        answer = fails(400, wording.format(prompt=prompt, reply=reply, total=prompt + reply))
        return await meaning_of(answer, occasion, max_completion_tokens=reply)

    assert await meaning(100, 8192, "later_turn") == "misconfigured"
    assert await meaning(8192, 100, "first_turn") == "overflow"
    assert await meaning(8000, 500, "first_turn") == "misconfigured"
    assert await meaning(8000, 500, "later_turn") == "overflow"


@pytest.mark.parametrize(
    "message",
    [
        "Range of max_tokens should be [1, 8192]",
        "it has a maxOutputTokens value of 50000 but the supported range is from 1 to 8193",
        "The maximum tokens you requested exceeds the model limit of 4096",
    ],
)
async def test_a_reply_limit_under_any_name(meaning_of, message):
    assert await meaning_of(fails(400, message), "later_turn", max_tokens=50000) == "misconfigured"


def ends(finish, **fields):
    answer = says("The answer is", finish=finish)
    answer.body["choices"][0] |= fields
    return answer


@pytest.mark.parametrize(
    ("answer", "meaning"),
    [
        *((ends(finish), "ok") for finish in (None, "", "eos_token", "end_turn", "STOP", "stop_sequence")),
        *((ends(finish), "transient") for finish in ("network_error", "Cancelled", "timed-out", "aborted")),
        *((ends(finish), "truncated") for finish in ("MAX_TOKENS", "model_context_window_exceeded")),
        *((ends(finish), "refused_input") for finish in ("sensitive", "content_filter: OTHER")),
        (ends("stop", provider_specific_fields={"native_finish_reason": "abort"}), "transient"),
        (ends("error", native_finish_reason="MALFORMED_FUNCTION_CALL"), "invalid_action"),
        (ends("function_call_filter: MALFORMED_FUNCTION_CALL", message=None), "invalid_action"),
        (fails(500, "Failed to parse tool call arguments as JSON: parse error"), "invalid_action"),
        (fails(500, "error parsing tool call: raw='the prompt is too long'"), "invalid_action"),
        (fails(400, "Failed to generate JSON.", code="json_validate_failed"), "invalid_action"),
        (fails(429, "Insufficient balance. Please recharge."), "quota"),
        (fails(403, "You have run out of credits"), "quota"),
        (fails(400, "Budget has been exceeded! Current cost: 11"), "quota"),
        (fails(429, "You exceeded your current quota. Please retry in 2s."), "transient"),
        (fails(400, "Content Exists Risk"), "refused_input"),
        (fails(400, "Provider returned error", metadata={"raw": "prompt is too long"}), "overflow"),
    ],
)
async def test_other_spellings(meaning_of, answer, meaning):
    assert await meaning_of(answer) == meaning


async def test_an_abort_is_named_when_retries_run_out(models, stub, agent_at):
    stub.will(ends("insufficient_system_resource"))
    with pytest.raises(EpisodeError, match=r"broke off its reply \(insufficient_system_resource\)"):
        await models.complete(agent_at(stub.url), ASK, Hurrier())


async def test_finish_reasons_that_litellm_translates_to_stop(models, stub):
    malformed = gemini()
    malformed.body["candidates"] = [{"finishReason": "MALFORMED_FUNCTION_CALL"}]
    stub.will(malformed)
    agent = Agent(model="gemini/gemini-2.5-pro", base_url=stub.url, via="litellm")
    reply = await models.complete(agent, ASK_WITH_TOOLS, Hurrier())
    assert reply.unparsed and (len(stub.seen), reply.spend.input_tokens) == (1, 100)
    text = {"type": "text", "text": "whole"}
    stub.will(claude(text | {"text": "half"}, stop_reason="aborted"), claude(text))
    agent = Agent(model="anthropic/m", base_url=stub.url, via="litellm")
    assert (await models.complete(agent, ASK, Hurrier())).text == "whole"


async def test_an_unparsed_reply_is_stored_without_the_key(models, stub, agent_at, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-named-key")
    stub.will(fails(500, "error parsing tool call: raw='the-named-key'"))
    reply = await models.complete(agent_at(stub.url, api_key_env="MY_KEY"), ASK_WITH_TOOLS, Hurrier())
    assert reply_of(turn_of(reply)) == reply
    assert (reply.text, reply.unparsed) == ("", "HTTP 500: error parsing tool call: raw='[redacted]'")


async def test_reasoning_counted_only_in_the_total_is_paid_for(models, stub, agent_at):
    [line] = [line for line in LINES if "output_tokens" in line]
    stub.will(Answer(line["body"] | {"model": "gpt-4o"}))
    spend = (
        await models.complete(agent_at(stub.url, price={"input": 1, "output": 10}), ASK, Hurrier())
    ).spend
    assert (spend.output_tokens, spend.cost_usd) == (line["output_tokens"], pytest.approx(0.0093))
    listed = Agent(model="openai/gpt-4o", base_url=stub.url, via="litellm")
    spend = (await models.complete(listed, ASK, Hurrier())).spend
    assert spend.cost_usd == pytest.approx(100 * 2.5e-6 + 920 * 10e-6)


def reasoning_in(message):
    return {name: value for name, value in message.items() if name.startswith("reasoning")}


@pytest.mark.parametrize("text", ["hm", ""])
@pytest.mark.parametrize("name", ["reasoning", "reasoning_content"])
async def test_reasoning_goes_back_as_it_came(models, stub, agent_at, name, text):
    agent = agent_at(stub.url)
    stub.will(calls("{}", **{name: text}), says("No tool.", **{name: text}))
    second = replace(answered(await models.complete(agent, ASK_WITH_TOOLS, Hurrier())), may_go_on=True)
    reply = await models.complete(agent, second, Hurrier())
    third = ChatRequest([*second.messages, reply.message, *ASK.messages], [TOOL])
    await models.complete(agent, third, Hurrier())
    sent = [message for message in stub.seen[2].body["messages"] if message["role"] == "assistant"]
    assert list(map(reasoning_in, sent)) == [{name: text}] * 2


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("hosted_vllm", "reasoning"),
        ("hosted_vllm", "reasoning_content"),
        ("deepseek", "reasoning_content"),
        ("groq", "reasoning"),
        ("openrouter", "reasoning"),
    ],
)
@pytest.mark.parametrize("text", ["hm", ""])
async def test_litellms_providers_get_their_reasoning_back(models, stub, monkeypatch, provider, name, text):
    monkeypatch.setenv(f"{provider.upper()}_API_BASE", stub.url)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "its-own-key")
    stub.will(calls("{}", **{name: text}))
    agent = Agent(model=f"{provider}/m")
    await models.complete(agent, answered(await models.complete(agent, ASK_WITH_TOOLS, Hurrier())), Hurrier())
    assert reasoning_in(stub.seen[1].body["messages"][1]) == {name: text}


@pytest.mark.parametrize("path", ["", "/v1/v1"])
async def test_a_404_shows_the_url(models, stub, agent_at, path):
    stub.will(Answer(b"<html>" + b"Not here. " * 100, 404))
    with pytest.raises(Unusable) as caught:
        await models.complete(agent_at(stub.origin + path), ASK, Hurrier())
    assert str(caught.value).endswith(f"(the call went to {stub.origin}{path}/chat/completions)")


async def test_a_404_shows_no_key(models, stub, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-named-key")
    stub.will(fails(404))
    agent = Agent(model="gemini/m", base_url=stub.url, via="litellm", api_key_env="MY_KEY")
    with pytest.raises(Unusable) as caught:
        await models.complete(agent, ASK, Hurrier())
    assert str(caught.value).endswith(f"{stub.url}/models/m:generateContent)")


@pytest.mark.parametrize("url", ["http://localhost/" + "v" * 2000, f"http://{'h' * 64}/v1"], ids=len)
def test_an_overlong_base_url(url):
    with pytest.raises(ValueError, match="is too long"):
        Agent(model="m", base_url=url)
