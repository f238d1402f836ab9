"""Reads a reply's `usage` and prices the call."""

from typing import Any

from sluicegate.core.episode.pricing import Tariff, Tokens, best_known_cost
from sluicegate.core.values import JsonObject
from sluicegate.files.messages.usage import read_usage
from sluicegate.specs.agent import Price
from sluicegate_worker.models.types import Spend

_SPECIAL_TIERS = ("flex", "balanced", "priority", "fast", "ultrafast")
_MOST_DOLLARS = 1e9


def spend_of(
    usage: Any,
    latency_ms: float,
    price: Price | None,
    listed: Tariff | None = None,
    service_tier: object = None,
) -> Spend:
    """`service_tier` is the one that the reply names beside its usage, or else the one asked for."""
    usage = _object(usage)
    tokens = tokens_in(usage)
    named = (usage.get("speed"), usage.get("service_tier") or service_tier)
    tier = next((str(name) for name in named if name in _SPECIAL_TIERS), None)
    cost, priced_by = best_known_cost(tokens, price.rates if price else None, _charged(usage), listed, tier)
    return Spend(
        input_tokens=tokens.input_tokens,
        output_tokens=tokens.output_tokens,
        cost_usd=cost,
        latency_ms=latency_ms,
        cached_tokens=tokens.cached_tokens,
        cache_write_tokens=tokens.cache_write_tokens,
        reasoning_tokens=tokens.reasoning_tokens,
        priced_by=priced_by,
        service_tier=tier,
    )


def tokens_in(usage: Any) -> Tokens:
    """By the reader of logs, so that a live reply and a logged one count alike."""
    return read_usage(_object(usage), unread={})


def _charged(usage: JsonObject) -> float | None:
    """As OpenRouter states it. With the caller's own provider key, its `cost` is only its fee."""
    cost = _dollars(usage.get("cost"))
    if cost is None or not usage.get("is_byok"):
        return cost
    upstream = _dollars(_object(usage.get("cost_details")).get("upstream_inference_cost"))
    return None if upstream is None else cost + upstream


def _dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value <= _MOST_DOLLARS else None


def _object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}
