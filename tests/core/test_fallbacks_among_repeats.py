"""A gateway's fallback is found when only some of a case's repeats took it."""

import pytest

from sluicegate.gates.side_guards.same_model import SameModel
from sluicegate.lanes.state import EpisodeState
from sluicegate.store.served import SERVED


def repeats_by(models):
    return [
        EpisodeState("id", "run", "case", repeat, "scored", "done", None, {"task": 1}, {SERVED + model: 1})
        for repeat, model in enumerate(models)
    ]


@pytest.mark.parametrize(
    ("share_address", "served"), [(True, "bbb"), (True, "abb"), (True, "aab"), (False, "abb")]
)
def test_only_the_repeats_that_the_baselines_model_answered_are_errored(share_address, served):
    guard = SameModel(("old", "new"), share_address=share_address)
    for _ in range(10):
        baseline, candidate = repeats_by("aaa"), repeats_by(served)
        guard.screen((baseline, candidate))
        assert [episode.status for episode in baseline] == ["scored"] * 3
        assert [episode.status == "errored" for episode in candidate] == [model == "a" for model in served]


@pytest.mark.parametrize(("served", "errored"), [("aab" * 10, 14), ("a" * 15 + "b" + "a" * 14, 0)])
def test_at_two_addresses_a_fallback_may_give_most_replies_but_one_stray_name_is_none(served, errored):
    guard = SameModel(("old", "new"), share_address=False)
    pairs = [(repeats_by("a"), repeats_by(model)) for model in served]
    for pair in pairs:
        guard.screen(pair)
    assert sum(candidate.status == "errored" for _, [candidate] in pairs) == errored
