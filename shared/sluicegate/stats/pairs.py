"""Both sides' scores on one case, and the order in which cases are read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from sluicegate.core.episode.trajectory import REFUSALS, StopReason

_ANSWERED = {None, StopReason.DONE, StopReason.TURN_LIMIT}


@dataclass(frozen=True, slots=True)
class Pair:
    """One mapping of scores for each repeat. A repeat that lacks a signal's score is errored for it."""

    case_id: str
    baseline: Sequence[Mapping[str, float]]
    candidate: Sequence[Mapping[str, float]]
    baseline_stops: Sequence[str | None] = ()
    """Each repeat's stop reason, or `None` if it errored. Empty where they aren't known."""
    candidate_stops: Sequence[str | None] = ()
    orders_differ: float = 0.0
    """The share of the repeats in which a pairwise judge's two orders gave different answers."""
    is_skipped: bool = False
    """It keeps its place in the order, but counts towards no test, no mean and no guard."""
    met_by_refusal: frozenset[str] = frozenset()
    """The scores for which a provider's refusal or filter is an answer."""

    def as_seen_by(self, score: str) -> "Pair":
        if score not in self.met_by_refusal:
            return self
        old, new = (
            [StopReason.DONE if stop in REFUSALS else stop for stop in stops]
            for stops in (self.baseline_stops, self.candidate_stops)
        )
        return replace(self, baseline_stops=old, candidate_stops=new)

    @property
    def is_answered(self) -> bool:
        return _ANSWERED.issuperset(self.baseline_stops) and _ANSWERED.issuperset(self.candidate_stops)


def lacks_answer(stop_reason: str | None) -> bool:
    """An agent that used up its turns did answer, many times."""
    return stop_reason not in _ANSWERED


def case_order(case_ids: Iterable[str], seed: int) -> list[str]:
    """A shuffle that depends only on the ids and the seed.

    Stored gates rely on it never changing, which `random.shuffle` doesn't promise, so it sorts by a hash.
    """
    return sorted(case_ids, key=lambda id_: sha256(f"{seed}:{id_}".encode(errors="surrogatepass")).digest())


def first_difference(baseline_actions: Sequence[object], candidate_actions: Sequence[object]) -> int | None:
    """The first step, counted from 1, at which the actions differ or only one side has one."""
    step = 0
    for step, (baseline, candidate) in enumerate(zip(baseline_actions, candidate_actions, strict=False), 1):
        if baseline != candidate:
            return step
    return None if len(baseline_actions) == len(candidate_actions) else step + 1
