"""Policies, results and the order of cases."""

import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.stats import (
    CaseResult,
    Comparison,
    ResultSet,
    case_order,
    compare,
    first_difference,
    pair_results,
    resolve_signals,
)
from sluicegate.stats.policy import Policy

ONE = {"a": 1}


def row(case_id="a", tags=(), **scores):
    return {"case_id": case_id, "scores": scores, "tags": tags}


def test_case_order_never_changes():
    assert "".join(case_order("abcdefgh", 0)) == "hfgdacbe"
    assert "".join(case_order("hgfedcba", 0)) == "hfgdacbe"
    assert "".join(case_order("abcdefgh", 1)) == "dgafebhc"


@pytest.mark.parametrize(
    ("baseline", "candidate", "step"),
    [("", "", None), ("ab", "ab", None), ("ab", "xb", 1), ("abc", "abx", 3), ("ab", "abc", 3), ("a", "", 1)],
)
def test_first_difference(baseline, candidate, step):
    assert first_difference(baseline, candidate) == step


def test_default_signals_follow_what_both_sides_can_produce():
    both = ["task", "trajectory", "style"]
    signals = resolve_signals(Policy(), both, both).signals
    assert [(s.score, s.tolerance, s.margin) for s in signals] == [
        ("task", 0, 0.05),
        ("trajectory", 0.05, 0.05),
    ]
    assert [signal.score for signal in resolve_signals(Policy(), ["task"], both).signals] == ["task"]


def test_an_advisory_signal_needs_only_one_side():
    policy = Policy(signals=[{"score": "task"}, {"score": "style", "advisory": True}])
    assert resolve_signals(policy, ["task"], ["task", "style"]) == policy
    with pytest.raises(InvalidInput, match=r"policy\.signals\.1\.score: .*'style'; choose from task"):
        resolve_signals(policy, ["task"], ["task"])


def test_every_form_of_results_gives_the_same_decision():
    scores = {n: n % 3 > 0 for n in range(100)}
    rows = [row(n, task=score) for n, score in scores.items()]
    decision = compare(scores, scores)
    assert decision.verdict == "approve"
    assert compare(rows, reversed(rows), {}) == decision
    assert (
        compare([CaseResult(**r) for r in rows], {str(n): s for n, s in scores.items()}, Policy()) == decision
    )


def test_repeats_are_grouped_and_either_side_may_tag():
    baseline = [row("a", ["x"], task=1), row("b", task=1), row("a")]
    candidate = [row("b", task=0), row("a", ["y"], task=0)]
    _, pairs, tags = pair_results(
        ResultSet(baseline, "baseline"), ResultSet(candidate, "candidate"), Policy()
    )
    assert [pair.case_id for pair in pairs] == case_order("ab", 0)
    assert {
        pair.case_id: (pair.baseline, set(of_case)) for pair, of_case in zip(pairs, tags, strict=True)
    } == {
        "a": ([{"task": 1}, {}], {"x", "y"}),
        "b": ([{"task": 1}], set()),
    }


def test_scores_that_are_not_signals_may_have_any_range():
    results = [row(n, task=1, tokens=900) for n in range(70)]
    assert compare(results, results).verdict == "approve"


def test_a_bad_score_is_refused_even_after_the_point_where_the_verdict_falls():
    good = {str(n): 1 for n in range(200)}
    with pytest.raises(InvalidInput, match="between 0 and 1"):
        compare(good, good | {case_order(good, 0)[-1]: 2})


@pytest.mark.parametrize(
    ("baseline", "candidate", "field", "words"),
    [
        ([], ONE, "baseline.results", "no results"),
        (None, ONE, "baseline.results", "not NoneType"),
        ("results.csv", ONE, "baseline.results", "not str"),
        (ONE, [1], "candidate.results.0", "must be an object"),
        (ONE, [{"scores": {}}], "candidate.results.0.case_id", "required"),
        (ONE, [row(True, task=1)], "candidate.results.0.case_id", "string"),
        (ONE, [row(task=float("nan"))], "candidate.results.0.scores.task", "finite"),
        (ONE, {"a": "good"}, "candidate.results.a.scores.task", "number"),
        ({"a": 85}, ONE, "baseline.results", "score 'task' of case 'a' is 85"),
        (ONE, {"b": 1}, "candidate.results", "lacks 1 case ('a') and alone has 1 case ('b')"),
        (ONE, [row(accuracy=1)], "policy.signals.0.score", "choose from accuracy"),
        ([row(task=1, trajectory=1)], ONE, "policy.signals", "only the baseline has the score 'trajectory'"),
    ],
)
def test_bad_results_name_the_field_and_cause(baseline, candidate, field, words):
    with pytest.raises(InvalidInput) as refusal:
        compare(baseline, candidate)
    assert refusal.value.field == field
    assert words in refusal.value.message


@pytest.mark.parametrize(
    ("signals", "field", "words"),
    [
        ([], "policy.signals", "at least 1"),
        ([{"score": "task", "advisory": True}], "policy.signals", "every signal is advisory"),
        ([{"score": "task"}, {"score": "task", "margin": 0.1}], "policy.signals", "listed twice"),
        ([{"score": "task", "tolerance": 0.5, "margin": 0.5}], "policy.signals.0", "must be under 1"),
        ([{"score": "task", "tag": "saftey"}], "policy.signals.0.tag", "did you mean 'safety'"),
    ],
)
def test_bad_signals_name_the_field_and_cause(signals, field, words):
    with pytest.raises(InvalidInput) as refusal:
        compare([row(tags=["safety"], task=1)], ONE, {"signals": signals})
    assert refusal.value.field == field
    assert words in refusal.value.message


def test_a_gate_needs_a_case():
    with pytest.raises(InvalidInput, match="at least one case"):
        Comparison(Policy(), [])
