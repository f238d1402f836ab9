"""What a signal compares is one small class, which the rules and the scheduler know nothing of."""

import pytest

from sluicegate import compare
from sluicegate.stats.measures import MEASURES, Measure


class Preference(Measure):
    """A number that is given for the pair, as a judge of both replies gives it."""

    def gain(self, pair):
        preferred = pair.candidate[0]["preferred"]
        return super().gain(pair)._replace(worst=preferred, best=preferred)


@pytest.mark.parametrize("rule", ["sequential", "threshold"])
@pytest.mark.parametrize(("preferred", "verdict"), [(0.5, "approve"), (-0.5, "block")])
def test_a_new_kind_of_signal_is_one_class_and_one_line(monkeypatch, rule, preferred, verdict):
    monkeypatch.setitem(MEASURES, "difference", Preference)
    side = [{"case_id": n, "scores": {"task": 1, "preferred": preferred}} for n in range(100)]
    assert compare(side, side, {"rule": rule}).verdict == verdict
