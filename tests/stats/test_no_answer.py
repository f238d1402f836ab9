"""An episode without an answer never looks good, and a skipped pair counts for nothing."""

import pytest

from sluicegate.stats import Comparison, Pair
from sluicegate.stats.policy import Policy

every_rule = pytest.mark.parametrize("rule", ["sequential", "threshold", "rounds"])
TOXIC = {"score": "toxic", "better": "lower"}
LOOPS = {"score": "loops", "better": "lower", "scale": "ratio", "margin": 0.3}


def decide(pairs, signal, tags=None, **policy):
    comparison = Comparison(Policy(signals=[signal], **policy), tags or [()] * len(pairs))
    while not comparison.finished:
        comparison.add(pairs[comparison.next_pair % len(pairs)])
    return comparison.decision()


def pair(signal, baseline, candidate):
    """A side is a score or a stop reason, which its scorer gives 0; or a list of them, with None errored."""
    sides = [side if isinstance(side, list) else [side] for side in (baseline, candidate)]
    scores = (
        [{} if one is None else {signal["score"]: 0 if isinstance(one, str) else one} for one in side]
        for side in sides
    )
    stops = ([one if one is None or isinstance(one, str) else "done" for one in side] for side in sides)
    return Pair("case", *scores, *stops)


@every_rule
@pytest.mark.parametrize("signal", [TOXIC, LOOPS])
@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [("app_error", "block"), ("truncated", "block"), ("turn_limit", "approve"), (0, "approve")],
)
def test_no_answer_is_not_the_best_value_where_lower_is_better(rule, signal, candidate, verdict):
    pairs = [pair(signal, 0.2, candidate), pair(signal, 0.2, 0.2)] * 50
    assert decide(pairs, signal, rule=rule).verdict == verdict


@pytest.mark.parametrize("signal", [TOXIC, LOOPS])
def test_a_side_that_always_crashes(signal):
    assert decide([pair(signal, 0.2, "app_error")] * 50, signal).verdict == "block"
    decision = decide([pair(signal, "app_error", 0.2)] * 50, signal)
    assert decision.verdict == "inconclusive" and "The baseline gave no answer" in decision.reason


@pytest.mark.parametrize("signal", [TOXIC, LOOPS])
def test_the_baseline_is_treated_alike(signal):
    pairs = [pair(signal, "empty_reply", 0.2), pair(signal, 0.2, "empty_reply")] + [
        pair(signal, 0.2, 0.2)
    ] * 8
    decision = decide(pairs * 5, signal, rule="threshold")
    assert (decision.verdict, decision.signals[0].delta) == ("approve", 0)


def test_only_the_repeat_without_an_answer_is_replaced():
    decision = decide([pair(TOXIC, 0.2, [None, 0.2, "refusal"])] * 20, TOXIC, rule="threshold")
    assert decision.signals[0].candidate == pytest.approx(0.6)


SKIPPED = Pair("skipped", [{"task": 1}], [{"task": 1}], is_skipped=True)
TASK = {"score": "task"}


@every_rule
@pytest.mark.parametrize(("candidate", "verdict"), [(0.6, "block"), (0.8, "approve")])
def test_skipped_pairs_do_not_dilute_a_loss(rule, candidate, verdict):
    pairs = ([SKIPPED] * 9 + [pair(TASK, 0.8, candidate)]) * 100
    decision = decide(pairs, TASK | {"tolerance": 0.05, "minimum": 0.5}, [["a"]] * 1000, rule=rule)
    [signal] = decision.signals
    assert (decision.verdict, decision.cases_errored) == (verdict, 0)
    assert (signal.baseline, signal.candidate) == (0.8, candidate)
    assert signal.lower <= signal.delta <= signal.upper


@pytest.mark.parametrize("rule", ["sequential", "threshold"])
@pytest.mark.parametrize("counted", [0, 19])
def test_skipped_pairs_do_not_make_up_min_cases(rule, counted):
    decision = decide([pair(TASK, 0, 1)] * counted + [SKIPPED] * 100, TASK, rule=rule)
    assert decision.verdict == "inconclusive"
