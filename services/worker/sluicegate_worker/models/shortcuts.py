"""Sends a request as litellm has sent its like before, at a small part of the CPU.

litellm makes the first request of each kind: the same options, and messages of the same shapes. If its
dialect writes that conversation just as litellm did, later ones take their address, headers and settings.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from yarl import URL

from sluicegate.core.values import JsonObject, Message
from sluicegate_worker.models.dialects import Dialect, dialect_of
from sluicegate_worker.models.http import decode, encode
from sluicegate_worker.models.litellm_transport import Sent

# For these, a test compares each request with litellm's. Others may sign or number theirs.
SHORTCUT_PROVIDERS = (
    *("openai", "azure", "openrouter", "groq", "together_ai", "deepseek", "xai", "mistral", "fireworks_ai"),
    *("cerebras", "deepinfra", "sambanova", "nebius", "moonshot", "nvidia_nim", "hosted_vllm"),
    *("litellm_proxy", "anthropic"),
)
_SEED_FIELDS = ("seed", "random_seed")
_MOST_KINDS = 256
# litellm rewrites the ids that a provider would refuse. Each group is a form that some provider takes.
_CALL_ID = re.compile(r"([a-zA-Z0-9]{9})|(?!.*__)(?:([\w-]{1,40})|([\w-]{41,64})|([\w.:-]{1,40}))", re.ASCII)


class _Unusual(Exception):
    """Only litellm knows what it would make of this conversation."""


@dataclass(frozen=True, slots=True)
class Shortcut:
    url: URL
    headers: dict[str, str]
    dialect: Dialect
    settings: JsonObject
    """The body without its conversation."""
    seed_field: str | None

    def body(self, messages: Sequence[Message], options: JsonObject) -> bytes | None:
        if (conversation := self.dialect.conversation(messages)) is None:
            return None
        seed = {} if self.seed_field is None else {self.seed_field: options["seed"]}
        return encode(self.settings | conversation | seed)


class Shortcuts:
    """To one model."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Shortcut] = {}

    def find(self, kind: Hashable) -> Shortcut | None:
        return self._known.get(kind)

    def learn(self, kind: Hashable, messages: Sequence[Message], options: JsonObject, sent: Sent) -> None:
        body = decode(sent.content)
        dialect = dialect_of(sent.url, body)
        # litellm undoes in the reply what it did to the tools: it renames some, and asks for a schema as one.
        if dialect is None or _tool_names(body) != _tool_names(options):
            return
        conversation = dialect.conversation(messages)
        if conversation is None or any(body.get(name) != value for name, value in conversation.items()):
            return
        seed_field = None
        if "seed" in options:
            seed_field = next((name for name in _SEED_FIELDS if body.get(name) == options["seed"]), None)
            if seed_field is None:
                return
        if len(self._known) >= _MOST_KINDS:
            self._known.clear()
        settings = {name: value for name, value in body.items() if name not in dialect.fields}
        if body.keys() == settings.keys() | conversation.keys():
            self._known[kind] = Shortcut(sent.url, sent.headers, dialect, settings, seed_field)


def kind_of(messages: Sequence[Message], options: JsonObject) -> Hashable | None:
    """The same for requests that litellm treats alike. None for one that it always has to see."""
    try:
        shapes = [_shape(message) for message in messages]
    except _Unusual:
        return None
    roles = [message.get("role") for message in messages]
    if not roles or roles[-1] not in ("user", "tool") or "system" in roles[1:]:
        return None
    # Whether the last reply kept its reasoning decides whether litellm asks for more.
    last_reply = shapes[-1 - roles[::-1].index("assistant")] if "assistant" in roles else None
    unseeded = options | {"seed": None} if "seed" in options else options
    return encode(unseeded), frozenset(shapes), last_reply, shapes[-1]


def _shape(message: Message) -> Hashable:
    """All but its words."""
    shape: list[Hashable] = []
    for name, value in message.items():
        if name == "tool_calls" and isinstance(value, list):
            shape.append(frozenset(map(_call_shape, value)))
        elif isinstance(value, str):
            shape.append((name, value if name in ("role", "phase") else value.isspace() or not value))
        elif name == "content" and value is not None:
            raise _Unusual
        else:
            shape.append((name, value is None, bool(value)))
    return tuple(shape)


def _call_shape(call: JsonObject) -> Hashable:
    match call:
        case {"id": str(call_id), "function": {"name": str(), "arguments": str(arguments)}} if (
            form := _CALL_ID.fullmatch(call_id)
        ):
            return tuple(call), form.lastindex, arguments.startswith("{") and arguments.endswith("}")
    raise _Unusual


def _tool_names(body: JsonObject) -> list[object]:
    return [tool.get("function", tool).get("name") for tool in body.get("tools") or ()]
