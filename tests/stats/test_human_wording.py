"""A tie gives each side half a point, so a review's verdict gives only the gap between them."""

import pytest

from sluicegate.stats import compare


@pytest.mark.parametrize(
    ("mark", "words"), [(0.5, "level with"), (0.25, "0.250 behind"), (1, "0.500 ahead of")]
)
def test_it_gives_no_sides_own_mean(mark, words):
    old, new = ([{"case_id": n, "scores": {"human": value}} for n in range(80)] for value in (0.5, mark))
    reason = compare(old, new, {"signals": [{"score": "human"}]}).reason
    assert f"By people's marks (human), the candidate came out {words} the baseline" in reason
