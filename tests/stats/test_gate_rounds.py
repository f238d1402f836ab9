"""The rule `rounds`: a verdict on a small suite's own cases."""

from itertools import islice
from random import Random

import pytest

from benchmarks.signal_simulation import ROUNDS, pair_of
from sluicegate import InvalidInput, Policy, compare
from sluicegate.stats import Comparison, Pair, reach_warning
from sluicegate.stats.advice import PairCost
from sluicegate.stats.betting import RoundsTest
from sluicegate.wording.command_line import with_flags


def side(cases, repeats, score=lambda case, repeat: 1):
    return [
        {"case_id": case, "scores": {"task": score(case, repeat)}}
        for case in range(cases)
        for repeat in range(repeats)
    ]


def play(pair_at, cases=50, **policy):
    comparison = Comparison(Policy(rule="rounds", **policy), [()] * cases)
    while not comparison.finished:
        comparison.add(pair_at(comparison.pairs_read))
    return comparison


def test_the_worked_values():
    test = RoundsTest(-0.05, 0.05, cases=4, margin=0.05)
    for values, expected in [
        ([0, 1, -1, 0], (0.33333, -0.05112)),
        ([0, 1, 0, 0], (0.24, 0.22226)),
        ([0, 1, -1, -1], (0.252, -0.0455)),
    ]:
        assert not test.rejects(values)
        assert (test.bet, test.log_wealth) == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize(("cases", "rounds"), [(20, 5), (50, 2)])
def test_equal_sides_are_approved_on_these_cases(cases, rounds):
    decision = compare(side(cases, 10), side(cases, 10), {"rule": "rounds"})
    assert (decision.verdict, decision.rounds_used, decision.cases_used) == ("approve", rounds, cases)
    assert f"after {rounds} rounds on these {cases} cases" in decision.reason


def test_evidence_counts_only_at_the_end_of_a_round():
    """The first half of each round is all gains, and the second all losses."""
    test = RoundsTest(0, 0.05, cases=200, margin=0.05)
    assert not test.rejects(([1] * 100 + [-1] * 100) * 20)


def test_no_result_is_read_twice():
    decision = compare(side(20, 10), side(20, 10, lambda _, repeat: repeat == 0), {"rule": "rounds"})
    assert (decision.verdict, decision.rounds_used, decision.signals[0].candidate) == ("block", 2, 0.5)


@pytest.mark.parametrize(("repeats", "policy"), [(1, {}), (4, {}), (6, {"max_rounds": 7})])
def test_results_whose_repeats_do_not_suffice_are_refused(repeats, policy):
    with pytest.raises(InvalidInput, match=f"the candidate has {repeats} result"):
        compare(side(20, 10), side(20, repeats), {"rule": "rounds", **policy})


@pytest.mark.parametrize("name", ROUNDS)
def test_the_benchmark_decides_as_a_gate_does(name):
    scenario = ROUNDS[name]
    for seed in range(4):
        pairs = [pair_of(*scores) for scores in islice(scenario.play(Random(seed)), 2000)]
        comparison = play(pairs.__getitem__, len(scenario.baseline))
        assert (comparison.verdict, comparison.pairs_read) == scenario.gate(Random(seed))


@pytest.mark.parametrize("name", [name for name in ROUNDS if name.startswith("5 points")])
def test_a_candidate_at_the_margin_is_seldom_approved(name):
    random = Random(name)
    assert sum(ROUNDS[name].gate(random)[0] == "approve" for _ in range(100)) <= 5


def test_min_cases_counts_pairs():
    assert play(lambda _: pair_of(False, True), cases=3, min_cases=30).decision().rounds_used == 10


def test_running_out_of_rounds_names_the_flags_and_their_cost():
    comparison = play(lambda n: pair_of(n % 7 != 0, n % 7 != 1), max_rounds=2)
    advice = comparison.decision(PairCost(tokens=100, cost_usd=0.01)).advice
    assert "`max_rounds: 10`. That needs at most a further 800 episodes, about $4.00" in advice
    assert "--paired-seeds" in with_flags(advice) and "margin" not in advice
    assert "needs 5" in reach_warning(Policy(rule="rounds", max_rounds=4), [()] * 20)


@pytest.mark.parametrize(
    ("pair", "cause", "rounds"),
    [
        (pair_of(False, False), "is 0 for both sides", 2),
        (pair_of(True, None), "the candidate has no figure", 1),
        (Pair("case", [{"task": 0}], [{"task": 0}], ["truncated"], ["done"]), "gave no answer", 2),
    ],
)
def test_a_guard_that_further_rounds_cannot_lift_ends_the_gate(pair, cause, rounds):
    decision = play(lambda _: pair).decision()
    assert (decision.verdict, decision.rounds_used) == ("inconclusive", rounds)
    assert cause in decision.reason


@pytest.mark.parametrize(("minimum", "verdict"), [(0.8, "approve"), (0.81, "block")])
def test_a_minimum_goes_by_the_rounds_read(minimum, verdict):
    signals = [{"score": "task", "minimum": minimum}]
    decision = play(lambda n: pair_of(n % 5 > 0, n % 5 > 0), signals=signals).decision()
    assert (decision.verdict, decision.rounds_used) == (verdict, 2)


def test_a_share_of_alpha_delays_only_blocks():
    def pairs_read(pair, share):
        comparison = Comparison(Policy(min_cases=1), [()] * 200, block_share=share)
        while not comparison.finished:
            comparison.add(pair)
        return comparison.pairs_read

    assert pairs_read(pair_of(True, True), 0.2) == pairs_read(pair_of(True, True), 1)
    assert pairs_read(pair_of(True, False), 0.2) > pairs_read(pair_of(True, False), 1)
