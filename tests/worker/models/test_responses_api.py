"""Models that litellm sends to OpenAI's `/responses`."""

from dataclasses import replace

import pytest

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.specs.agent import Agent
from sluicegate_worker.models import http
from tests.worker.models.stub import ASK, ASK_WITH_TOOLS, TOOL, Answer, Hurrier, fails
from tests.worker.models.test_providers import answered

CALL = {"type": "function_call", "id": "f", "call_id": "c", "name": "look", "arguments": '{"a":1}'}
THOUGHT = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "c2ln"}
USAGE = {"input_tokens": 100, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 60}}


def responds(*output, **fields):
    head = {"id": "r", "object": "response", "created_at": 1, "model": "served", "error": None}
    return Answer(head | {"status": "completed", "output": output, "usage": USAGE} | fields)


def message(text, phase=None, part="output_text"):
    content = {"type": part, "refusal" if part == "refusal" else "text": text, "annotations": []}
    head = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    return head | {"phase": phase, "content": [content]}


@pytest.fixture(params=["openai/responses/gpt-5", "openai/gpt-5-codex", "azure/gpt-5-codex"])
def ask(models, stub, request):
    async def ask(asked=ASK, **params):
        agent = Agent(model=request.param, base_url=stub.url, via="litellm", params=params)
        reply = await models.complete(agent, asked, Hurrier())
        assert stub.seen[-1].url.path.endswith("/responses")
        return reply

    return ask


async def test_a_redirect_is_not_followed(ask, stub):
    stub.will(Answer({}, 307, {"location": f"{stub.url}/elsewhere/responses"}), responds(message("ok")))
    with pytest.raises(Unusable, match="redirects are not followed"):
        await ask()
    assert len(stub.seen) == 1


async def test_the_size_limit_holds(ask, stub, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 2**20)
    stub.will(responds(message("x" * 2**21)))
    with pytest.raises(EpisodeError, match="larger than 1 MiB"):
        await ask()


async def test_failures_of_the_server_are_retried(ask, stub):
    failed = responds(status="failed", error={"code": "server_error", "message": "Sorry."})
    stub.will(Answer(None, hangs_up=True), failed, responds(status="cancelled"), responds(message("ok")))
    reply = await ask()
    assert (reply.text, reply.served_model, len(stub.seen)) == ("ok", "served", 4)
    assert (reply.spend.input_tokens, reply.spend.output_tokens) == (100, 10)
    assert reply.spend.cached_tokens == 60 and reply.spend.cost_usd > 0


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (responds(message("I won't.", part="refusal")), StopReason.REFUSAL),
        (
            fails(400, "Invalid prompt: your prompt was flagged", code="invalid_prompt"),
            StopReason.CONTENT_FILTER,
        ),
        (
            responds(status="failed", error={"code": "invalid_prompt", "message": ""}),
            StopReason.CONTENT_FILTER,
        ),
        (
            responds(status="incomplete", incomplete_details={"reason": "content_filter"}),
            StopReason.CONTENT_FILTER,
        ),
        (
            responds(status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
            StopReason.TRUNCATED,
        ),
        (responds(THOUGHT), StopReason.EMPTY_REPLY),
    ],
)
async def test_failures_of_the_model_are_scored(ask, stub, answer, failure):
    stub.will(answer)
    assert ((await ask()).failure, len(stub.seen)) == (failure, 1)


async def test_commentary_is_no_part_of_the_answer(ask, stub):
    stub.will(responds(message("Is it Lyon?", "commentary"), message("Paris", "final_answer")))
    reply = await ask()
    assert (reply.text, reply.reasoning, reply.message["phase"]) == ("Paris", "Is it Lyon?", "final_answer")


async def test_reasoning_and_phase_go_back(ask, stub):
    stub.will(responds(THOUGHT, message("Looking.", "commentary"), CALL))
    reply = await ask(ASK_WITH_TOOLS)
    assert reply.message["tool_calls"][0]["function"] == {"name": "look", "arguments": '{"a":1}'}
    await ask(answered(reply))
    _, thought, said, call, result = stub.seen[1].body["input"]
    assert (thought, said["phase"], call["call_id"], result["call_id"]) == (THOUGHT, "commentary", "c", "c")


async def test_a_request_means_what_it_does_in_a_chat(ask, stub):
    stub.will(responds(message("ok")))
    strict = {"type": "function", "function": TOOL["function"] | {"name": "other", "strict": True}}
    await ask(replace(ASK, tools=[TOOL, strict]))
    sent = stub.seen[0].body
    assert [tool["strict"] for tool in sent["tools"]] == [False, True]
    assert (sent["store"], sent["include"]) == (False, ["reasoning.encrypted_content"])


async def test_settings_reach_the_provider(ask, stub):
    stub.will(responds(message("ok")))
    kept = {"store": True, "service_tier": "flex", "truncation": "auto"}
    reply = await ask(replace(ASK, settings=kept | {"verbosity": "low"}), top_logprobs=0)
    expected = kept | {"text": {"verbosity": "low"}, "top_logprobs": 0}
    assert not reply.left_out and stub.seen[0].body.items() >= expected.items()
