"""A pairwise judge's noise shrinks a loss, and must not get it approved."""

import pytest

from benchmarks.pairwise_simulation import NAME, POLICY, ROWS
from benchmarks.simulation import measure
from sluicegate.stats import Comparison, Pair


def judged(share, orders_differ):
    return Pair("case", [{NAME: 1 - share}], [{NAME: share}], orders_differ=orders_differ)


TIE, SPLIT, HALF_LOST, LOST = judged(0.5, 0), judged(0.5, 1), judged(0.25, 1), judged(0, 0)


def decide(pairs, **policy):
    comparison = Comparison(POLICY.model_copy(update=policy), [()] * len(pairs), pairwise=NAME)
    while not comparison.finished:
        comparison.add(pairs[comparison.next_pair % len(pairs)])
    decision = comparison.decision()
    return decision, {guard.name: guard.status for guard in decision.guards}.get("judge_noise")


@pytest.mark.parametrize("policy", [{}, {"rule": "rounds", "max_rounds": 1}])
def test_the_guard_fails_when_only_the_charge_keeps_the_gate_from_approval(policy):
    decision, status = decide([SPLIT] * 50, **policy)
    assert (decision.verdict, status) == ("inconclusive", "failed")
    assert "answer in 100% of the pairs, which could hide a drop of 0.1" in decision.reason
    assert decision.advice.startswith("Use a stronger judge")
    for pairs, waive, expected in (([TIE] * 50, [], "passed"), ([SPLIT] * 50, ["judge_noise"], "waived")):
        decision, status = decide(pairs, waive=waive, **policy)
        assert (decision.verdict, status) == ("approve", expected)


def test_ruling_out_half_the_margin_will_do():
    decision, status = decide([SPLIT] * 200)
    assert (decision.verdict, status) == ("approve", "passed")
    assert 60 < decision.cases_used < 75 and decision.signals[0].evidence[-1].approve >= 1


def test_the_guard_is_not_blamed_for_too_few_cases():
    decision, status = decide([SPLIT] * 25)
    assert (decision.verdict, status) == ("inconclusive", None)


def test_a_loss_that_the_plain_test_would_pass_can_still_be_blocked():
    pairs = [SPLIT] * 40 + [HALF_LOST, LOST] * 50
    assert decide(pairs, waive=["judge_noise"])[0].verdict == "approve"
    assert decide(pairs)[0].verdict == "block"


@pytest.mark.parametrize(
    ("row", "least", "most"),
    [("Noisy judge, -0.10", 0, 0.1), ("Noisy judge, equal", 0.6, 1), ("Careful judge, equal", 0.85, 1)],
)
def test_simulated_rates(row, least, most):
    assert least <= measure(ROWS[row], 40, row).approve <= most
