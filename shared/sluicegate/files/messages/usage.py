"""Reads a call's tokens, so that every provider's counts mean the same."""

from typing import Any

from sluicegate.core.episode.pricing import Tokens
from sluicegate.core.values import JsonObject
from sluicegate.files.messages.figures import amount, token_count
from sluicegate.files.records.columns import plain

# Anthropic and Bedrock count these apart from `input_tokens`.
_READ_APART = ("cache_read_input_tokens",)
_WRITTEN_APART = ("cache_creation_input_tokens", "cache_write_input_tokens")
# Plain names, with an object's name before those of its fields. The first that is given counts.
_NAMES = {
    "input": ("prompt_tokens", "input_tokens", "prompt_token_count", "prompt_eval_count", "prompt"),
    "output": ("completion_tokens", "output_tokens", "candidates_token_count", "eval_count", "completion"),
    "total": ("total_tokens", "total_token_count", "total"),
    "cached": (
        "prompt_tokens_details_cached_tokens",
        "input_tokens_details_cached_tokens",
        "input_token_details_cache_read",
        "input_token_details_cache_read_tokens",
        "prompt_details_cache_read",
        "cached_content_token_count",
        "prompt_cache_hit_tokens",
        "cached_input_tokens",
        "cached_tokens",
        "cache_read_tokens",
        *_READ_APART,
    ),
    "written": (
        "prompt_tokens_details_cache_write_tokens",
        "input_tokens_details_cache_write_tokens",
        "input_token_details_cache_creation",
        "input_token_details_cache_write_tokens",
        "prompt_details_cache_write",
        "cache_write_tokens",
        "cache_creation_tokens",
        *_WRITTEN_APART,
    ),
    "reasoning": (
        "completion_tokens_details_reasoning_tokens",
        "output_tokens_details_reasoning_tokens",
        "output_tokens_details_thinking_tokens",
        "output_token_details_reasoning",
        "output_token_details_reasoning_tokens",
        "completion_details_reasoning",
        "reasoning_output_tokens",
        "reasoning_tokens",
        "thoughts_token_count",
    ),
    "tool_results": ("tool_use_prompt_token_count",),
}
_KINDS = {name: (kind, rank) for kind, names in _NAMES.items() for rank, name in enumerate(names)}
_DETAILS = tuple(
    f"{side}_{unit}_details"
    for side in ("prompt", "completion", "input", "output")
    for unit in ("token", "tokens")
)
COUNT_NAMES = frozenset({*_KINDS, *_DETAILS} - {"prompt", "completion", "total"})
"""The names that mean a count of tokens even outside an object of usage."""


def read_usage(given: JsonObject, unread: JsonObject, *, cache_is_included: bool = False) -> Tokens:
    """Adds to `unread` the fields that should hold a count, and don't.

    `cache_is_included` is for conventions that use Anthropic's names for a part of the input.
    """
    found = _found(given)
    counts: dict[str, int] = {}
    for kind, (_, name, value) in found.items():
        if (count := token_count(value)) is None:
            unread[name] = value
        else:
            counts[kind] = count
    names = {name for _, name, _ in found.values()}
    if "prompt_token_count" in names and "input" in counts:
        _complete_geminis(counts)
    sent, received, total = counts.get("input"), counts.get("output"), counts.get("total")
    cache = counts.get("cached", 0) + counts.get("written", 0)
    if sent is not None and cache:
        beyond = None if total is None or received is None else total - sent - received
        named_apart = "input_tokens" in names and not names.isdisjoint(_READ_APART + _WRITTEN_APART)
        if cache > sent or beyond == cache or (named_apart and not cache_is_included and beyond != 0):
            sent += cache
    if sent and total and total - sent > (received or 0):
        received = total - sent  # Some servers count reasoning only in the total, and bill it as output.
    if received is not None and counts.get("reasoning", 0) > received:
        received += counts["reasoning"]
    if sent == 0:  # No prompt is empty: zeros stand for usage that wasn't reported.
        return Tokens(output_tokens=received or None)
    return Tokens(sent, received, counts.get("cached"), counts.get("written"), counts.get("reasoning"))


def stated_cost(usage: JsonObject) -> float | None:
    """What OpenRouter says that it charged. With the user's own key, that is only its fee."""
    details = usage.get("cost_details")
    upstream = details.get("upstream_inference_cost") if isinstance(details, dict) else None
    parts = [amount(usage.get("cost")), amount(upstream) if usage.get("is_byok") else 0.0]
    return None if None in parts else sum(filter(None, parts), 0.0)


def _found(given: JsonObject) -> dict[str, tuple[int, str, Any]]:
    """For each kind of count, the rank, name and value of its best field."""
    found: dict[str, tuple[int, str, Any]] = {}
    for key, held in given.items():
        fields = {f"{key}_{k}": v for k, v in held.items()} if isinstance(held, dict) else {key: held}
        for spelled, value in fields.items():
            if (name := plain(spelled)) in _KINDS and value not in (None, ""):
                kind, rank = _KINDS[name]
                if kind not in found or rank < found[kind][0]:
                    found[kind] = rank, name, value
    return found


def _complete_geminis(counts: dict[str, int]) -> None:
    """Gemini leaves out a count of 0, and counts thoughts and its own tools' results apart."""
    counts.setdefault("cached", 0)
    counts["input"] += counts.get("tool_results", 0)
    counts["output"] = counts.get("output", 0) + counts.setdefault("reasoning", 0)
