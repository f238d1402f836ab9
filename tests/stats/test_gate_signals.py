"""Scores where less is better, ratios, usage, and cases that must not break."""

from math import log
from pathlib import Path

import pytest

from sluicegate import InvalidInput, Policy, Signal, compare
from sluicegate.files.results.reader import read_results
from sluicegate.stats import Comparison, Pair, case_order, resolve_signals
from sluicegate.stats.measures import measure_of
from sluicegate.stats.signals import direction_warnings

FILES = Path(__file__).parents[1] / "data/field/files"
COST = "usage.cost"
SAFETY = {"score": "task", "tag": "safety", "max_regressions": 0}


def decide(pairs, *signals, tagged=(), **policy):
    """`pairs` hold the first signal's score in reading order, and `tagged` the places of `safety` cases."""
    order, score = case_order(map(str, range(len(pairs))), 0), signals[0]["score"]
    sides = (
        [
            {
                "case_id": case,
                "scores": {} if value is None else {score: value},
                "tags": ["safety"] * (n in tagged),
            }
            for n, (case, value) in enumerate(zip(order, values, strict=True))
        ]
        for values in zip(*pairs, strict=True)
    )
    return compare(*sides, {"signals": signals, **policy})


@pytest.mark.parametrize(("score", "scale"), [("error_rate", "difference"), ("perplexity", "ratio")])
def test_files_whose_score_should_fall(score, scale):
    old, new = (read_results(FILES / f"{score}_{side}.csv") for side in ("baseline", "candidate"))
    policy = Policy(
        signals=[{"score": score, "better": "lower", "scale": scale}], rule="threshold", min_cases=4
    )
    assert (compare(old, new, policy).verdict, compare(new, old, policy).verdict) == ("block", "approve")
    assert direction_warnings(policy) == []
    assert direction_warnings(Policy(signals=[{"score": score, "better": "higher"}])) == []
    assert "better: lower`" in direction_warnings(Policy(signals=[{"score": score}]))[0]


def test_where_less_is_better_the_figures_stay_in_the_scores_own_direction():
    [signal] = decide([(0.1, 0.4)] * 100, {"score": "errors", "better": "lower"}).signals
    assert (signal.verdict, signal.delta) == ("block", 0.3)
    assert signal.lower <= 0.3 <= signal.upper


@pytest.mark.parametrize(("pair", "verdict"), [((0, 0), "approve"), ((1, 1), "inconclusive")])
def test_where_less_is_better_it_is_1_that_shows_nothing(pair, verdict):
    assert decide([pair] * 100, {"score": "errors", "better": "lower"}).verdict == verdict


@pytest.mark.parametrize("signal", [{"score": "errors", "better": "lower"}, {"score": COST}])
def test_errored_pairs_never_help(signal):
    assert decide([(0.1, 0.1), (0.1, None)] * 100, signal).verdict == "inconclusive"


def test_the_ratio_scale():
    measure = measure_of(Signal(score="x", better="lower", scale="ratio", tolerance=0.1, margin=0.1))
    assert (measure.accepted, measure.caught) == pytest.approx((log(1.1) / log(4), log(1.2) / log(4)))
    pairs = [(2, 1), (1, 2), (1, 9), (0, 0), (0, 1), (1, 0)]
    assert [measure.between(*pair) for pair in pairs] == pytest.approx([0.5, -0.5, -1, 0, -1, 1])


@pytest.mark.parametrize(("candidate", "verdict"), [(95, "approve"), (70, "block"), (300, "approve")])
def test_a_ratio_where_more_is_better(candidate, verdict):
    assert (
        decide([(100, candidate)] * 200, {"score": "rate", "scale": "ratio", "tolerance": 0.1}).verdict
        == verdict
    )


def test_usage_has_its_own_defaults_and_units():
    decision = decide([(0.002, 0.006)] * 100, {"score": COST})
    [signal] = decision.signals
    assert (signal.better, signal.scale, signal.tolerance, signal.margin) == ("lower", "ratio", 0.1, 0.1)
    assert (signal.ratio.total, signal.ratio.typical) == (3, 3)
    assert "from $0.0020 to $0.0060 (+200.0%), and the policy allows only a rise of 10%" in decision.reason
    assert decide([(1, 1.8)] * 100, {"score": COST, "tolerance": 1.5}).verdict == "approve"
    assert decide([(1, 1)] * 100, {"score": COST, "tolerance": 0}).signals[0].tolerance == 0


def test_a_scorer_of_the_same_name_wins():
    policy = Policy(signals=[{"score": COST}])
    resolved = resolve_signals(policy, [COST], [COST], scorers=[COST], directions={COST: "higher"})
    assert resolved == Policy(signals=[{"score": COST, "better": "higher"}])


@pytest.mark.parametrize("rule", ["sequential", "threshold"])
def test_a_few_runaway_cases_block_at_the_end(rule):
    decision = decide(([(1, 100)] + [(1, 0.9)] * 49) * 4, {"score": COST}, rule=rule)
    assert (decision.verdict, decision.cases_used) == ("block", 200)
    assert "(+188.2%)" in decision.reason and decision.reason.endswith("in all.")


def test_one_runaway_case_is_outgrown():
    decision = decide([(1, 21)] + [(1, 1)] * 199, {"score": COST})
    assert (decision.verdict, decision.cases_used) == ("approve", 100)


@pytest.mark.parametrize(("stop", "verdict"), [("done", "approve"), ("empty_reply", "inconclusive")])
def test_saying_nothing_is_not_approved_as_cheap(stop, verdict):
    comparison = Comparison(resolve_signals(Policy(signals=[{"score": COST}]), [COST], [COST]), [()] * 50)
    for _ in range(50):
        comparison.add(Pair("case", [{COST: 1}], [{COST: 0.1}], ["done"], [stop]))
    assert comparison.verdict == verdict
    assert ("the candidate gave no answer" in comparison.decision().reason) == (stop != "done")


@pytest.mark.parametrize(
    ("value", "signal", "cause"),
    [
        (-1, {"score": COST}, "between 0 and"),
        (12, {"score": "x", "better": "lower"}, "scale: ratio"),
        (1, {"score": COST, "minimum": 0.5}, "`within` scorer"),
        (1, {"score": "x", "better": "lower", "minimum": 0.5}, "higher is better"),
        (1, {"score": COST, "tolerance": 2.95}, "must be under 3"),
    ],
)
def test_what_cannot_be_compared_is_refused(value, signal, cause):
    with pytest.raises(InvalidInput, match=cause):
        decide([(value, value)] * 30, signal)


@pytest.mark.parametrize("rule", ["sequential", "threshold"])
def test_one_regression_blocks_at_once_and_is_named(rule):
    decision = decide(
        [(1, 1), (1, 0)] + [(0, 1)] * 98, {"score": "task"}, SAFETY, tagged={0, 1, 50}, rule=rule
    )
    [case] = decision.signals[1].regressed_cases
    assert (decision.verdict, decision.cases_used) == ("block", 2)
    assert f"on tag 'safety' got worse in 1 of 3 cases ('{case}')" in decision.reason


@pytest.mark.parametrize(
    ("last", "more", "verdict"),
    [
        ((1, 1), {}, "approve"),
        ((1, 0), {}, "block"),
        ((1, 0), {"max_regressions": 1}, "approve"),
        ((1, None), {"max_regressions": 1}, "inconclusive"),
        ((0, 0), {}, "approve"),
        ((0, 0), {"minimum": 1}, "block"),
    ],
)
def test_counted_cases_are_read_after_the_others_have_approved(last, more, verdict):
    decision = decide([(1, 1)] * 199 + [last], {"score": "task"}, SAFETY | more, tagged={3, 199})
    assert (decision.verdict, decision.cases_used) == (verdict, 200)


def test_a_count_needs_no_min_cases():
    assert decide([(1, 1)] * 3, {"score": "task", "max_regressions": 0}).verdict == "approve"


@pytest.mark.parametrize("pairs", [[(1, 0), (0, 1), (1, 1)] * 10, [(0, 0)] * 30])
def test_a_missed_minimum_blocks_where_the_rule_cannot_tell(pairs):
    assert decide(pairs, {"score": "task"}).verdict == "inconclusive"
    assert decide(pairs, {"score": "task", "minimum": 0.9}).verdict == "block"
