"""The guard `decoy`: a useless candidate wouldn't have passed too.

A decoy is one of the candidate's replies, scored as if it were its reply to another case. This module chooses
decoys and tests them. A worker scores them, once all else has passed.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from math import comb

from sluicegate.stats.means import ROUNDING

DECOY = "decoy"
MOST_JUDGED_DECOYS = 20
REMEDY = (
    "Check that a wrong reply scores less than a right one, and that the cases have different answers. "
    "If any reply may suit any of these cases, waive the guard with `waive: [decoy]`."
)

_FEW_REPLIES = 20
_MOST_RARE_CASES = 25
_MOST_IN_LINE_UPS = 200


def other_cases(answers: Sequence[Hashable], most: int) -> list[tuple[int, int]]:
    """For up to `most` replies, in order: its place, and that of the case for which it is the decoy.

    `answers` say what is right for each, and no reply goes to a case with the same. Each chosen case gives
    one decoy and gets one. So replies that ignore their case lose as often as they win, even where one
    answer is far the commonest.
    """
    places: dict[Hashable, list[int]] = defaultdict(list)
    room = most
    for place, answer in enumerate(answers):
        if room and len(places[answer]) < most // 2:
            places[answer].append(place)
            room -= 1
    if not places:
        return []
    commonest = max(places.values(), key=len)
    del commonest[sum(map(len, places.values())) - len(commonest) :]
    grouped = [place for group in places.values() for place in group]
    shift = max(map(len, places.values()))
    return sorted((place, grouped[(n + shift) % len(grouped)]) for n, place in enumerate(grouped))


def line_ups(answers: Sequence[Hashable]) -> dict[int, list[int]]:
    """Where a few cases differ from a common answer: for the place of each, those of its own decoys.

    Swapping replies one for one would make too few decoys there to show anything. Otherwise it is empty.
    """
    if len(answers) < _FEW_REPLIES:
        return {}
    [(commonest, _)] = Counter(answers).most_common(1)
    common = [place for place, answer in enumerate(answers) if answer == commonest]
    rare = [place for place, answer in enumerate(answers) if answer != commonest]
    if len(rare) > min(_MOST_RARE_CASES, len(common) / 2):
        return {}
    return {place: common[n : _MOST_IN_LINE_UPS : len(rare)] for n, place in enumerate(rare)}


@dataclass(slots=True)
class LineUpTest:
    """Whether cases' own replies come first among their decoys more often than by chance, at `alpha`.

    A reply that ignores its case is as likely as any in its line-up to be among the best, so this is exact.
    """

    alpha: float
    wins: int = 0
    losses: int = 0
    tried: int = 0
    _firsts: int = 0
    _chances: list[float] = field(default_factory=lambda: [1.0])
    """That 0, 1, 2... such replies would have come first so far."""

    def add(self, gains: Sequence[float]) -> None:
        """By how much a case's own reply did better than each of its decoys."""
        self.tried += len(gains)
        self.wins += sum(gain > ROUNDING for gain in gains)
        self.losses += sum(gain < -ROUNDING for gain in gains)
        behind = [0.0, *gains]
        best = min(behind) + ROUNDING
        self._firsts += best >= 0
        chance = sum(each <= best for each in behind) / len(behind)
        either_way = zip([*self._chances, 0.0], [0.0, *self._chances], strict=True)
        self._chances = [same * (1 - chance) + one_fewer * chance for same, one_fewer in either_way]

    @property
    def passed(self) -> bool:
        return sum(self._chances[self._firsts :]) <= self.alpha + ROUNDING


@dataclass(slots=True)
class SignTest:
    """Whether replies beat their decoys more often than they lose to them, one-sided at `alpha`."""

    alpha: float
    planned: int
    replies_in_gate: int
    wins: int = 0
    losses: int = 0
    tried: int = 0

    def add(self, gain: float) -> None:
        """`gain` is by how much the reply did better than its decoy."""
        self.tried += 1
        self.wins += gain > ROUNDING
        self.losses += gain < -ROUNDING

    @property
    def passed(self) -> bool:
        """However the rest come out."""
        return self._passes(self.wins, self.losses + self.planned - self.tried)

    @property
    def is_hopeless(self) -> bool:
        return not self._passes(self.wins + self.planned - self.tried, self.losses)

    def _passes(self, wins: int, losses: int) -> bool:
        # A gate this small asks for no error rate of its own, and could never show one here.
        if self.replies_in_gate < _FEW_REPLIES and not losses and wins >= max(self.planned / 2, 1):
            return True
        as_rare = sum(comb(wins + losses, fewer) for fewer in range(losses + 1))
        return wins > losses and as_rare / 2 ** (wins + losses) <= self.alpha
