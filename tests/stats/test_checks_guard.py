"""Checks that collapse in the cases that both sides fail."""

import random

from sluicegate import compare


def side(right_in):
    """Of the fields `a`, `b` and `c`, those that `right_in` gives for a case are right."""
    rights = [right_in(case) for case in range(300)]
    return [
        {"case_id": case, "scores": {"task": len(right) == 3} | {f"check.{f}": f in right for f in "abc"}}
        for case, right in enumerate(rights)
    ]


OLD = side(lambda case: "abc" if case % 4 == 0 else "ab")
RUINED = side(lambda case: "abc" if case % 4 == 0 else "")
TASK = {"score": "task"}


def test_a_candidate_that_ruins_the_other_fields_is_not_approved():
    decision = compare(OLD, RUINED, {"signals": [TASK]})
    assert decision.verdict == "inconclusive"
    [guard] = [guard for guard in decision.guards if guard.status == "failed"]
    assert guard.name == "checks" and "75% of 300 pairs, check.a and check.b got worse" in guard.detail


def test_an_equal_or_a_better_candidate_is():
    assert compare(OLD, OLD, {"signals": [TASK]}).verdict == "approve"
    assert compare(RUINED, OLD, {"signals": [TASK]}).verdict == "approve"


def test_fields_that_go_wrong_by_chance_hold_nothing_back():
    draws = random.Random(0)

    def noisy(case):
        return "abc" if case % 4 == 0 else [field for field in "ab" if draws.random() < 0.5]

    assert {compare(side(noisy), side(noisy), {"signals": [TASK]}).verdict for _ in range(20)} == {"approve"}


def test_an_advisory_signal_says_that_a_check_does_not_matter():
    advisory = [{"score": f"check.{field}", "advisory": True} for field in "ab"]
    assert compare(OLD, RUINED, {"signals": [TASK, *advisory]}).verdict == "approve"
