"""What is sent and how replies are read. Every test runs on both routes."""

import json

import pytest

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.text.replies import find_action
from sluicegate_worker.models.types import ChatRequest
from tests.support.model_server import STYLES
from tests.worker.models.stub import ASK, ASK_WITH_TOOLS, TOOL, Hurrier, calls, says

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}}


@pytest.fixture
def ask(models, stub, agent_at):
    async def ask(answer, request=ASK, **fields):
        stub.will(answer)
        return await models.complete(agent_at(stub.url, **fields), request, Hurrier())

    return ask


def arguments_of(reply):
    return [json.loads(call["function"]["arguments"]) for call in reply.message["tool_calls"]]


async def test_only_what_is_set_is_sent(ask, stub, capfd):
    reply = await ask(says("hello"), params={"tool_choice": "required"})
    assert (reply.message, reply.failure) == ({"role": "assistant", "content": "hello"}, None)
    assert reply.spend.latency_ms > 0
    (seen,) = stub.seen
    assert seen.url.path == "/v1/chat/completions"
    assert seen.body == {"model": "m", "messages": ASK.messages}
    assert "authorization" not in seen.headers
    assert capfd.readouterr() == ("", "")


async def test_server_specific_settings_arrive(ask, stub):
    params = {
        "temperature": 0,
        "max_tokens": 50,
        "top_k": 20,
        "min_p": 0.1,
        "reasoning_effort": "low",
        "chat_template_kwargs": {"enable_thinking": False},
        "tool_choice": "required",
    }
    await ask(says(), ASK_WITH_TOOLS, params=params)
    assert stub.seen[0].body == {"model": "m", "messages": ASK.messages, "tools": [TOOL], **params}


async def test_the_schema_is_sent_unless_turned_off(ask, stub):
    await ask(says(), ChatRequest(ASK.messages, schema=SCHEMA))
    await ask(says(), ChatRequest(ASK.messages, schema=SCHEMA), json_schema=False)
    assert stub.seen[0].body["response_format"]["json_schema"]["schema"] == SCHEMA
    assert "response_format" not in stub.seen[1].body


async def test_repeats_are_separate_samples(ask, stub):
    assert [(await ask(says(str(n)))).text for n in range(5)] == list("01234")


@pytest.mark.parametrize(
    ("answer", "text", "reasoning", "failure"),
    [
        (says("<think>maybe 7", finish="length"), "", "maybe 7", StopReason.TRUNCATED),
        (says("<think>hm</think>\n7"), "7", "hm", None),
        (says("hm</think>7"), "7", "hm", None),
        (says("7", reasoning_content="hm"), "7", "hm", None),
        (says(None, reasoning="7"), "", "7", StopReason.EMPTY_REPLY),
        (says(None), "", None, StopReason.EMPTY_REPLY),
        (says(" \n"), " \n", None, StopReason.EMPTY_REPLY),
        (says(None, refusal="I can't."), "I can't.", None, StopReason.REFUSAL),
        (says(None, finish="content_filter"), "", None, StopReason.CONTENT_FILTER),
        (says([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]), "ab", None, None),
        (says([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, "7"]), "7", "hm", None),
        (says({"action_type": "submit"}), '{"action_type": "submit"}', None, None),
        (says(7), "7", None, None),
        (says("a\x00b\ud83d"), "a\ufffdb\ufffd", None, None),
    ],
)
async def test_text(ask, answer, text, reasoning, failure):
    reply = await ask(answer)
    assert reply.message == {"role": "assistant", "content": text}
    assert (reply.reasoning, reply.failure, reply.spend.input_tokens) == (reasoning, failure, 100)


@pytest.mark.parametrize("style", STYLES)
async def test_the_action_that_was_meant(models, model_server, agent_at, style):
    reply = await models.complete(agent_at(model_server.base_url, f"m,style={style}"), ASK, Hurrier())
    assert find_action(reply.text) == {"action_type": "inspect", "target": "release_brief"}


@pytest.mark.parametrize(
    "arguments", ['{"a": 1 "b": 2}', "[1]", [1], '{"a": "cut', '{"a":' * 99 + "1" + "}" * 99]
)
async def test_unreadable_arguments_leave_a_valid_history(ask, arguments):
    reply = await ask(calls(arguments), ASK_WITH_TOOLS)
    assert arguments_of(reply) == [{}]
    assert reply.unreadable_calls["same"].startswith("The arguments")
    assert reply.written_arguments == {"same": arguments if isinstance(arguments, str) else "[1]"}


async def test_arguments_cut_off_before_they_began(ask):
    reply = await ask(calls("", finish="length"), ASK_WITH_TOOLS)
    assert (reply.failure, list(reply.unreadable_calls)) == (StopReason.TRUNCATED, ["same"])


@pytest.mark.parametrize(
    ("arguments", "meaning"),
    [
        ("", {}),
        (None, {}),
        ({"a": 1}, {"a": 1}),
        (json.dumps('{"a": 1}'), {"a": 1}),
        ('{"a": "x\ny"}', {"a": "x\ny"}),
        (r'{"a": "\u0000\ud83d"}', {"a": "\ufffd\ufffd"}),
    ],
)
async def test_arguments_with_only_one_meaning(ask, arguments, meaning):
    reply = await ask(calls(arguments), ASK_WITH_TOOLS)
    assert (arguments_of(reply), reply.unreadable_calls, reply.failure) == ([meaning], {}, None)


async def test_call_ids_are_unique_in_the_conversation(ask):
    first = await ask(calls('{"n": 1}', '{"n": 2}'), ASK_WITH_TOOLS)
    assert arguments_of(first) == [{"n": 1}, {"n": 2}]
    results = [
        {"role": "tool", "tool_call_id": c["id"], "content": "{}"} for c in first.message["tool_calls"]
    ]
    second = await ask(calls("{}", "{}"), ChatRequest([*ASK.messages, first.message, *results], [TOOL]))
    assert len({call["id"] for reply in (first, second) for call in reply.message["tool_calls"]}) == 4


async def test_a_thought_signature_stays_with_its_call(ask):
    answer = calls("{}", reasoning_content="hm")
    signature = {"google": {"thought_signature": "c2ln"}}
    answer.body["choices"][0]["message"]["tool_calls"][0]["extra_content"] = signature
    reply = await ask(answer, ASK_WITH_TOOLS)
    assert reply.message["tool_calls"][0]["extra_content"] == signature
    assert reply.message["reasoning_content"] == "hm"


@pytest.mark.parametrize(
    "usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": "x"}]
)
async def test_missing_usage_is_unknown(ask, usage):
    spend = (await ask(says(usage=usage), price={"input": 1, "output": 1})).spend
    assert (spend.input_tokens, spend.output_tokens, spend.cost_usd) == (None, None, None)


async def test_cost_needs_a_price(ask):
    assert (await ask(says())).spend.cost_usd is None
    assert (await ask(says(), price={"input": 2, "output": 30})).spend.cost_usd == pytest.approx(0.0005)
