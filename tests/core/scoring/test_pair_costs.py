"""One method prices both sides of a pair."""

import pytest

from sluicegate.core.episode.pricing import Rates, Tariff, Tokens
from sluicegate.core.scoring.pair_costs import GatePrices, PaidCall, methods_in_words, price_alike

TARIFF = Tariff(Rates(input=1e6, output=0, cached_input=1e5))
PRICES = GatePrices(TARIFF, TARIFF)


def call(sent, cached, stored_cost=None, priced_by=None):
    return PaidCall(Tokens(sent, 0, cached), stored_cost, priced_by)


@pytest.mark.parametrize("stored_cost", [19, 50])
def test_a_run_that_kept_no_cached_tokens_is_priced_again_in_full(stored_cost):
    """Its stored cost may hold a discount for the cache or for the time of day."""
    old, new = [[call(100, None, stored_cost)]], [[call(100, 90, 19, "list")]]
    assert price_alike(PRICES, old, new) == ("rates_without_cache", [100], [100])
    assert price_alike(PRICES, new, old) == ("rates_without_cache", [100], [100])


def test_one_unknown_call_in_any_repeat_takes_the_discount_from_the_pair():
    baseline = [[call(100, 90)], [call(100, 90), call(100, None)]]
    assert price_alike(PRICES, baseline, [[call(100, 90)]]) == ("rates_without_cache", [100, 200], [100])


def test_an_episode_without_calls_or_tokens_has_no_cost():
    assert price_alike(PRICES, [[], [call(None, None)]], [[call(100, 90)]]) == ("rates", [None, None], [19])


def test_sides_that_share_a_cache_cost_the_same_whichever_came_first():
    cold, warm = [[call(100, 10), call(200, 100)]], [[call(100, 100), call(200, 100)]]
    prices = GatePrices(TARIFF, TARIFF, share_a_cache=True)
    assert price_alike(prices, cold, warm) == price_alike(prices, warm, cold) == ("rates", [201], [201])


def test_a_stated_cost_is_never_compared_with_a_listed_one():
    stated, listed = [[call(100, 0, 1, "provider")]], [[call(100, 0, 100, "list")]]
    assert price_alike(GatePrices(TARIFF, None), listed, stated) == ("none", [None], [None])


def test_the_report_names_each_method():
    assert methods_in_words({}) is None
    assert methods_in_words({"stated": 3}) == "Costs are as the provider stated them."
    mixed = methods_in_words({"rates_without_cache": 1, "rates": 9})
    assert mixed.index("in 9 pairs") < mixed.index("in 1 pair,") < mixed.index("no discount for either side")
