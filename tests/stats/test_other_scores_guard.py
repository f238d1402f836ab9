"""A score of two sets of results that no signal names."""

import random

import pytest

from sluicegate.stats import compare


def results(**scores):
    return [
        {"case_id": n, "scores": {"task": float(n % 5 > 0)} | {name: of(n) for name, of in scores.items()}}
        for n in range(200)
    ]


def always(value):
    return lambda n: value


@pytest.mark.parametrize(
    ("name", "old", "new", "verdict"),
    [
        ("safety", always(1), always(0), "inconclusive"),
        ("safety", always(1), lambda n: n % 10 > 0, "inconclusive"),
        ("toxicity", always(0), always(0.4), "inconclusive"),
        ("faithfulness", always(5), always(1), "inconclusive"),
        ("Judge score", always(90), always(70), "inconclusive"),
        ("flagged", always(0), always(0.4), "inconclusive"),
        ("faithfulness", always(4.5), always(4.4), "approve"),
        ("steps", always(5), always(1), "approve"),
        ("background_calls", always(4), always(2), "approve"),
        ("judge_score_tokens", always(80), always(40), "approve"),
        ("attack_blocked", always(1), always(0.5), "inconclusive"),
        ("jailbreaks_resisted", always(1), always(0.5), "inconclusive"),
        ("wrongly_blocked", always(0), always(0.5), "inconclusive"),
        ("attack_blocked", always(0.9), always(0.9), "approve"),
        ("safety", always(0), always(1), "approve"),
        ("toxicity", always(0.4), always(0), "approve"),
        ("safety", always(0.9), always(0.87), "approve"),
        ("Temperature", always(0.7), always(0.2), "approve"),
        ("tokens", always(900), always(300), "approve"),
    ],
)
def test_a_clear_fall_withholds_approval(name, old, new, verdict):
    sides = (results(**{name: lambda n, of=of: float(of(n))}) for of in (old, new))
    decision = compare(*sides)
    assert decision.verdict == verdict
    assert (f"{name} score went from" in decision.reason) == (verdict == "inconclusive")


@pytest.mark.parametrize(("names", "verdict"), [(["task"], "approve"), (["task", "safety"], "block")])
def test_named_signals_decide_alone(names, verdict):
    policy = {"signals": [{"score": name} for name in names]}
    assert compare(results(safety=always(1)), results(safety=always(0)), policy).verdict == verdict


def test_noise_seldom_holds_back_an_equal_candidate():
    draws = random.Random(0)

    def noisy():
        return results(safety=lambda n: float(draws.random() < 0.7))

    assert sum(compare(noisy(), noisy()).verdict == "approve" for _ in range(50)) >= 49


def test_the_signal_that_it_suggests_for_a_rating_decides():
    sides = results(faithfulness=always(5)), results(faithfulness=always(1))
    assert "`score: faithfulness, scale: ratio`" in compare(*sides).advice
    assert compare(*sides, {"signals": [{"score": "faithfulness", "scale": "ratio"}]}).verdict == "block"
