"""For a chat that litellm sends to OpenAI's `/responses`, whose defaults and replies are its own."""

from typing import Any

from sluicegate.core.values import JsonObject, Message

_ENCRYPTED = "reasoning.encrypted_content"


def with_chat_defaults(body: JsonObject, *, reasons: bool) -> JsonObject:
    """A request that means what the chat request did. `reasons`: whether the model is a reasoning one."""
    body = {"store": False} | body
    if "verbosity" in body:
        body["text"] = (body.get("text") or {}) | {"verbosity": body.pop("verbosity")}
    if body.get("tools"):
        # Without `strict`, OpenAI makes a schema strict, and with that every optional argument required.
        body["tools"] = [
            tool | {"strict": bool(tool.get("strict"))} if tool.get("type") == "function" else tool
            for tool in body["tools"]
        ]
    if not body["store"]:
        # OpenAI then knows earlier reasoning only by its encrypted text.
        body["input"] = [
            item for item in body["input"] if item.get("type") != "reasoning" or item.get("encrypted_content")
        ]
        if reasons and _ENCRYPTED not in (included := body.get("include") or []):
            body["include"] = [*included, _ENCRYPTED]
    return body


def is_response(body: Any) -> bool:
    return isinstance(body, dict) and body.get("object") == "response"


def as_chat_completion(response: JsonObject) -> JsonObject:
    """litellm's own reading loses refusals, and joins the model's commentary to its answer."""
    details = response.get("incomplete_details")
    reason = details.get("reason") if isinstance(details, dict) else None
    status = response.get("status")
    finish = "error" if status in ("queued", "in_progress") else reason or status
    choice = {"message": _message(_objects(response.get("output"))), "finish_reason": finish}
    return {"choices": [choice], "usage": _usage(response.get("usage"))}


def _message(output: list[JsonObject]) -> Message:
    said, thoughts, calls = (_of_type(output, kind) for kind in ("message", "reasoning", "function_call"))
    answers = [item for item in said if item.get("phase") != "commentary"] or said
    asides = [item for item in said if item not in answers]
    parts = [part for item in answers for part in _objects(item.get("content"))]
    notes = [
        part["text"]
        for item in (*thoughts, *asides)
        for part in _objects(item.get("summary") or item.get("content"))
        if isinstance(part.get("text"), str)
    ]
    return {
        "content": parts,
        "phase": answers[-1].get("phase") if answers else None,
        "reasoning_content": "\n".join(notes) or None,
        "reasoning_items": [
            {name: item[name] for name in ("type", "id", "summary", "encrypted_content") if name in item}
            for item in thoughts
        ],
        "tool_calls": [{"id": call.get("call_id"), "function": call} for call in calls],
    }


def _usage(usage: Any) -> JsonObject | None:
    if not isinstance(usage, dict):
        return None
    return {
        name.replace("input_", "prompt_").replace("output_", "completion_"): value
        for name, value in usage.items()
    }


def _of_type(items: list[JsonObject], kind: str) -> list[JsonObject]:
    return [item for item in items if item.get("type") == kind]


def _objects(items: Any) -> list[JsonObject]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
