"""The step from a pair to a number in [-1, 1], which is all that the rules see of a signal."""

from typing import NamedTuple

from sluicegate.core.gate.pairs import Pair
from sluicegate.core.gate.policy import Signal
from sluicegate.core.gate.tally import Reading, read_score


class Gain(NamedTuple):
    """How much better the candidate did, with what errored filled in against it and for it."""

    worst: float
    best: float
    baseline: Reading
    candidate: Reading


class Measure:
    """Candidate minus baseline, for scores in [0, 1]."""

    def __init__(self, signal: Signal) -> None:
        self.signal = signal
        self.accepted, self.caught = signal.tolerance, signal.tolerance + signal.margin
        """The mean losses up to which a block is wrong, and from which an approval is."""

    def gain(self, pair: Pair) -> Gain:
        old, new = read_score(pair.baseline, self.signal.score), read_score(pair.candidate, self.signal.score)
        return Gain(new.low - old.high, new.high - old.low, old, new)


MEASURES: dict[str, type[Measure]] = {"difference": Measure}


def measure_of(signal: Signal) -> Measure:
    return MEASURES["difference"](signal)
