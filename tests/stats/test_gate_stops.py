"""Episodes that a limit or a refusal ended must not decide a gate in silence."""

import pytest

from sluicegate import compare
from sluicegate.core.scoring.summary import summarize
from sluicegate.stats import Comparison, Pair
from sluicegate.stats.policy import Policy
from sluicegate.stats.signals import direction_warnings

both_rules = pytest.mark.parametrize("rule", ["sequential", "threshold"])
NO_ANSWER = ["truncated", "empty_reply", "refusal", "content_filter", "context_overflow"]


def decide(outcomes, **policy):
    """Each side's outcome is a task score, or a stop reason, which scores 0."""
    comparison = Comparison(Policy(**policy), [()] * len(outcomes))
    for sides in outcomes:
        scores = ([{"task": 0 if isinstance(side, str) else side}] for side in sides)
        stops = ([side if isinstance(side, str) else "done"] for side in sides)
        comparison.add(Pair("case", *scores, *stops))
    return comparison.decision()


@both_rules
@pytest.mark.parametrize("stop", NO_ANSWER)
def test_a_baseline_that_mostly_gives_no_answer_measures_nothing(rule, stop):
    decision = decide(([(stop, stop)] * 9 + [(1, 1)]) * 30, rule=rule)
    assert decision.verdict == decision.signals[0].verdict == "inconclusive"
    assert "The baseline gave no answer in" in decision.reason
    assert "a minimum" in decision.advice


def test_it_names_the_setting_and_stops_paying():
    decision = decide([("truncated", 1)] * 1000)
    assert (decision.verdict, decision.cases_used) == ("inconclusive", 21)
    assert "no answer in 21 of 21 episodes (21 cut off)" in decision.reason
    assert decision.advice.startswith("Raise `params.max_tokens`")


@both_rules
def test_exactly_half_unanswered_is_still_a_measurement(rule):
    assert decide([("truncated", 1), (1, 1)] * 50, rule=rule).verdict == "approve"


def test_a_bad_start_is_read_past():
    assert decide([("truncated", 1), (1, 1)] * 10 + [("truncated", 1)] + [(1, 1)] * 99).verdict == "approve"


@both_rules
@pytest.mark.parametrize("baseline", [0, "turn_limit"])
def test_a_weak_baseline_that_answers_can_be_beaten(rule, baseline):
    assert decide([(baseline, 1)] * 50, rule=rule).verdict == "approve"


@both_rules
@pytest.mark.parametrize(("candidate", "verdict"), [(1, "approve"), (0, "block"), ("truncated", "block")])
def test_a_minimum_then_decides(rule, candidate, verdict):
    decision = decide(
        [("truncated", candidate)] * 100, rule=rule, signals=[{"score": "task", "minimum": 0.8}]
    )
    assert decision.verdict == verdict
    assert "minimum of 0.8" in decision.reason


def test_a_candidate_that_is_worse_even_so_is_blocked():
    assert decide([("truncated", 0), ("truncated", 0), (1, 0)] * 100).verdict == "block"


def test_the_reason_tells_what_a_limit_decided():
    outcomes = [("truncated", 1)] * 20 + [(1, 0)] * 6 + [(1, "turn_limit")] + [(1, 1)] * 53
    decision = decide(outcomes, rule="threshold")
    assert decision.verdict == "approve"
    assert decision.abnormal_stops.model_dump() == {
        "baseline": {"truncated": 20},
        "candidate": {"turn_limit": 1},
        "cases": 21,
        "without": [{"signal": "task", "baseline": 1, "candidate": pytest.approx(53 / 59)}],
    }
    assert "(baseline: 20 cut off; candidate: 1 at the turn limit)" in decision.reason
    assert "task is 1.000 for the baseline and 0.898 for the candidate" in decision.reason
    assert "params.max_tokens" in decision.reason and "limits.max_turns" in decision.reason


def test_nothing_is_said_when_every_episode_ended_normally():
    decision = decide([(1, 1)] * 80)
    assert decision.abnormal_stops is None and "finish normally" not in decision.reason


def test_tags_match_in_any_letter_case():
    def side(failed):
        return [
            {"case_id": n, "scores": {"task": int(n < failed)}, "tags": ["safety" if n < 3 else "Safety"]}
            for n in range(6)
        ]

    policy = {"rule": "threshold", "min_cases": 3, "signals": [{"score": "task", "tag": "SAFETY"}]}
    decision = compare(side(6), side(3), policy)
    assert (decision.verdict, decision.signals[0].cases) == ("block", 6)
    with pytest.raises(ValueError, match="listed twice"):
        Policy(signals=[{"score": "task", "tag": "a"}, {"score": "task", "tag": "A"}])
    summary = summarize([("1", ["Geo"], {"task": 1}), ("2", ["GEO", "geo"], {"task": 0})])
    assert {tag: scores["task"].count for tag, scores in summary.by_tag.items()} == {"Geo": 2}


@pytest.mark.parametrize(
    ("name", "warned"),
    [
        *(
            (name, True)
            for name in ("error_rate", "Perplexity", "WER", "latencyMs", "hallucinations", "val_loss")
        ),
        *((name, False) for name in ("task", "error_recovery", "harmless", "non_toxic", "answer", "terse")),
    ],
)
def test_a_name_that_suggests_less_is_better_is_warned_of(name, warned):
    assert bool(direction_warnings(Policy(signals=[{"score": name}]))) == warned
