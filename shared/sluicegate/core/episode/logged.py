"""The reply that a case's system gave in service, with what is known of its cost."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from sluicegate.core.case import Case
from sluicegate.core.episode.pricing import Tokens
from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.text.wording import count, dollars, duration, shortened
from sluicegate.core.values import JsonObject, Message

LOGGED = "logged"


class Logged(BaseModel, allow_inf_nan=False):
    reply: str | Message
    """Its text, or the whole message if that calls tools."""
    model: str | None = None
    input_tokens: int | None = Field(default=None, ge=0, lt=2**53)
    """With those that were read from the provider's cache, or written to it."""
    output_tokens: int | None = Field(default=None, ge=0, lt=2**53)
    """With those of its reasoning."""
    cached_tokens: int | None = Field(default=None, ge=0, lt=2**53)
    cache_write_tokens: int | None = Field(default=None, ge=0, lt=2**53)
    reasoning_tokens: int | None = Field(default=None, ge=0, lt=2**53)
    latency_ms: float | None = Field(default=None, ge=0)
    cost_usd: float | None = Field(default=None, ge=0, le=1e9)
    """What the provider said that it charged."""

    @property
    def tokens(self) -> Tokens:
        return Tokens(*(getattr(self, name) for name in Tokens._fields))


def logged_facts(known: JsonObject) -> str:
    """What an episode keeps about its logged reply, in a line."""
    wordings: dict[str, Callable[[Any], str]] = {
        "model": lambda name: f"by {shortened(name, 200)}",
        "input_tokens": lambda number: count(number, "input token"),
        "cached_tokens": lambda number: f"{number:,} of them cached",
        "cache_write_tokens": lambda number: f"{number:,} written to the cache",
        "output_tokens": lambda number: count(number, "output token"),
        "reasoning_tokens": lambda number: f"{number:,} of them reasoning",
        "latency_ms": duration,
        "cost_usd": dollars,
    }
    facts = [in_words(known[name]) for name, in_words in wordings.items() if name in known]
    return ", ".join(facts) or "model, tokens and latency unknown"


def logged_in(case: Case) -> Logged:
    """Raises `InvalidInput` if the case has none that can be used."""
    if case.metadata.get(LOGGED) is None:
        raise InvalidInput(
            f"case {case.id!r} has no metadata.logged, which a logged side replies from; "
            "read the log with logged:FILE, or import it with `logged: true`",
            field="cases",
        )
    try:
        return Logged.model_validate(case.metadata[LOGGED])
    except ValidationError as error:
        problem = invalid_input(error, under="metadata.logged")
        raise InvalidInput(f"case {case.id!r}, {problem}", field="cases") from None
