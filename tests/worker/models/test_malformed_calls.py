"""What a model wrote when its call couldn't be read."""

import json

import pytest

from sluicegate.specs.agent import Agent
from sluicegate_worker.models.types import UNPARSED_CALL
from tests.worker.models.stub import ASK_WITH_TOOLS, Answer, Hurrier, fails, says
from tests.worker.models.test_providers import gemini

WRITTEN = """look{"a": 'b', err=\n}"""
GROQ = "Failed to call a function. Please adjust your prompt. See 'failed_generation' for more details."
FROM_GROQ = {"message": GROQ, "code": "tool_use_failed", "failed_generation": WRITTEN}
UPSTREAM = {"message": f"Upstream error from Groq: {GROQ}", "code": 502}
REJECTIONS = {
    "ollama": (fails(500, f"error parsing tool call: raw='{WRITTEN}', err=invalid character ']'"), WRITTEN),
    "llama.cpp": (fails(500, f"Failed to parse input at pos 42: {WRITTEN}"), WRITTEN),
    "groq": (fails(400, **FROM_GROQ), WRITTEN),
    "openrouter, wrapped": (fails(400, metadata={"raw": json.dumps({"error": FROM_GROQ})}), WRITTEN),
    "openrouter, quoted": (fails(502, **UPSTREAM, metadata={"failed_generation": WRITTEN}), WRITTEN),
    "openrouter": (fails(502, **UPSTREAM), None),
    "openrouter, in a 200": (fails(200, **UPSTREAM), None),
    "openrouter, in a choice": (Answer({"choices": [{"finish_reason": "error", "error": UPSTREAM}]}), None),
    "openrouter, schema": (fails(502, "Upstream error from Groq: tool call validation failed: …"), None),
}


@pytest.mark.parametrize(("answer", "written"), REJECTIONS.values(), ids=REJECTIONS)
async def test_a_rejected_call_is_kept_and_not_retried(models, stub, agent_at, answer, written):
    stub.will(answer, says())
    reply = await models.complete(agent_at(stub.url), ASK_WITH_TOOLS, Hurrier())
    assert reply.unparsed and (len(stub.seen), reply.written_arguments.get(UNPARSED_CALL)) == (1, written)


async def test_another_upstream_error_is_retried(models, stub):
    stub.will(fails(502, "Upstream error from Groq: Service Unavailable"), says())
    assert (
        await models.complete(Agent(model="m", base_url=stub.url), ASK_WITH_TOOLS, Hurrier())
    ).text == "ok"


async def test_gemini(models, stub):
    ending = {
        "finishReason": "MALFORMED_FUNCTION_CALL",
        "finishMessage": f"Malformed function call: {WRITTEN}",
    }
    stub.will(Answer(gemini().body | {"candidates": [ending]}))
    agent = Agent(model="gemini/gemini-2.5-pro", base_url=stub.url, via="litellm")
    reply = await models.complete(agent, ASK_WITH_TOOLS, Hurrier())
    assert reply.written_arguments == {UNPARSED_CALL: WRITTEN}
