"""What each standing of a guard does to a gate, and the guard against scores that are too low to fall."""

import pytest

from sluicegate import compare
from sluicegate.core.errors import InvalidInput
from sluicegate.stats import Comparison, Pair
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.policy import Policy


class Outside(Guard):
    name = "decoy"

    def __init__(self, stands):
        self.stands = stands

    def standing(self):
        return self.stands

    def detail(self):
        return "what it found"

    def remedy(self):
        return "what to do"


def read(guard, candidate=1, **policy):
    comparison = Comparison(Policy(**policy), [()] * 100, guards=[guard])
    for _ in range(100):
        comparison.add(Pair("case", [{"task": 1}], [{"task": candidate}]))
    return comparison


def statuses(decision):
    return {guard.name: guard.status for guard in decision.guards}


@pytest.mark.parametrize(
    ("stands", "verdict", "cases", "status"),
    [
        (None, "approve", 66, None),
        (Standing.HOLDS, "approve", 66, "passed"),
        (Standing.FAILED, "inconclusive", 66, "failed"),
        (Standing.UNMET, "inconclusive", 100, "failed"),
    ],
)
def test_a_guard_has_the_last_word_on_an_approval(stands, verdict, cases, status):
    decision = read(Outside(stands)).decision()
    assert (decision.verdict, decision.cases_used) == (verdict, cases)
    assert statuses(decision).get("decoy") == status
    if status == "failed":
        assert decision.reason.endswith(". What it found.") and decision.advice == "What to do."


@pytest.mark.parametrize("stands", [Standing.FAILED, Standing.UNMET, Standing.PENDING])
def test_a_guard_never_stands_in_the_way_of_a_block(stands):
    comparison = read(Outside(stands), candidate=0)
    assert comparison.verdict == "block"


def test_a_guard_can_fail_the_gate():
    comparison = read(Outside(Standing.VOIDS))
    assert (comparison.verdict, comparison.failure.message) == (None, "what it found; what to do")
    assert statuses(comparison.decision())["decoy"] == "failed"


def test_a_waived_guard_is_named_in_the_reason():
    decision = read(Outside(Standing.VOIDS), waive=["decoy", "decoy"]).decision()
    assert (decision.verdict, statuses(decision)["decoy"]) == ("approve", "waived")
    assert decision.reason.endswith("The guard decoy was waived, so that check was not made.")


@pytest.mark.parametrize("name", ["baseline_answers", "tag", ""])
def test_only_five_guards_can_be_waived(name):
    with pytest.raises(InvalidInput, match="low_scores"):
        compare({1: 1}, {1: 1}, {"waive": [name]})


def level(baseline, candidate, score="task", waive=(), rule="sequential", **signal):
    sides = (
        [{"case_id": n, "scores": {score: value}} for n in range(100) for _ in range(3)]
        for value in (baseline, candidate)
    )
    return compare(*sides, {"signals": [{"score": score, **signal}], "waive": waive, "rule": rule})


@pytest.mark.parametrize("rule", ["sequential", "threshold", "rounds"])
@pytest.mark.parametrize(
    ("baseline", "candidate", "signal", "status"),
    [
        (0.009, 0.009, {}, "failed"),
        (0.05, 0.05, {}, "failed"),
        (0.06, 0.06, {}, "passed"),
        (0.0, 0.06, {}, "passed"),
        (0.12, 0.12, {"tolerance": 0.1}, "failed"),
        (0.99, 0.99, {"better": "lower"}, "failed"),
        (0.0, 0.0, {"better": "lower"}, "passed"),
        (0.009, 0.009, {"scale": "ratio", "margin": 0.3}, "passed"),
        (0.0, 0.0, {"scale": "ratio", "margin": 0.3}, "failed"),
    ],
)
def test_scores_too_low_to_fall_are_not_approved(rule, baseline, candidate, signal, status):
    decision = level(baseline, candidate, rule=rule, **signal)
    assert statuses(decision)["low_scores"] == status
    assert decision.verdict == ("approve" if status == "passed" else "inconclusive")


def test_low_scores_can_be_waived_and_leaves_format_alone():
    assert level(0, 0, waive=["low_scores"]).verdict == "approve"
    assert level(0, 0, score="format").verdict == "approve"
