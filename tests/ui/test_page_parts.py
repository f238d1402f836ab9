"""What the pages work out for themselves: figures, differences, alignment and axes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.core.scoring.metrics import CALL_METRICS, PATH_METRICS, TRAJECTORY
from sluicegate.resources import Transcript
from sluicegate.stats import compare, first_difference
from sluicegate_api.ui import formats, plots
from sluicegate_api.ui.steps import Difference, differences, shown_steps, side_by_side


@pytest.mark.parametrize(
    ("wording", "value", "text"),
    [
        (formats.dollars, None, "unknown"),
        (formats.dollars, 0, "$0.00"),
        (formats.dollars, 0.0000505, "$0.000051"),
        (formats.dollars, 1234.5, "$1,234.50"),
        (formats.whole, None, "unknown"),
        (formats.score, 0.99999, "0.999990"),
        (formats.signed, -0.0002, "−0.000200"),
        (formats.signed, -1e-17, "0.000"),
        (formats.signed, 0.25, "+0.250"),
        (formats.duration, 999.9, "1.0 s"),
        (formats.duration, 59_990, "1 min 0 s"),
        (formats.duration, 7_260_000, "2 h 1 min"),
    ],
)
def test_figures(wording, value, text):
    assert wording(value) == text


def test_built_in_scores_explain_themselves():
    for name in ("task", TRAJECTORY, *CALL_METRICS, *PATH_METRICS):
        assert formats.gloss(name)
    assert formats.gloss("my_judge") is None


def test_a_served_model_is_not_scripted_whatever_its_name():
    assert formats.is_scripted({"model": "scripted/careful"})
    assert not formats.is_scripted({"model": "scripted/careful", "endpoint": "ours"})


def test_differences_name_only_what_changed():
    before = {"same": 1, "deep": {"n": 1, "gone": 2}, "grew": [1, 3], "turned": [1, 2], "flag": 1}
    after = {"same": 1, "deep": {"n": 2}, "grew": [1, 2, 3], "turned": [2, 1], "flag": True, "new": None}
    assert list(differences(before, after)) == [
        Difference("deep.n", "changed", 1, 2),
        Difference("deep.gone", "removed", before=2),
        Difference("grew", "added", after=[2]),
        Difference("turned", "changed", [1, 2], [2, 1]),
        Difference("flag", "changed", 1, True),
        Difference("new", "added"),
    ]


def moves(actions):
    call = dict.fromkeys(("message", "reasoning", "input_tokens", "output_tokens", "cost_usd", "latency_ms"))
    rest = {"observation": None, "reward": 0, "done": False, "error": None}
    steps = [{"action": {"action_type": a[0], "x": a[1:]}, "turn": n, **rest} for n, a in enumerate(actions)]
    turns = [call] * len(actions)
    return shown_steps(
        Transcript(messages=[], first_observation=None, steps=steps, turns=turns, judgements=[])
    )


def numbers(rows):
    return [tuple(move and move.number for move in (row.baseline, row.candidate)) for row in rows]


def test_a_skipped_step_leaves_a_gap_and_like_actions_face_each_other():
    shared, rest = side_by_side(moves(["r1", "r2", "w1", "s"]), moves(["r1", "w2", "s"]))
    assert numbers(shared) == [(1, 1)]
    assert numbers(rest) == [(2, None), (3, 2), (4, 3)]
    assert [row.same for row in rest] == [False, False, True]


ACTIONS = st.lists(st.sampled_from(["a1", "a2", "b1", "c"]), max_size=8)


@given(ACTIONS, ACTIONS, st.sampled_from([1, 1, 100]))
def test_alignment_loses_no_step_and_parts_where_the_api_says(old, new, times):
    old, new = old * times, new * times
    shared, rest = side_by_side(moves(old), moves(new))
    for side, actions in enumerate((old, new)):
        assert [row[side] for row in numbers(shared + rest) if row[side]] == list(range(1, len(actions) + 1))
    assert (len(shared) + 1 if rest else None) == first_difference(old, new)
    assert not (rest and rest[0].same)


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=40), st.floats(1e-6, 0.9))
def test_everything_plotted_is_inside_its_plot(pairs, margin):
    old, new = (dict(enumerate(side)) for side in zip(*pairs, strict=True))
    [signal] = compare(old, new, {"signals": [{"score": "task", "margin": margin}]}).signals
    deltas, cases = plots.delta_axis([signal]), plots.cases_axis(signal)
    places = [deltas.at(value) for value in (0, -margin, signal.lower, signal.upper, *deltas.ticks)]
    places += [cases.at(point.cases) for point in signal.evidence]
    places += [
        plots.evidence_depth(value) for point in signal.evidence for value in (point.approve, point.block)
    ]
    assert all(0 <= place <= 100 for place in places)
    assert 0 in deltas.ticks
    assert 2 <= len(deltas.ticks) <= 6
