"""What a call costs, from its tokens. The time of day plays no part."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class PricedBy(StrEnum):
    """Where the cost that is stored with a reply comes from, in order of precedence."""

    PRICE = "price"
    PROVIDER = "provider"
    LIST = "list"


class Tokens(NamedTuple):
    """Of one call. `None` means unknown, which is not 0."""

    input_tokens: int | None = None
    """With those read from the provider's cache, and those written to it."""
    output_tokens: int | None = None
    """With those spent on reasoning."""
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Rates:
    """US dollars for a million tokens. Tokens without a rate of their own cost as other input or output."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None
    service_tier: str | None = None
    """The tier that they are for, unless it is the standard one."""
    above: int = 0
    """They are for prompts of more tokens than this."""

    def cost_of(self, tokens: Tokens) -> float | None:
        if tokens.input_tokens is None or tokens.output_tokens is None:
            return None
        cached = min(tokens.cached_tokens or 0, tokens.input_tokens)
        written = min(tokens.cache_write_tokens or 0, tokens.input_tokens - cached)
        reasoning = min(tokens.reasoning_tokens or 0, tokens.output_tokens)
        return (
            (tokens.input_tokens - cached - written) * self.input
            + cached * (self.input if self.cached_input is None else self.cached_input)
            + written * (self.input if self.cache_write is None else self.cache_write)
            + (tokens.output_tokens - reasoning) * self.output
            + reasoning * (self.output if self.reasoning is None else self.reasoning)
        ) / 1e6


@dataclass(frozen=True, slots=True)
class Tariff:
    """All of a model's rates."""

    standard: Rates
    special: tuple[Rates, ...] = ()
    """For long prompts and other service tiers."""

    def cost_of(self, tokens: Tokens, service_tier: str | None = None) -> float | None:
        fitting = (
            rates
            for rates in self.special
            if rates.service_tier in (None, service_tier) and rates.above < (tokens.input_tokens or 0)
        )
        closest = max(fitting, key=lambda r: (r.service_tier is not None, r.above), default=self.standard)
        return closest.cost_of(tokens)


def best_known_cost(
    tokens: Tokens,
    given: Rates | None,
    stated: float | None,
    listed: Tariff | None = None,
    service_tier: str | None = None,
) -> tuple[float | None, PricedBy | None]:
    """`stated` is what the provider said that it charged."""
    if given is not None:
        cost, source = given.cost_of(tokens), PricedBy.PRICE
    elif stated is not None:
        cost, source = stated, PricedBy.PROVIDER
    else:
        cost, source = listed.cost_of(tokens, service_tier) if listed else None, PricedBy.LIST
    return cost, None if cost is None else source
