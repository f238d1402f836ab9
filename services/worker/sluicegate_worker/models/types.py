"""What goes to a model and what comes back. Those made in each turn aren't frozen, which would cost CPU."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sluicegate.core.episode.trajectory import Step, StopReason
from sluicegate.core.values import JsonObject, Message

Occasion = Literal["first_turn", "later_turn", "judging"]
UNPARSED_CALL = ""
"""Stands for the id of a tool call that the server couldn't parse."""


@dataclass(slots=True)
class ChatRequest:
    messages: Sequence[Message]
    tools: Sequence[JsonObject] = ()
    """In OpenAI's format."""
    schema: JsonObject | None = None
    """The JSON Schema that the reply should fit."""
    occasion: Occasion = "first_turn"
    """The messages can't tell: a case's input may hold replies already."""
    may_go_on: bool = False
    """Whether the reply may be sent back, in a later turn's messages."""
    settings: JsonObject | None = None
    """Set for an app's call: its own settings, which the agent's `params` override. The reply then keeps the
    model's text and arguments as they were written, as the app would get them in service."""
    verify_model: bool = False
    """Whether to ask the server which models it has, should its reply only echo the requested name."""


@dataclass(slots=True)
class Spend:
    """What one call cost. `None` means unknown, which is not 0."""

    input_tokens: int | None
    """With those read from the provider's cache, and those written to it."""
    output_tokens: int | None
    """With those spent on reasoning."""
    cost_usd: float | None
    latency_ms: float
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    priced_by: str | None = None
    """Where the cost comes from: a given `price`, the `provider`'s reply, or litellm's `list`."""
    service_tier: str | None = None
    """Unless it was the standard one."""


@dataclass(frozen=True, slots=True)
class AppTurn:
    """What an app did for one reply. It is stored with that reply."""

    conversation_id: str
    latency_ms: float
    """Its own time, without the waits and retries of its model calls."""
    swapped: bool = False
    """Its model calls should have come through the proxy."""
    reply: Any = None
    """All that it returned, if that is more than the answer."""
    error: str | None = None
    output: str | None = None
    """The last that it printed, if it failed."""
    abandoned_calls: Sequence[int] = ()
    """The places, among the play's `app_calls`, of those that were paid for but didn't lead to this reply."""


@dataclass(slots=True)
class Reply:
    message: Message | None
    """Safe to store and to send back: clean content without reasoning, and tool calls with unique ids whose
    `arguments` are the text of a JSON object. `None` when the context overflowed and nothing came back."""
    reasoning: str | None = None
    failure: StopReason | None = None
    """Set when the reply was cut off, empty, refused or filtered, or the context overflowed."""
    unreadable_calls: dict[str, str] = field(default_factory=dict)
    """Tool call id → why its arguments could not be read. The message holds `{}` in their place."""
    spend: Spend | None = None
    """`None` when nothing was paid for: the context overflowed, or the reply comes from storage."""
    unparsed: str | None = None
    """The server's complaint, if it couldn't parse what the model wrote. The message is a stand-in."""
    written_arguments: dict[str, str] = field(default_factory=dict)
    """Tool call id → what the model wrote, for each of `unreadable_calls`, and for `UNPARSED_CALL` where the
    server tells. It is never sent back."""
    own_steps: Sequence[Step] = ()
    """The tools of its own that an app used before it replied."""
    app: AppTurn | None = None
    logged: JsonObject | None = None
    """For a reply from a log: the model, tokens, cost and latency that it had in service, where known."""
    served_model: str | None = None
    """The model that the server's reply names."""
    only_model: str | None = None
    """The one model that the server lists, if it was asked because the reply only echoed the request."""
    left_out: Sequence[str] = ()
    """The names of an app's settings that weren't sent, because the model doesn't take them."""

    @classmethod
    def not_parsed(cls, complaint: str, written: str, spend: Spend | None = None) -> "Reply":
        # Some servers refuse a history with an empty message.
        stand_in: Message = {"role": "assistant", "content": "[unreadable reply]"}
        kept = {UNPARSED_CALL: written} if written else {}
        return cls(
            stand_in, failure=StopReason.EMPTY_REPLY, spend=spend, unparsed=complaint, written_arguments=kept
        )

    @property
    def text(self) -> str:
        return "" if self.unparsed else (self.message or {}).get("content") or ""
