"""The reason that `within` gives."""

import pytest

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.scoring.usage import COST, check_within


@pytest.mark.parametrize(("cost", "words"), [(0.01104, "just over"), (0.02, "$0.020, over")])
def test_two_figures_that_round_alike_are_not_set_against_each_other(cost, words):
    score = check_within({COST: cost}, {COST: 0.011}, StopReason.DONE)
    assert (score.value, score.reason) == (0, f"usage.cost is {words} the limit of $0.011")
