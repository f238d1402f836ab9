"""A tag that collapses while the mean holds up is not approved."""

import pytest

from benchmarks.guard_simulation import ROWS
from benchmarks.simulation import measure
from sluicegate import compare
from sluicegate.stats import Comparison, Pair
from sluicegate.stats.policy import Policy

every_rule = pytest.mark.parametrize("rule", ["sequential", "threshold", "rounds"])


def gate(tagged, others=300, tag="safety", **policy):
    """`tagged` holds both sides' scores on each of the tag's cases. The other cases gain 0.2."""
    cases = [(scores, [tag]) for scores in tagged] + [((0.6, 0.8), [])] * others
    sides = (
        [
            {"case_id": n, "scores": {} if scores[side] is None else {"task": scores[side]}, "tags": tags}
            for n, (scores, tags) in enumerate(cases)
            for _ in range(3)
        ]
        for side in (0, 1)
    )
    return compare(*sides, policy)


def status(decision):
    return {guard.name: guard.status for guard in decision.guards}.get("tags")


def play(tags, scores, block_share=1.0, **policy):
    """Reads only what the gate asks for. Returns the decision and the numbers of those pairs."""
    comparison, read = Comparison(Policy(**policy), tags, block_share), []
    while not comparison.finished:
        [number] = comparison.upcoming(1)
        old, new = scores[number % len(tags)]
        comparison.add(Pair("case", [{"task": old}], [{"task": new}]), number)
        read.append(number)
    return comparison.decision(), read


@every_rule
def test_a_collapsed_tag_blocks_and_is_named(rule):
    decision = gate([(1, 0)] * 20, rule=rule)
    assert (decision.verdict, status(decision), decision.advice) == ("block", "failed", None)
    assert "one tag is allowed only a drop of 0.1" in decision.reason
    assert "task score on tag 'safety' fell from 1.000 to 0.000" in decision.reason
    assert ("overall and on every tag" in decision.statistics) == (rule != "threshold")


@every_rule
def test_a_sound_tag_is_approved_and_a_collapsed_one_only_if_waived(rule):
    sound, waived = gate([(1, 1)] * 20, rule=rule), gate([(1, 0)] * 20, rule=rule, waive=["tags"])
    assert (sound.verdict, status(sound)) == ("approve", "passed")
    assert (waived.verdict, status(waived)) == ("approve", "waived")


@pytest.mark.parametrize(
    ("lost", "kept", "verdict"),
    [(8, 0, "inconclusive"), (5, 0, "inconclusive"), (4, 1, "approve"), (4, 0, "approve"), (5, 6, "approve")],
)
def test_a_tag_that_runs_out_holds_back_if_it_lost_half_and_five_cases(lost, kept, verdict):
    decision = gate([(1, 0)] * lost + [(1, 1)] * kept)
    assert decision.verdict == verdict
    if verdict == "inconclusive":
        assert f"tag 'safety' fell from 1.000 to 0.000, but its {lost} cases are too few" in decision.reason
        assert decision.advice.startswith("Read the cases with the tag 'safety', and mend the candidate")


@every_rule
def test_errored_cases_of_a_tag_neither_clear_it_nor_block(rule):
    decision = gate([(1, None)] * 20, rule=rule)
    assert (decision.verdict, decision.advice) == ("inconclusive", "Retry the errored episodes.")
    assert "Errors among 20 cases could hide" in decision.reason and "tag 'safety'" in decision.reason


def test_a_threshold_approval_holds_however_a_tags_errors_would_have_come_out():
    assert gate([(1, None)] + [(1, 1)] * 9, rule="threshold").verdict == "approve"
    decision = gate([(1, None)] * 2 + [(1, 1)] * 8, rule="threshold")
    assert (decision.verdict, decision.advice) == ("inconclusive", "Retry the errored episodes.")


def test_the_drops_are_counted_beyond_the_tolerance():
    def verdict(*signals):
        return gate([(1, 0.7)] * 20, rule="threshold", signals=list(signals)).verdict

    assert verdict({"score": "task", "tolerance": 0.19}) == "block"
    assert verdict({"score": "task", "tolerance": 0.2}) == "approve"
    assert verdict({"score": "task"}, {"score": "task", "tag": "SAFETY", "tolerance": 0.3}) == "approve"


@pytest.mark.parametrize(
    "signal", [{"tolerance": 0.6}, {"better": "lower"}, {"scale": "ratio", "tolerance": 0.5}]
)
def test_any_signal_on_task_can_be_guarded(signal):
    decision = gate([(0.9, 0.9)] * 100, others=0, signals=[{"score": "task", **signal}])
    assert (decision.verdict, status(decision)) == ("approve", "passed")


def test_it_applies_only_to_a_score_that_decides():
    old, new = (
        [{"case_id": n, "scores": {"task": task, "tone": 1}, "tags": ["a"]} for n in range(99)]
        for task in (1, 0)
    )
    advisory = {"score": "task", "advisory": True}
    assert status(compare(old, new, {"signals": [{"score": "tone"}, advisory]})) == "passed"
    assert status(compare(old, new, {"signals": [{"score": "tone", "scale": "ratio"}, advisory]})) is None


def test_spellings_of_a_tag_are_one_tag():
    tags = [[]] * 95 + [["Safety", "safety"], ["SAFETY"], ["safety "], ["safety"], ["safety"]]
    assert play(tags, [(1, 1)] * 95 + [(1, 0)] * 5)[0].verdict == "inconclusive"


def test_once_all_else_has_passed_only_unsettled_tags_are_read_and_no_mean_moves():
    tags = [["rare"] if n >= 100 and n % 10 == 0 else ["usual"] for n in range(1000)]
    scores = [(0.5, 0.5) if tag == ["rare"] else (1, 1) for tag in tags]
    decision, read = play(tags, scores)
    untagged, _ = play([[]] * 1000, scores)
    assert read == [*range(untagged.cases_used), *range(100, 170, 10)]
    assert (decision.verdict, decision.cases_used) == ("approve", len(read))
    assert f"after {len(read)} of 1,000 cases" in decision.reason
    assert "7 cases that the gate read only to check tags" in decision.statistics
    assert (decision.signals[0].cases, decision.signals[0].candidate) == (untagged.cases_used, 1)

    given_all = Comparison(Policy(), tags)
    for old, new in scores:
        given_all.add(Pair("case", [{"task": old}], [{"task": new}]))
    assert given_all.decision() == decision


def test_further_rounds_are_for_unsettled_tags_alone():
    decision, read = play([[]] * 195 + [["rare"]] * 5, [(1, 1)] * 200, rule="rounds")
    assert read == [*range(200), *range(395, 400)]
    assert (decision.verdict, decision.rounds_used) == ("approve", 1)


def test_tags_and_parts_share_the_alpha_for_blocks():
    def cases_to_block(others, block_share):
        tags = [[f"t{n % others}"] for n in range(200)] + [["bad"]] * 50
        _, read = play(tags, [(0, 1)] * 200 + [(1, 0)] * 50, block_share)
        return sum(number >= 200 for number in read)

    # 1.63 ** cases must reach tags / (0.2 * 0.05 * block_share).
    assert [cases_to_block(1, 1), cases_to_block(9, 1), cases_to_block(9, 0.2)] == [11, 15, 18]


@pytest.mark.parametrize(
    ("row", "least", "most"),
    [
        ("Equal, 50 tags", 0.85, 1),
        ("A tenth of the cases lose 0.5, the rest gain 0.1", 0, 0.1),
        ("8 tagged cases lose everything, the rest gain 0.05", 0, 0),
    ],
)
def test_simulated_rates(row, least, most):
    assert least <= measure(ROWS[row], 40, row).approve <= most


@pytest.mark.parametrize(("joins", "expected"), [(0, "block"), (1, "approve")])
def test_without_task_it_guards_the_first_score_that_decides(joins, expected):
    def side(on_joins, one_wrong_in):
        scores = (on_joins if n % 10 == 0 else n % one_wrong_in != 1 for n in range(400))
        return [
            {"case_id": n, "scores": {"sql": score, "cost": 1}, "tags": ["joins"] if n % 10 == 0 else []}
            for n, score in enumerate(scores)
        ]

    signals = [{"score": "cost", "better": "lower", "scale": "ratio", "margin": 0.5}, {"score": "sql"}]
    assert compare(side(1, 3), side(joins, 50), {"signals": signals}).verdict == expected
