"""A gate in which no signal checks the answers of all cases."""

import random
from statistics import fmean

import pytest

from sluicegate import compare
from sluicegate.stats import Comparison, Pair
from sluicegate.stats.policy import Policy

COST = {"score": "usage.cost", "better": "lower", "scale": "ratio", "margin": 0.1}
CASES = 300


def gate(old_right, new_right, cases=CASES, signals=(COST,), **settings):
    """The candidate costs half. The two functions say whether each side solves a case."""
    tags = [("safety",) if case % 10 == 0 else () for case in range(cases)]
    comparison = Comparison(Policy(signals=list(signals), **settings), tags)
    for number in range(comparison.plan.pairs):
        case = number % cases
        old = {"task": float(old_right(case)), "usage.cost": 2}
        new = {"task": float(new_right(case)), "usage.cost": 1}
        comparison.add(Pair(str(case), [old], [new]))
        if comparison.finished:
            break
    return comparison.decision()


def share_approved(old_share, new_share, gates=150, **settings):
    draws = random.Random(0)
    sides = (lambda _: draws.random() < old_share), (lambda _: draws.random() < new_share)
    return fmean(gate(*sides, **settings).verdict == "approve" for _ in range(gates))


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"rule": "rounds", "cases": 30, "max_rounds": 20}])
def test_a_fall_that_the_first_cases_can_hide_is_not_approved_and_an_equal_candidate_is(settings):
    assert share_approved(0.9, 0.7, **settings) <= 0.01
    assert share_approved(0.9, 0.9, **settings) >= 0.95


def test_bad_luck_is_read_past():
    assert share_approved(0.6, 0.6, gates=60, cases=600) >= 0.95


@pytest.mark.slow
def test_a_fall_right_at_the_limit_is_rarely_approved():
    assert share_approved(0.9, 0.8, gates=60, cases=600) <= 0.1


def test_it_stops_once_the_answers_are_settled_either_way():
    same, collapsed = gate(lambda _: 1, lambda _: 1), gate(lambda _: 1, lambda _: 0)
    assert (same.verdict, collapsed.verdict) == ("approve", "inconclusive")
    assert same.cases_used < 40 and collapsed.cases_used < 40
    assert "The task score fell by 1.00" in collapsed.reason


def test_a_suite_too_small_for_the_test_goes_by_its_cases():
    assert gate(lambda _: 1, lambda case: case != 3, cases=25).verdict == "approve"
    assert gate(lambda _: 1, lambda case: case >= 5, cases=25).verdict == "inconclusive"


@pytest.mark.parametrize("others", [[], [COST]])
def test_a_signal_for_one_tag_does_not_vouch_for_the_other_cases(others):
    signals = *others, {"score": "task", "tag": "safety", "max_regressions": 0}
    assert gate(lambda _: 1, lambda case: case % 2 == 0, signals=signals).verdict == "inconclusive"
    assert gate(lambda _: 1, lambda _: 1, signals=signals).verdict == "approve"


def test_an_advisory_task_signal_switches_it_off():
    signals = COST, {"score": "task", "advisory": True}
    assert gate(lambda _: 1, lambda _: 0, signals=signals).verdict == "approve"


def test_a_gate_that_cost_blocks_blames_no_answers():
    def side(cost):
        return [{"case_id": str(n), "scores": {"task": 1, "usage.cost": cost}} for n in range(CASES)]

    decision = compare(side(1), side(4), {"signals": [COST]})
    assert decision.verdict == "block"
    assert "worse_answers" not in [guard.name for guard in decision.guards]


@pytest.mark.parametrize(("task", "expected"), [(80, "approve"), (20, "inconclusive")])
def test_compare_has_it_too_whatever_the_scale_of_task(task, expected):
    def side(task, cost):
        return [{"case_id": str(n), "scores": {"task": task, "usage.cost": cost}} for n in range(CASES)]

    assert compare(side(80, 2), side(task, 1), {"signals": [COST]}).verdict == expected
