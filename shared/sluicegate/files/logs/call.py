"""One model call, in the same shape whichever log it came from."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sluicegate.core.episode.pricing import Tokens
from sluicegate.core.values import JsonObject, Message
from sluicegate.files.messages import Request, Unreadable, text_of
from sluicegate.files.messages.figures import amount
from sluicegate.files.messages.values import MALFORMED, FailedCall, Unsendable

FAILED = "calls that failed"
NO_REPLY = "calls without a reply"
NO_SURE_REPLY = "chats whose reply may be in another field"
NO_HISTORY = "calls whose earlier messages aren't in the log"
UNREADABLE = "calls that can't be read"
_MEDIA = "calls with media that can't be sent again"


@dataclass(slots=True)
class Call:
    input: Any
    """Chat messages, or a table's cell."""
    reply: Message
    model: str = ""
    usage: Tokens = field(default_factory=Tokens)
    cost_usd: float | None = None
    """What its provider stated, and never what a logging tool worked out."""
    latency_ms: float | None = None
    tools: list[JsonObject] = field(default_factory=list)
    conversation: str = ""
    """The id that the log gives its conversation."""
    trace: str = ""
    """An id that a part of a conversation shares, such as the calls for one message."""
    parent: str = ""
    """The span that it was made in."""
    response: str = ""
    """The id by which a later call may go on from it."""
    previous: str = ""
    instructions: int = 0
    """These two are those of its `Request`."""
    time: float = 0.0
    is_chat: bool = True
    others: JsonObject = field(default_factory=dict)
    """The fields of its entry that its case keeps."""
    unread: JsonObject = field(default_factory=dict)
    """Its fields that should hold a number or a date, and don't."""

    @classmethod
    def of(cls, request: Request, reply: Message) -> "Call":
        messages, tools, model, previous, instructions = request
        return cls(messages, reply, model, tools=tools, previous=previous, instructions=instructions)

    def logged(self) -> JsonObject:
        """`metadata.logged`. The reply is its text, or the whole message if that calls tools."""
        known = {
            "reply": self.reply if "tool_calls" in self.reply else text_of(self.reply["content"]),
            "model": self.model or None,
            **self.usage._asdict(),
            "cost_usd": self.cost_usd,
            "latency_ms": None if self.latency_ms is None else round(self.latency_ms, 3),
        }
        return {name: value for name, value in known.items() if value is not None}


class Link(NamedTuple):
    """Says which conversation the calls of a trace, or of a span, belong to."""

    holder: str
    conversation: str


class Skipped(Exception):
    """Something in a log that gives no case. Its text is the cause that the report counts."""

    def __init__(self, cause: str, problem: str = "") -> None:
        super().__init__(cause)
        self.problem = problem
        """What was wrong with this one."""


Found = Call | Link | Skipped
Reader = Callable[[JsonObject], Iterable[Found]]
"""Gives what one entry of a log holds."""


def attempt(read: Callable[..., Call], *arguments: Any) -> Call | Skipped:
    try:
        call = read(*arguments)
        if not (text_of(call.reply["content"]).strip() or "tool_calls" in call.reply):
            return Skipped(NO_REPLY)
    except Skipped as skipped:
        return skipped
    except FailedCall:
        return Skipped(FAILED)
    except Unreadable as error:
        return Skipped(_MEDIA if isinstance(error, Unsendable) else UNREADABLE, str(error))
    except MALFORMED:
        return Skipped(UNREADABLE)
    if call.is_chat and not call.previous and _begins_with_result(call.input):
        return Skipped(NO_HISTORY)
    has_input = (
        any(each["content"] for each in call.input) if call.is_chat else call.input not in (None, "", [])
    )
    return call if has_input else Skipped("calls without an input")


def _begins_with_result(messages: list[Message]) -> bool:
    roles = (each["role"] for each in messages if each["role"] not in ("system", "developer"))
    return next(roles, None) == "tool"


def moment(value: Any) -> float:
    """Seconds for a date in ISO 8601, a number as it is, and 0 for anything else."""
    if (number := amount(value or 0)) is not None:
        return number
    with suppress(TypeError, ValueError, OverflowError):
        time = datetime.fromisoformat(value)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return 0.0
