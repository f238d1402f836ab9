"""The gate fails closed, and says what would settle it."""

import re
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.core.errors import InvalidInput
from sluicegate.stats import Comparison, Decision, Pair, reach_warning
from sluicegate.stats.policy import Policy
from sluicegate.wording.command_line import with_flags

both_rules = pytest.mark.parametrize("rule", ["sequential", "threshold"])


def pair(baseline, candidate):
    """Each side is a `task` score, None for an error, a dict of scores, or a list of those for repeats."""

    def repeats(side):
        tries = side if isinstance(side, list) else [side]
        return [one if isinstance(one, dict) else {} if one is None else {"task": one} for one in tries]

    return Pair("case", repeats(baseline), repeats(candidate))


def decide(scores, tags=None, **policy):
    comparison = Comparison(Policy(**policy), tags or [()] * len(scores))
    for sides in scores:
        comparison.add(pair(*sides))
    return comparison.decision()


def task(**fields):
    return [{"score": "task", **fields}]


@both_rules
@pytest.mark.parametrize("sides", [(0, 1), (1, 0)])
def test_fewer_than_min_cases_is_inconclusive(rule, sides):
    decision = decide([sides] * 19, rule=rule)
    assert (decision.verdict, decision.signals[0].verdict) == ("inconclusive", "inconclusive")
    assert "min_cases" in decision.reason
    assert decision.advice.startswith("Add about 1 more case (20 in all)")


@both_rules
def test_both_sides_at_zero_is_inconclusive_even_if_another_signal_passes(rule):
    scores = {"task": 0, "trajectory": 0.9}
    decision = decide([(scores, scores)] * 200, rule=rule, signals=[*task(), {"score": "trajectory"}])
    assert [signal.verdict for signal in decision.signals] == ["inconclusive", "approve"]
    assert decision.verdict == "inconclusive"
    assert "The task score is 0 for both sides" in decision.reason


def test_a_hard_suite_is_read_on_until_enough_is_solved():
    decision = decide([(0, 0)] * 150 + [(1, 1)] * 50)
    assert (decision.verdict, decision.cases_used) == ("approve", 158)


@both_rules
@pytest.mark.parametrize("sides", [(None, 1), (0, None), (1, None), (None, None), ([], 1)])
def test_a_side_without_scores_gets_no_verdict(rule, sides):
    decision = decide([sides] * 200, rule=rule)
    assert (decision.verdict, decision.cases_errored) == ("inconclusive", 200)
    assert decision.advice == "Retry the errored episodes."
    assert (decision.signals[0].delta, decision.signals[0].lower) == (None, None)


@both_rules
def test_errors_that_could_change_the_verdict_ask_for_a_retry(rule):
    decision = decide([(1, None)] * 5 + [(1, 1)] * 85, rule=rule)
    assert (decision.verdict, decision.cases_errored) == ("inconclusive", 5)
    assert "5 of 90 cases errored" in decision.reason
    assert decision.advice == "Retry the errored episodes."


@both_rules
@pytest.mark.parametrize(("others", "verdict"), [((0, 1), "approve"), ((1, 0), "block")])
def test_errors_that_cannot_change_the_verdict_do_not_delay_it(rule, others, verdict):
    assert decide([(1, None), (None, 0)] + [others] * 98, rule=rule).verdict == verdict


def test_errored_repeats_are_filled_in_one_by_one():
    scores = [([1] * 4, [1, 1, 1, None])] * 20
    assert decide(scores, rule="threshold", signals=task(tolerance=0.25)).verdict == "approve"
    assert decide(scores, rule="threshold", signals=task(tolerance=0.24)).verdict == "inconclusive"


def test_repeats_are_not_cases():
    assert decide([([1] * 10, [1] * 10)] * 20).verdict == "inconclusive"


@both_rules
@pytest.mark.parametrize(("minimum", "verdict"), [(0.6, "approve"), (0.7, "approve"), (0.71, "block")])
def test_minimum(rule, minimum, verdict):
    decision = decide([(0.7, 0.7)] * 200, rule=rule, signals=task(minimum=minimum))
    assert decision.verdict == verdict
    assert ("under the minimum" in decision.reason) == (verdict == "block")


@both_rules
def test_errors_never_help_a_candidate_reach_the_minimum(rule):
    decision = decide([(0, 1), (0, None)] * 50, rule=rule, signals=task(minimum=0.8))
    assert (decision.verdict, decision.advice) == ("inconclusive", "Retry the errored episodes.")


def test_a_lucky_start_does_not_pass_the_minimum():
    scores = [(0.81, 0.81)] * 100 + [(0.5, 0.5)] * 100
    assert decide(scores).cases_used == 67
    assert decide(scores, signals=task(minimum=0.8)).verdict == "block"


@pytest.mark.parametrize(("score", "verdict"), [(1, "approve"), (0.2, "block")])
def test_a_clear_minimum_still_stops_early(score, verdict):
    decision = decide([(score, score)] * 200, signals=task(minimum=0.6))
    assert (decision.verdict, decision.cases_used) == (verdict, 67)


@both_rules
def test_a_tagged_signal_catches_what_the_mean_hides(rule):
    scores, tags = [(1, 0), (0, 1), (0, 1), (1, 1)] * 100, [["safety"], [], [], []] * 100
    decision = decide(scores, tags, rule=rule, signals=task() + task(tag="safety"))
    assert decision.verdict == "block"
    assert "task score on tag 'safety' fell" in decision.reason
    assert decision.signals[1].delta == -1
    assert decision.candidate_is_better


def test_a_signal_with_fewer_than_min_cases_can_block_but_not_approve():
    tags = [["safety"]] * 5 + [[]] * 95
    policy = {"rule": "threshold", "signals": task(tag="safety")}
    assert decide([(1, 0)] * 100, tags, **policy).verdict == "block"
    decision = decide([(1, 1)] * 100, tags, **policy)
    assert decision.verdict == "inconclusive"
    assert "lower `min_cases`" in decision.advice
    assert "has 5 cases and min_cases is 20" in reach_warning(Policy(**policy), tags)
    assert decide([(1, 1)] * 100, tags, **policy, min_cases=5).verdict == "approve"


@both_rules
def test_advisory_signals_are_reported_but_never_decide(rule):
    signals = [*task(), {"score": "style", "advisory": True}, {"score": "tone", "advisory": True}]
    sides = {"task": 1, "style": 1, "tone": 0.5}, {"task": 1, "style": 0}
    decision = decide([sides] * 100, rule=rule, signals=signals)
    assert (decision.verdict, decision.cases_errored) == ("approve", 0)
    assert [signal.verdict for signal in decision.signals] == ["approve", "block", "inconclusive"]
    assert (decision.signals[2].baseline, decision.signals[2].candidate) == (0.5, None)


def test_without_early_stop_every_case_is_read():
    comparison = Comparison(Policy(early_stop=False), [()] * 200)
    for _ in range(200):
        assert not comparison.finished
        assert comparison.decision().verdict is None
        comparison.add(pair(1, 0))
    assert (comparison.decision().verdict, comparison.decision().cases_used) == ("block", 200)


@pytest.mark.parametrize("score", [float("nan"), float("inf"), -0.1, 1.1])
def test_a_score_out_of_range_is_refused_and_not_read(score):
    comparison = Comparison(Policy(), [()] * 30)
    before = comparison.decision()
    with pytest.raises(InvalidInput, match="between 0 and 1"):
        comparison.add(pair(1, [1, score]))
    assert comparison.decision() == before


def test_evidence_is_thinned_and_ends_at_the_crossing():
    decision = decide([(1, 1)] * 5000, signals=task(margin=0.001))
    *earlier, last = decision.signals[0].evidence
    assert 50 <= len(earlier) < 100
    assert all(point.approve < 1 for point in earlier[:-1])
    assert (last.cases, last.approve >= 1) == (decision.cases_used, True)


def test_following_the_advice_settles_the_gate():
    advice = decide([(1, 1)] * 21).advice
    assert "45 more cases (66 in all)" in advice
    assert "repeats" not in advice
    noisy = [(1, 0), (0, 1)] + [(1, 1)] * 8
    doubtful = decide(noisy * 10)
    reason, advice = doubtful.reason, doubtful.advice
    assert "repeats" in advice
    assert "margin" not in advice
    drop = float(re.search(r"A drop of up to ([\d.]+) is still possible", reason)[1])
    assert drop == -decide(noisy * 10).signals[0].lower
    cases = int(re.search(r"(\d+) in all", advice)[1])
    assert decide(noisy * (cases // 10)).verdict == "approve"


def test_reach_warning():
    assert reach_warning(Policy(), [()] * 66) is None
    assert "has 65 cases and needs 66" in reach_warning(Policy(), [()] * 65)
    warning = reach_warning(Policy(), [()] * 20)
    assert "--rule rounds" in with_flags(warning) and "margin" not in warning
    assert "needs 100" in reach_warning(Policy(min_cases=100), [()] * 30)
    assert "over a million" in reach_warning(Policy(signals=task(margin=1e-300)), [()] * 30)
    assert reach_warning(Policy(rule="threshold"), [()] * 20) is None
    advisory = Policy(signals=task() + task(tag="rare", advisory=True))
    assert reach_warning(advisory, [["rare"]] + [[]] * 99) is None


@pytest.mark.parametrize(("margin", "alpha"), [(0.001, 0.05), (0.01, 0.001), (0.3, 0.5), (0.9, 1e-12)])
def test_the_warning_names_a_suite_that_is_large_enough(margin, alpha):
    policy = Policy(signals=task(margin=margin), alpha=alpha, min_cases=1)
    needed = int(re.search(r"needs ([\d,]*\d)", reach_warning(policy, [()]))[1].replace(",", ""))
    assert reach_warning(policy, [()] * needed) is None


@st.composite
def gates(draw):
    """A policy, and scores drawn from a few kinds of pair so that every verdict turns up."""
    side = st.lists(st.sampled_from([0, 0.3, 1, 1, 1, None]), min_size=1, max_size=2)
    kinds = draw(st.lists(st.tuples(side, side), min_size=1, max_size=4))
    scores = Random(draw(st.integers())).choices(kinds, k=draw(st.integers(1, 80)))
    signal = task(
        tolerance=draw(st.sampled_from([0, 0.1])),
        margin=draw(st.sampled_from([1e-300, 0.05, 0.3, 0.89])),
        minimum=draw(st.sampled_from([None, 0, 0.5, 1])),
    )
    rule = draw(st.sampled_from(["sequential", "threshold"]))
    return scores, {"rule": rule, "signals": signal, "min_cases": draw(st.sampled_from([1, 20]))}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(gates(), st.integers(1, 40))
def test_the_decision_does_not_depend_on_when_it_is_asked_for(gate, batch):
    scores, policy = gate
    comparison = Comparison(Policy(**policy), [()] * len(scores))
    for position, sides in enumerate(scores):
        if position % batch == 0:
            assert (comparison.decision().verdict is not None) == comparison.finished
        comparison.add(pair(*sides))
    decision = comparison.decision()
    assert decision == decide(scores, **policy) == Decision.model_validate_json(decision.model_dump_json())
    assert (decision.advice is not None) == (decision.verdict == "inconclusive")
    signal = decision.signals[0]
    assert signal.delta is None or -1 <= signal.lower <= signal.delta <= signal.upper <= 1


@settings(derandomize=True, deadline=None, max_examples=200)
@given(gates(), st.sampled_from([0, 1]), st.sampled_from([0, 1]))
def test_a_threshold_verdict_holds_however_the_errors_would_have_come_out(gate, old, new):
    scores, policy = gate
    policy["rule"] = "threshold"
    filled = [
        ([old if s is None else s for s in baseline], [new if s is None else s for s in candidate])
        for baseline, candidate in scores
    ]
    assert decide(scores, **policy).verdict in ("inconclusive", decide(filled, **policy).verdict)
