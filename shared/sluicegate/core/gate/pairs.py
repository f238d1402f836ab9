"""Both sides' scores on one case, and the order in which cases are read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256


@dataclass(frozen=True, slots=True)
class Pair:
    """One mapping of scores for each repeat. A repeat that lacks a signal's score is errored for it."""

    case_id: str
    baseline: Sequence[Mapping[str, float]]
    candidate: Sequence[Mapping[str, float]]
    baseline_stops: Sequence[str] = ()
    """The stop reason of each scored repeat, where they are known."""
    candidate_stops: Sequence[str] = ()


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
