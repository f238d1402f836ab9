"""Prices both sides of a pair by one method, which depends on nothing but that pair's calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sluicegate.core.episode.pricing import PricedBy, Tariff, Tokens
from sluicegate.core.text.wording import count

CostMethod = Literal["stated", "rates", "rates_without_cache", "against_results", "none"]

_IN_WORDS: dict[CostMethod, str] = {
    "stated": "as the provider stated them",
    "rates": "tokens times rates, with the discount for cached input",
    "rates_without_cache": (
        "tokens times rates, with no discount for either side, as one side's cached tokens "
        "or their price are unknown"
    ),
    "against_results": (
        "as the results give them, and for the other side with the discount for cached input "
        "only if it is the baseline"
    ),
    "none": "unknown, as no one method fits both sides",
}


class PaidCall(NamedTuple):
    tokens: Tokens
    cost_usd: float | None
    """As it was stored, by whatever was best for this call alone."""
    priced_by: str | None = None
    service_tier: str | None = None


SideCalls = Sequence[Sequence[PaidCall]]
"""The agent's calls in each of a side's episodes of one pair."""
SideCosts = list[float | None]


@dataclass(frozen=True, slots=True)
class GatePrices:
    """Settled before a gate starts, so that a run of last month is priced as today's is."""

    baseline: Tariff | None = None
    candidate: Tariff | None = None
    share_a_cache: bool = False
    """The sides send the same first prompt to one model, so whichever is second finds it in the cache."""


def price_alike(
    prices: GatePrices, baseline: SideCalls, candidate: SideCalls
) -> tuple[CostMethod, SideCosts, SideCosts]:
    """A side that was given as results has no episodes."""
    if not candidate:
        return "against_results", _at_rates(baseline, prices.baseline) or _as_stated(baseline), []
    if not baseline:
        in_full = _at_rates(_without_cache(candidate), prices.candidate)
        return "against_results", [], in_full or _as_stated(candidate)
    is_stated = all(call.priced_by == PricedBy.PROVIDER for call in _calls([*baseline, *candidate]))
    if is_stated and not (prices.share_a_cache and prices.baseline and prices.candidate):
        return "stated", _as_stated(baseline), _as_stated(candidate)
    if prices.baseline is None or prices.candidate is None:
        return "none", [None] * len(baseline), [None] * len(candidate)

    method: CostMethod = "rates"
    # A listed provider that mentions no cached tokens bills none as such. That may count against the
    # candidate, but not against the baseline, or a gateway that hides them could get a dearer one approved.
    candidates_calls = (call for call in _calls(candidate) if not _is_billed_in_full(call))
    if not (
        all(_discount_is_known(call, prices.baseline) for call in _calls(baseline))
        and all(_discount_is_known(call, prices.candidate) for call in candidates_calls)
    ):
        method, baseline, candidate = "rates_without_cache", *map(_without_cache, (baseline, candidate))
    elif prices.share_a_cache:
        baseline, candidate = _with_one_first_call(baseline, candidate)
    return method, _at_rates(baseline, prices.baseline), _at_rates(candidate, prices.candidate)


def with_known_discounts(prices: GatePrices, baseline: SideCalls, candidate: SideCalls) -> list[SideCosts]:
    """Each side by all that is known of it. What isn't known of a call is priced in full."""
    return [_at_rates(baseline, prices.baseline), _at_rates(candidate, prices.candidate)]


def methods_in_words(methods: Mapping[CostMethod, int]) -> str | None:
    """For reports. `methods` counts the pairs that were priced by each."""
    if len(methods) > 1:
        ranked = sorted(methods.items(), key=lambda item: (-item[1], item[0]))
        each = (f"in {count(pairs, 'pair')}, {_IN_WORDS[method]}" for method, pairs in ranked)
        return f"Costs are, {'; '.join(each)}."
    return next((f"Costs are {_IN_WORDS[method]}." for method in methods), None)


def _calls(side: SideCalls) -> Iterator[PaidCall]:
    return (call for episode in side for call in episode)


def _is_billed_in_full(call: PaidCall) -> bool:
    return call.priced_by == PricedBy.LIST and call.tokens.cached_tokens is None


def _discount_is_known(call: PaidCall, tariff: Tariff) -> bool:
    if not call.tokens.input_tokens or call.tokens.cached_tokens == 0:
        return True
    return call.tokens.cached_tokens is not None and tariff.standard.cached_input is not None


def _without_cache(side: SideCalls) -> SideCalls:
    return [[_with_cache_use(call, Tokens()) for call in episode] for episode in side]


def _with_one_first_call(baseline: SideCalls, candidate: SideCalls) -> tuple[SideCalls, SideCalls]:
    """Every episode begins with as little help from the cache as the one that came first."""
    firsts = (episode[0].tokens for episode in (*baseline, *candidate) if episode)
    coldest = min(firsts, key=lambda tokens: tokens.cached_tokens or 0, default=Tokens())

    def levelled(side: SideCalls) -> SideCalls:
        return [[_with_cache_use(episode[0], coldest), *episode[1:]] if episode else [] for episode in side]

    return levelled(baseline), levelled(candidate)


def _with_cache_use(call: PaidCall, other: Tokens) -> PaidCall:
    tokens = call.tokens._replace(
        cached_tokens=other.cached_tokens, cache_write_tokens=other.cache_write_tokens
    )
    return call._replace(tokens=tokens)


def _as_stated(side: SideCalls) -> SideCosts:
    return _totals(side, lambda call: call.cost_usd)


def _at_rates(side: SideCalls, tariff: Tariff | None) -> SideCosts:
    return _totals(side, lambda call: tariff.cost_of(call.tokens, call.service_tier)) if tariff else []


def _totals(side: SideCalls, cost_of: Callable[[PaidCall], float | None]) -> SideCosts:
    return [total_cost([cost_of(call) for call in episode]) for episode in side]


def total_cost(costs: Sequence[float | None]) -> float | None:
    """Of an episode's calls. Unknown if any is, or if there were none."""
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 12) if known and len(known) == len(costs) else None
