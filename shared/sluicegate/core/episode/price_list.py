"""Reads a model's entry in litellm's price list, without its off-peak and scheduled prices."""

import re
from dataclasses import replace

from sluicegate.core.episode.pricing import Rates, Tariff
from sluicegate.core.values import JsonObject

_INPUT_RATE = re.compile(
    r"input_cost_per_token(?:_above_(\d+)k_tokens)?(?:_(flex|balanced|priority|ultrafast))?"
)
_KEYS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cached_input": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "reasoning": "output_cost_per_reasoning_token",
}


def tariff_in(entry: JsonObject) -> Tariff | None:
    """None if the model isn't priced by the token."""
    if steps := entry.get("tiered_pricing"):
        by_length = {int(step["range"][0]): entry | step for step in steps if "range" in step}
        found = [_rates(step, above, None) for above, step in sorted(by_length.items())]
    else:
        matches = list(filter(None, map(_INPUT_RATE.fullmatch, entry)))
        lengths = sorted({1000 * int(match[1] or 0) for match in matches})
        tiers = [None, *sorted({match[2] for match in matches if match[2]})]
        found = [_rates(entry, above, tier) for tier in tiers for above in lengths]
    rates = [each for each in found if each is not None]
    if not rates or rates[0].above or rates[0].service_tier:
        return None
    return Tariff(rates[0], (*rates[1:], *_fast_rates(entry, rates)))


def _rates(entry: JsonObject, above: int, tier: str | None) -> Rates | None:
    long, tiered = f"_above_{above // 1000}k_tokens" if above else "", f"_{tier}" if tier else ""
    found = {}
    for name, key in _KEYS.items():
        listed = (entry.get(key + suffix) for suffix in (long + tiered, long, tiered, ""))
        if (rate := next((rate for rate in listed if rate is not None), None)) is not None:
            found[name] = round(rate * 1e6, 9)
    if "input" not in found or "output" not in found:
        return None
    # Most entries repeat the standard output rate here, which would be wrong in any other tier.
    is_apart = entry.get(_KEYS["reasoning"]) != entry.get(_KEYS["output"])
    return Rates(
        input=found["input"],
        output=found["output"],
        cached_input=found.get("cached_input", found["input"]),
        cache_write=found.get("cache_write") or found["input"],  # The list's 0 means that it costs no extra.
        reasoning=found.get("reasoning") if is_apart else None,
        service_tier=tier,
        above=above,
    )


def _fast_rates(entry: JsonObject, rates: list[Rates]) -> list[Rates]:
    """Anthropic's `fast` multiplies the standard rates, and OpenAI's is another name for `priority`."""
    factor = (entry.get("provider_specific_entry") or {}).get("fast")
    if factor is None:
        return [replace(each, service_tier="fast") for each in rates if each.service_tier == "priority"]
    return [
        replace(each, service_tier="fast", **{n: factor * rate for n in _KEYS if (rate := getattr(each, n))})
        for each in rates
        if each.service_tier is None
    ]
