"""A real server's own replies and wordings, on both routes."""

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.text.replies import find_action
from sluicegate_worker.models.types import ChatRequest
from tests.worker.models.stub import ASK, Sleeper

SCHEMA = {
    "type": "object",
    "properties": {"action_type": {"enum": ["submit"]}},
    "required": ["action_type"],
    "additionalProperties": False,
}


async def test_schema_truncation_and_overflow(llama_url, models, agent_at):
    async def ask(request, max_tokens):
        agent = agent_at(llama_url, params={"temperature": 0, "min_p": 0.1, "max_tokens": max_tokens})
        return await models.complete(agent, request, Sleeper())

    reply = await ask(ChatRequest(ASK.messages, schema=SCHEMA), 40)
    assert find_action(reply.text) == {"action_type": "submit"}
    assert reply.spend.input_tokens > 0
    assert (await ask(ChatRequest(ASK.messages, schema=SCHEMA), 2)).failure is StopReason.TRUNCATED
    too_long = ChatRequest([{"role": "user", "content": "word " * 10_000}])
    assert (await ask(too_long, 2)).failure is StopReason.CONTEXT_OVERFLOW
