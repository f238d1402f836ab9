"""Run summaries: known values, and the intervals' coverage by simulation."""

from itertools import combinations
from math import exp
from random import Random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.core.scoring.summary import RunScores, Summary, summarize


def summary_of(cases, name="task"):
    """Each case is a list of its repeats' scores, with None for an error."""
    episodes = (
        (str(number), (), {} if score is None else {name: score})
        for number, repeats in enumerate(cases)
        for score in repeats
    )
    return summarize(episodes).scores[name]


@pytest.mark.parametrize(
    ("passes", "cases", "lower", "upper"),
    [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (20, 20, 0.8389, 1), (1, 1, 0.2065, 1)],
)
def test_passes_and_failures_get_wilsons_interval(passes, cases, lower, upper):
    score = summary_of([[1]] * passes + [[0]] * (cases - passes))
    assert [score.mean, score.lower, score.upper] == pytest.approx([passes / cases, lower, upper], abs=1e-4)
    assert (score.pass_at_k, score.pass_hat_k) == (None, None)


def test_identical_repeats_do_not_narrow_the_interval():
    once, often = (summary_of([[1] * repeats, [0] * repeats] * 10) for repeats in (1, 8))
    assert (often.lower, often.upper, often.count) == (once.lower, once.upper, 160)


def test_cases_weigh_the_same_and_errors_stay_in_the_counts():
    score = summary_of([[1, 1, 1], [0, None, None], [None, None, None]])
    assert (score.mean, score.count, score.missing) == (0.5, 4, 5)


def test_pass_rates_are_the_mean_over_every_choice_of_k_tries():
    cases = [[1, 0, 0, 1], [0.9, 0, 0, 0], [1, 1, 1, 1], [1, 0, 0.5, 1, 1]]
    score = summary_of(cases)
    for rates, passed in [(score.pass_at_k, any), (score.pass_hat_k, all)]:
        assert rates == pytest.approx(
            {
                k: fmean(fmean(passed(s == 1 for s in tries) for tries in combinations(c, k)) for c in cases)
                for k in range(1, 5)
            }
        )


def test_histogram_edges():
    scores = [0, 0.099, 0.1, 0.3, 0.7 + 0.1, 0.9, 1]
    assert summary_of([[score] for score in scores]).histogram == [2, 1, 0, 1, 0, 0, 0, 0, 1, 2]


def test_counts_are_not_treated_as_shares():
    score = summary_of([[1, 1]] * 5, "loops")
    assert 0 < score.lower < 1 < score.upper
    assert (score.histogram, score.pass_at_k) == (None, None)
    assert summary_of([[7]], "tokens").upper is None


def test_tags():
    episodes = [("a", ["x", "y"], {"task": 1}), ("b", ["x"], {"task": 0}), ("c", ["x", "z"], {})]
    by_tag = summarize(episodes).by_tag
    assert (by_tag["x"]["task"].mean, by_tag["x"]["task"].missing) == (0.5, 1)
    assert (by_tag["y"]["task"].mean, by_tag["z"]) == (1, {})


def test_only_the_commonest_tags_are_kept():
    by_tag = summarize((str(n), [f"own-{n}", "shared"], {"task": 1}) for n in range(200)).by_tag
    assert len(by_tag) == 50
    assert by_tag["shared"]["task"].count == 200


def test_the_worst_tags_are_kept_too_and_all_are_ranked():
    scores = RunScores((str(n), [f"own-{n:03}"], {"task": int(n != 150), "loops": n}) for n in range(200))
    assert scores.summary().by_tag["own-150"]["task"].mean == 0
    assert list(scores.ranked("task"))[:2] == ["own-150", "own-000"]
    assert list(scores.ranked("loops")) == [f"own-{n:03}" for n in reversed(range(200))]


def test_an_empty_run():
    assert summarize([]) == Summary(scores={}, by_tag={})


def repeats_of_one_difficulty(random):
    chance = random.betavariate(0.5, 0.5)
    return [random.random() < chance for _ in range(4)]


@pytest.mark.parametrize("cases", [5, 20, 100])
@pytest.mark.parametrize(
    ("name", "mean", "draw"),
    [
        ("task", 0.5, lambda random: [random.random() < 0.5]),
        ("task", 0.95, lambda random: [random.random() < 0.95]),
        ("task", 0.5, repeats_of_one_difficulty),
        ("trajectory", 0.8, lambda random: [random.betavariate(8, 2)]),
        ("trajectory", 0.855, lambda random: [0.9 * (random.random() < 0.95)]),
        ("loops", 1 / (exp(2.4) - 1), lambda random: [int(random.expovariate(2.4))]),
        ("path_distance", 1 / (exp(0.25) - 1), lambda random: [int(random.expovariate(0.25))]),
        ("reward", -2, lambda random: [random.gauss(-2, 3)]),
    ],
)
def test_coverage(name, mean, draw, cases):
    random = Random(0)
    scores = [summary_of([draw(random) for _ in range(cases)], name) for _ in range(400)]
    assert fmean(score.lower <= mean <= score.upper for score in scores) >= 0.9


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.floats() | st.floats(0, 1))))
def test_any_scores_give_a_summary_that_json_can_hold(episodes):
    summary = summarize((case_id, ["tag"], {"score": value}) for case_id, value in episodes)
    assert Summary.model_validate_json(summary.model_dump_json()) == summary
    for score in summary.scores.values():
        assert score.count + score.missing == len(episodes)
        assert score.lower is None or score.lower <= score.mean <= score.upper
