"""A criterion that falls while the mean of a rubric's criteria holds up."""

import random
from statistics import fmean

import pytest

from sluicegate import compare

JUDGE = {"score": "judge"}


def side(grades_of, cases=400, repeats=1, whole=fmean):
    """`grades_of` gives a case's grades for `correct` and `brief`."""
    results = []
    for case in [*range(cases)] * repeats:
        correct, brief = map(float, grades_of(case))
        scores = {"judge": whole([correct, brief]), "judge.correct": correct, "judge.brief": brief}
        results.append({"case_id": case, "scores": scores, "tags": ["even"] if case % 2 == 0 else []})
    return results


def wordy(case):
    return 1, 0


def curt(case):
    """Brief on a third of the cases, and wrong on those."""
    return (0, 1) if case % 3 == 0 else (1, 0)


def verdict(old, new, *signals, **policy):
    return compare(old, new, {"signals": [*signals] or [JUDGE], **policy}).verdict


def cases_used(old, new):
    return compare(old, new, {"signals": [JUDGE]}).cases_used


def means_of(results):
    return [result | {"scores": {"judge": result["scores"]["judge"]}} for result in results]


def test_brevity_does_not_buy_wrong_answers():
    decision = compare(side(wordy), side(curt), {"signals": [JUDGE]})
    assert decision.verdict == "inconclusive"
    assert [guard.name for guard in decision.guards if guard.status == "failed"] == ["criteria"]
    assert "judge.correct score got worse by 0.3" in decision.reason and "brief" not in decision.reason


def test_an_equal_or_a_better_candidate_is_approved_as_soon_as_without_criteria():
    for new in (side(wordy), side(lambda case: (1, case % 2))):
        assert verdict(side(wordy), new) == "approve"
        assert cases_used(side(wordy), new) == cases_used(means_of(side(wordy)), means_of(new))


def test_a_large_gain_does_not_end_the_gate_before_the_loss_shows():
    draws = random.Random(0)
    candidates = (side(lambda case: (draws.random() > 0.25, 1), cases=200) for _ in range(20))
    assert {verdict(side(wordy, cases=200), new) for new in candidates} == {"inconclusive"}


def test_the_noise_of_many_criteria_in_a_small_suite_holds_little_back():
    draws = random.Random(0)

    def noisy():
        rows = [{f"judge.{n}": float(draws.random() < 0.75) for n in range(8)} for _ in range(60)]
        return [{"case_id": n, "scores": {"judge": fmean(row.values()), **row}} for n, row in enumerate(rows)]

    gates, signal = [(noisy(), noisy()) for _ in range(40)], JUDGE | {"margin": 0.1}
    guarded = sum(verdict(old, new, signal) == "approve" for old, new in gates)
    unguarded = sum(verdict(means_of(old), means_of(new), signal) == "approve" for old, new in gates)
    assert guarded >= unguarded - 2 >= 25


def test_under_rounds():
    old, new = side(wordy, 30, 10), side(curt, 30, 10)
    assert verdict(old, new, rule="rounds") == "inconclusive"
    assert verdict(old, old, rule="rounds") == "approve"


def test_criteria_that_first_appear_late_are_watched_too():
    def late(grades_of):
        plain = {"scores": {"judge": 0.5}}
        return [result | plain if result["case_id"] % 10 else result for result in side(grades_of, 1000)]

    assert verdict(late(wordy), late(lambda case: (0, 1)), early_stop=False) == "inconclusive"


def test_where_lower_is_better_a_rise_is_the_loss():
    lower = JUDGE | {"better": "lower"}
    decision = compare(side(wordy), side(curt), {"signals": [lower]})
    assert decision.verdict == "inconclusive" and "judge.brief score got worse" in decision.reason
    assert verdict(side(wordy), side(lambda case: (0, 0)), lower) == "approve"


def test_a_signal_on_a_tag_watches_the_criteria_of_that_tag():
    on_even = JUDGE | {"tag": "even"}
    assert verdict(side(wordy), side(lambda case: (case % 2, 1 - case % 2)), on_even) == "inconclusive"
    assert verdict(side(wordy), side(lambda case: (1 - case % 2, case % 2)), on_even) == "approve"


@pytest.mark.parametrize(
    ("signals", "expected"),
    [
        ([JUDGE, {"score": "judge.correct", "advisory": True}], "approve"),
        ([JUDGE, {"score": "judge.correct"}], "block"),
        ([JUDGE | {"tolerance": 0.4}], "approve"),
    ],
)
def test_the_policy_can_say_what_a_criterion_may_lose(signals, expected):
    assert verdict(side(wordy), side(curt), *signals) == expected


def test_a_score_that_is_no_mean_of_its_criteria_has_weighed_them_already():
    old, new = (side(grades_of, whole=lambda grades: 0.8) for grades_of in (wordy, curt))
    assert verdict(old, new) == "approve"


def test_nor_does_it_read_on_because_that_score_sometimes_equals_the_mean():
    weighed = side(lambda case: (1, case % 10 == 0), whole=max)
    assert cases_used(weighed, weighed) == cases_used(means_of(weighed), means_of(weighed))


def test_more_cases_are_advised_only_where_the_loss_may_be_chance():
    slight = side(lambda case: (0, 1) if case < 10 else (1, case < 30), cases=60)
    assert "add cases" in compare(side(wordy, cases=60), slight, {"signals": [JUDGE]}).advice
    assert "add cases" not in compare(side(wordy), side(curt), {"signals": [JUDGE]}).advice
