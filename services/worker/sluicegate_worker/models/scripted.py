"""Replies from the scripted agents, in the form that the request asks for."""

from sluicegate.core.errors import Unusable
from sluicegate.core.values import Message
from sluicegate.envs.release.scripted import SCRIPTED_AGENTS
from sluicegate_worker.models.http import decode, encode
from sluicegate_worker.models.types import ChatRequest, Reply, Spend

_FREE = Spend(input_tokens=0, output_tokens=0, cost_usd=0.0, latency_ms=0.0)


def scripted_reply(name: str, request: ChatRequest) -> Reply:
    choose = SCRIPTED_AGENTS[name]
    try:
        action = choose(decode(request.messages[-1]["content"].encode()))
    except (LookupError, TypeError, AttributeError):
        raise Unusable(f"scripted/{name} can only play the release environment") from None
    message: Message = {"role": "assistant", "content": None}
    if request.tools:
        function = {"name": action.name, "arguments": encode(action.arguments).decode()}
        message["tool_calls"] = [
            {"id": f"call_{len(request.messages)}", "type": "function", "function": function}
        ]
    else:
        message["content"] = encode({"action_type": action.name, **action.arguments}).decode()
    return Reply(message, spend=_FREE)
