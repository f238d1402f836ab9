"""The two rules against worked values, recorded results and simulation."""

import json
from collections import Counter
from math import exp, sqrt
from pathlib import Path
from statistics import fmean

import pytest

from benchmarks.gate_simulation import MISTAKES, SCENARIOS, simulate
from sluicegate.core.scoring.metrics import trajectory_score
from sluicegate.stats import Comparison, Pair, case_order, compare
from sluicegate.stats.betting import BettingTest
from sluicegate.stats.policy import Policy
from tests.support.programs import public_data

RECORDED = Path(__file__).parents[1] / "data" / "gate_threshold_rule.jsonl"
RECORDED_PRECISION = 1e-4 + 1e-12  # deltas were taken from rounded means, so some are off by exactly 0.0001


def constant(score, cases):
    return dict.fromkeys(range(cases), score)


def test_worked_bets_and_wealth():
    test = BettingTest(-0.05, 0.05, 200)
    for delta, bet, wealth in [(0, 0.34616, 1.01731), (1, 0.48694, 1.53745), (-1, 0.23953, 1.18759)]:
        assert test.next_bet() == pytest.approx(bet, abs=1e-5)
        test.add(delta)
        assert exp(test.log_wealth) == pytest.approx(wealth, abs=1e-5)


def test_no_difference_approves_at_case_67():
    decision = compare(constant(1, 200), constant(1, 200))
    assert (decision.verdict, decision.cases_used, decision.cases_total) == ("approve", 67, 200)
    assert "at most 5% of the time" in decision.statistics
    assert decision.advice is None


@pytest.mark.parametrize(("min_cases", "cases_used"), [(1, 17), (20, 20)])
def test_total_failure_blocks_at_case_17_or_min_cases(min_cases, cases_used):
    decision = compare(constant(1, 200), constant(0, 200), {"min_cases": min_cases})
    assert (decision.verdict, decision.cases_used) == ("block", cases_used)
    assert "The task score fell" in decision.reason


def test_twenty_equal_cases_are_inconclusive():
    decision = compare(constant(1, 20), constant(1, 20))
    (task,) = decision.signals
    assert (decision.verdict, task.verdict) == ("inconclusive", "inconclusive")
    assert (task.lower, task.delta, task.upper) == (-0.155, 0, 0.155)


@pytest.mark.parametrize(("margin", "needed"), [(0.05, 66), (0.10, 32), (0.20, 15)])
def test_smallest_suite_for_each_margin(margin, needed):
    policy = {"signals": [{"score": "task", "margin": margin}], "min_cases": 1}
    assert compare(constant(1, needed), constant(1, needed), policy).verdict == "approve"
    assert compare(constant(1, needed - 1), constant(1, needed - 1), policy).verdict == "inconclusive"


def test_deciding_signals_share_alpha_for_a_block():
    def cases_to_block(advisory):
        signals = [{"score": "task"}, {"score": "style", "advisory": advisory}]
        sides = [[{"case_id": n, "scores": {"task": s, "style": 1}} for n in range(200)] for s in (1, 0)]
        return compare(*sides, {"signals": signals, "min_cases": 1}).cases_used

    assert cases_to_block(advisory=True) == 17
    assert cases_to_block(advisory=False) > 17


@pytest.mark.parametrize("cases", [100, 300])
def test_a_drop_of_exactly_the_tolerance_passes_the_threshold_rule(cases):
    for points in range(1, 30, 3):
        policy = {"rule": "threshold", "signals": [{"score": "task", "tolerance": points / 100}]}
        failures = cases * points // 100
        for extra, verdict in [(0, "approve"), (1, "block")]:
            candidate = {n: n >= failures + extra for n in range(cases)}
            assert compare(constant(1, cases), candidate, policy).verdict == verdict


def mean_trajectory(trajectories):
    return fmean(
        trajectory_score(
            valid_actions=parts["tac"],
            error_recovery=parts["scsr"],
            repeated_actions=parts["arr"],
            loops=parts["lcf"],
            judged=[parts["judge"], parts["iasa"], parts["egs"]],
        )
        for parts in trajectories
    )


def test_threshold_rule_matches_the_recorded_gate():
    rows = [json.loads(line) for line in RECORDED.read_text().splitlines()]
    assert len(rows) == 120
    for row in rows:
        expected, sides = row["expected"], []
        for side in ("baseline", "candidate"):
            # The recorded trajectories aren't paired by case, so each case gets their mean.
            recorded = row[f"{side}_trajectories"]
            shared = {"trajectory": mean_trajectory(recorded)} if recorded else {}
            assert shared.get("trajectory") == pytest.approx(
                expected[f"trajectory_{side}"], abs=RECORDED_PRECISION
            )
            sides.append(
                [{"case_id": n, "scores": {"task": int(s), **shared}} for n, s in enumerate(row[side])]
            )
        signals = [{"score": "task", "tolerance": row["task_tolerance"]}]
        if row["baseline_trajectories"] and row["candidate_trajectories"]:
            signals.append({"score": "trajectory", "tolerance": row["trajectory_tolerance"]})

        decision = compare(*sides, {"rule": "threshold", "signals": signals, "min_delta": row["min_delta"]})

        task = decision.signals[0]
        assert decision.verdict == ("approve" if expected["approved"] else "block")
        assert decision.candidate_is_better == expected["candidate_is_better"]
        assert (len(decision.signals) == 2) == expected["trajectory_checked"]
        assert [task.baseline, task.candidate, task.delta] == pytest.approx(
            [expected["task_baseline"], expected["task_candidate"], expected["task_delta"]],
            abs=RECORDED_PRECISION,
        )
        for signal in decision.signals:
            regressed = expected[f"{signal.score}_regressed"]
            assert (signal.verdict == "block") == regressed
            is_blamed = decision.verdict == "block" and f"{signal.score} score fell" in decision.reason
            assert is_blamed == regressed


TRIALS = 200
ALPHA_WITH_SIMULATION_ERROR = 0.05 + 2 * sqrt(0.05 * 0.95 / TRIALS)


def test_an_equal_candidate_is_rarely_blocked_and_stops_early():
    rates = simulate(SCENARIOS["0"], TRIALS, "test")
    assert rates.block <= ALPHA_WITH_SIMULATION_ERROR
    assert rates.approve >= 0.9
    assert rates.mean_cases <= 415 + 2 * 250 / sqrt(TRIALS)


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name.startswith("-0.05")])
def test_a_candidate_at_the_margin_is_rarely_approved(name):
    assert simulate(SCENARIOS[name], TRIALS, "test").approve <= ALPHA_WITH_SIMULATION_ERROR


@pytest.mark.parametrize("name", MISTAKES)
def test_the_simulated_hazards_would_fool_a_careless_gate(name):
    assert simulate(MISTAKES[name], 60, "test").approve > 0.15


@pytest.mark.parametrize(
    ("baseline", "candidate", "verdict", "least_share", "most_cases"),
    [
        ("175b_finetuning", "175b_verification", "approve", 1, 70),
        ("175b_verification", "175b_finetuning", "block", 1, 90),
        ("6b_verification", "175b_finetuning", "block", 0.95, 1319),
    ],
)
def test_gsm8k_over_200_seeds(baseline, candidate, verdict, least_share, most_cases):
    pairs = {}
    for number, line in enumerate(public_data("gsm8k_model_solutions.jsonl").read_bytes().splitlines(), 1):
        row = json.loads(line)
        sides = ([{"task": float(row[model]["is_correct"])}] for model in (baseline, candidate))
        pairs[str(number)] = Pair(str(number), *sides)
    verdicts, cases_used = Counter(), []
    for seed in range(200):
        comparison = Comparison(Policy(seed=seed), [()] * len(pairs))
        for case_id in case_order(pairs, seed):
            comparison.add(pairs[case_id])
        verdicts[comparison.verdict] += 1
        cases_used.append(comparison.cases_read)
    assert verdicts[verdict] >= least_share * 200
    assert fmean(cases_used) <= most_cases
