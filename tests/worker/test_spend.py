"""Reading a reply's usage, and what the call costs."""

import pytest

from sluicegate.agents.providers import has_price, listed_tariff, load_litellm
from sluicegate.config import Config
from sluicegate.core.episode.price_list import tariff_in
from sluicegate.core.episode.pricing import Tokens
from sluicegate.specs.agent import Agent, Price
from sluicegate_worker.models.spend import spend_of, tokens_in

PLAIN = {"prompt_tokens": 10_000, "completion_tokens": 10}
CACHED = PLAIN | {"prompt_tokens_details": {"cached_tokens": 9_600}}
ENTRY = {
    "input_cost_per_token": 2e-6,
    "output_cost_per_token": 10e-6,
    "output_cost_per_reasoning_token": 10e-6,
    "cache_read_input_token_cost": 1e-6,
    "input_cost_per_token_priority": 3e-6,
    "output_cost_per_token_priority": 20e-6,
    "input_cost_per_token_above_200k_tokens": 4e-6,
    "input_cost_per_token_batches": 1e-6,
    "off_peak_pricing": {"input_cost_per_token": 0, "windows": [{"hours_utc": "00:00-00:00"}]},
}


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        (PLAIN, (10_000, 10, None, None, None)),
        (PLAIN | {"prompt_tokens_details": None}, (10_000, 10, None, None, None)),
        (PLAIN | {"prompt_tokens_details": {"cached_tokens": 0}}, (10_000, 10, 0, None, None)),
        (PLAIN | {"prompt_tokens_details": {"cached_tokens": -1}}, (10_000, 10, None, None, None)),
        (CACHED | {"cache_read_input_tokens": 0}, (10_000, 10, 9_600, None, None)),
        (PLAIN | {"prompt_cache_hit_tokens": 64}, (10_000, 10, 64, None, None)),
        (CACHED | {"cache_creation_input_tokens": 300}, (10_000, 10, 9_600, 300, None)),
        (CACHED | {"prompt_tokens": 6, "total_tokens": 9_616}, (9_606, 10, 9_600, None, None)),
        (PLAIN | {"completion_tokens_details": {"reasoning_tokens": 7}}, (10_000, 10, None, None, 7)),
        (PLAIN | {"total_tokens": 10_910}, (10_000, 910, None, None, None)),
        ("many", (None,) * 5),
    ],
)
def test_tokens_in_their_spellings(usage, tokens):
    assert tokens_in(usage) == tokens


def test_a_price_has_rates_for_the_cache():
    def cost(**rates):
        usage = CACHED | {"cache_creation_input_tokens": 300}
        return spend_of(usage, 1, Price(input=2, output=10, **rates)).cost_usd * 1e6

    assert cost() == pytest.approx(20_100)
    assert cost(cached_input=0) == pytest.approx(900)
    assert cost(cached_input=0.5, cache_write=3) == pytest.approx(200 + 4_800 + 900 + 100)


@pytest.mark.parametrize(
    ("usage", "tier", "millionths"),
    [
        (PLAIN, "default", 20_100),
        (CACHED, None, 800 + 9_600 + 100),
        (PLAIN | {"completion_tokens_details": {"reasoning_tokens": 7}}, "priority", 30_200),
        (PLAIN, "fast", 30_200),
        (PLAIN, "flex", 20_100),
        (PLAIN | {"prompt_tokens": 200_000}, None, 400_100),
        (PLAIN | {"prompt_tokens": 300_000}, {"odd": 1}, 1_200_100),
    ],
)
def test_listed_rates_follow_the_tier_and_the_length_but_not_the_clock(usage, tier, millionths):
    spend = spend_of(usage, 1, None, tariff_in(ENTRY), tier)
    assert (spend.cost_usd * 1e6, spend.priced_by) == (pytest.approx(millionths), "list")


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({"cost": 0.5}, 0.5),
        ({"cost": 0}, 0),
        ({"cost": 0.5, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": 0.25, "is_byok": True}, None),
        *(({"cost": odd}, None) for odd in (-1, True, "free", {"total": 1}, float("nan"))),
    ],
)
def test_a_cost_that_the_provider_states(stated, cost):
    assert spend_of(PLAIN | stated, 1, None).cost_usd == cost


def test_a_given_price_comes_before_the_stated_cost_and_that_before_the_list():
    usage, listed = PLAIN | {"cost": 0.5}, tariff_in(ENTRY)
    assert spend_of(usage, 1, None, listed).cost_usd == 0.5
    assert spend_of(usage, 1, Price(input=1, output=0), listed).cost_usd == 0.01


def test_fine_tuned_models_and_openrouter_have_a_price():
    for prefix in ("openai/", ""):
        rates = listed_tariff(f"{prefix}ft:gpt-4o-mini-2024-07-18:acme:support:9xYz").standard
        assert (rates.input, rates.cached_input, rates.output) == (0.3, 0.15, 1.2)
    assert listed_tariff("openai/ft:made-up:acme::9xYz") is None
    assert has_price(Agent(model="openrouter/acme/unlisted"), Config())
    assert has_price(Agent(model="acme/unlisted", base_url="https://openrouter.ai/api/v1"), Config())


def test_every_entry_of_the_list_can_be_read():
    entries = [entry for entry in load_litellm().model_cost.values() if entry.get("mode") == "chat"]
    tariffs = list(filter(None, map(tariff_in, entries)))
    assert len(tariffs) > 0.9 * len(entries)
    assert all(tariff.cost_of(Tokens(10**6, 10, 5, 5, 5), "fast") >= 0 for tariff in tariffs)
