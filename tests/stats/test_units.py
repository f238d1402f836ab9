"""Two figures side by side show the difference between them."""

import pytest

from sluicegate.stats.units import both_in_units, both_shares, ratio_as_change, share_as_change


@pytest.mark.parametrize(
    ("score", "first", "second", "shown"),
    [
        ("usage.cost", 0.0105, 0.0124, ("$0.0105", "$0.0124")),
        ("usage.cost", 0.010499999999, 0.0124, ("$0.0105", "$0.0124")),
        ("usage.cost", 0.002, 0.006, ("$0.0020", "$0.0060")),
        ("usage.cost", 0, 0.00004, ("$0.000000", "$0.000040")),
        ("usage.cost", 1200, 1500.5, ("$1,200.00", "$1,500.50")),
        ("usage.cost", 0, 0, ("$0.00", "$0.00")),
        ("usage.tokens", 1500, 11500, ("1,500", "11,500")),
        ("usage.tokens", 10.2, 10.4, ("10.2", "10.4")),
        ("usage.latency", 1210, 1240, ("1.21 s", "1.24 s")),
        ("usage.latency", 900, 1400, ("900 ms", "1,400 ms")),
        ("usage.latency", 33.82, 33.64, ("34 ms", "34 ms")),
        ("loops", 3, 23, ("3", "23")),
        ("loops", 1 / 3, 2.5, ("0.333", "2.500")),
        ("loops", 5e-324, 1e100, ("4.941e-324", "1e+100")),
    ],
)
def test_figures_keep_their_units_and_their_difference(score, first, second, shown):
    assert both_in_units(score, first, second) == shown


def test_shares_get_further_digits_only_where_three_would_mislead():
    assert both_shares(0.7931, 0.6897) == ("0.793", "0.690")
    assert both_shares(1, 0.9996) == ("1.0000", "0.9996")
    assert both_shares(0.3, 0.1 + 0.2) == ("0.300", "0.300")


def test_a_small_change_is_not_shown_as_none():
    assert [*map(share_as_change, (-0.25, -0.0002, -1e-12))] == ["-0.250", "-0.000200", "+0.000"]
    assert [*map(ratio_as_change, (23 / 3, 1.0002, 1))] == ["+666.7%", "+0.0200%", "+0.0%"]
