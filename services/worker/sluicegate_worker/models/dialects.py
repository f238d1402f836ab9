"""How each protocol with a shortcut writes a conversation of plain messages."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Protocol

import httpx
from yarl import URL

from sluicegate.agents.providers import load_litellm
from sluicegate.core.values import JsonObject, Message
from sluicegate_worker.models.http import decode, encode


class Dialect(Protocol):
    fields: ClassVar[tuple[str, ...]]
    """Those of a request that may hold the conversation."""

    def conversation(self, messages: Sequence[Message]) -> JsonObject | None:
        """None if it can't be written."""

    def translation(self, reply: Any) -> Any:
        """litellm's reading of a reply, or None if it needs none. Raises whatever litellm does."""


def dialect_of(url: URL, body: Any) -> Dialect | None:
    """From a request that litellm made."""
    if not isinstance(body, dict):
        return None
    if url.path.endswith("/chat/completions"):
        return _ChatCompletions(body)
    if url.path.endswith("/responses"):
        return _Responses(body)
    return _Anthropic(body) if url.path.endswith("/messages") else None


class _ChatCompletions:
    fields: ClassVar[tuple[str, ...]] = ("messages",)

    def __init__(self, example: JsonObject) -> None:
        # Some providers refuse a field, such as the reasoning that others need back.
        self._taken = {name for message in example["messages"] for name in message}

    def conversation(self, messages: Sequence[Message]) -> JsonObject:
        taken = self._taken
        return {
            "messages": [
                {name: value for name, value in message.items() if value is not None and name in taken}
                for message in messages
            ]
        }

    def translation(self, reply: Any) -> None:
        return None


class _Responses:
    fields: ClassVar[tuple[str, ...]] = ("instructions", "input")

    def __init__(self, example: JsonObject) -> None:
        self._has_instructions = "instructions" in example
        self._is_stored = bool(example.get("store"))

    def conversation(self, messages: Sequence[Message]) -> JsonObject:
        instructions = {}
        if self._has_instructions:
            instructions, messages = {"instructions": messages[0].get("content")}, messages[1:]
        return instructions | {"input": [item for message in messages for item in self._items(message)]}

    def translation(self, reply: Any) -> None:
        return None

    def _items(self, message: Message) -> Iterator[JsonObject]:
        role, text, calls = message["role"], message.get("content"), message.get("tool_calls") or ()
        if role == "tool":
            yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": text}
            return
        for item in message.get("reasoning_items") or ():
            if item.get("encrypted_content") or self._is_stored:
                yield {name: value for name, value in item.items() if value is not None}
        if text or not calls:
            part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
            phase = {"phase": message["phase"]} if message.get("phase") else {}
            yield {"type": "message", "role": role, "content": [part], **phase}
        for call in calls:
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            yield {"type": "function_call", "call_id": call["id"], "name": name, "arguments": arguments}


class _Anthropic:
    """By litellm's own translators, without the rest of its call."""

    fields: ClassVar[tuple[str, ...]] = ("system", "messages")

    def __init__(self, example: JsonObject) -> None:
        from litellm.litellm_core_utils.prompt_templates.factory import anthropic_messages_pt

        self._litellm = load_litellm()
        self._config = self._litellm.AnthropicConfig()
        self._translate = anthropic_messages_pt
        self._model = example["model"]

    def conversation(self, messages: Sequence[Message]) -> JsonObject | None:
        turns = decode(encode(messages))  # A copy, because litellm edits what it is given.
        system = [turns.pop(0)] if turns[0]["role"] == "system" else []
        try:
            blocks = self._config.translate_system_message(system)
            translated = self._translate(messages=turns, model=self._model, llm_provider="anthropic")
        except Exception:  # The whole call then says what is wrong.
            return None
        return {"messages": translated} | ({"system": blocks} if blocks else {})

    def translation(self, reply: Any) -> Any:
        return self._config.transform_parsed_response(
            reply, httpx.Response(200), self._litellm.ModelResponse()
        )
