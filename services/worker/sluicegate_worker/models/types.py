"""What goes to a model and what comes back, whichever way it is called."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.values import JsonObject, Message

Occasion = Literal["first_turn", "later_turn", "judging"]


@dataclass(frozen=True, slots=True)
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


@dataclass(frozen=True, slots=True)
class Spend:
    """What one call cost. `None` means unknown, which is not 0."""

    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    latency_ms: float


@dataclass(frozen=True, slots=True)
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

    @classmethod
    def not_parsed(cls, complaint: str, spend: Spend | None = None) -> "Reply":
        # Some servers refuse a history with an empty message.
        stand_in: Message = {"role": "assistant", "content": "[unreadable reply]"}
        return cls(stand_in, failure=StopReason.EMPTY_REPLY, spend=spend, unparsed=complaint)

    @property
    def text(self) -> str:
        return "" if self.unparsed else (self.message or {}).get("content") or ""
