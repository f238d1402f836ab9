"""The guard against a loss of caching that pricing both sides in full would hide."""

from collections.abc import Iterable

from sluicegate.core.scoring.usage import COST
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.means import ROUNDING, read_score
from sluicegate.stats.measures import Measure, measure_of
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Policy, Signal


class LostDiscount(Guard):
    """The baseline is known to be cheaper than it was priced. The candidate may be too, or may not."""

    name = "cache_discount"
    headline = "the candidate may have lost the baseline's discount for cached input"

    def __init__(self, policy: Policy) -> None:
        self._is_test = policy.is_test
        self._measures = [measure_of(s) for s in policy.signals or () if s.score == COST and not s.advisory]
        self._as_known: dict[str, tuple[float, float]] = {}
        self._baseline = self._candidate = self._withheld = 0.0
        self._pairs = 0

    def forget(self) -> None:
        self._as_known.clear()

    def know(self, case_ids: Iterable[str], baseline: float, candidate: float) -> None:
        """For a pair that was priced in full: its sides' mean costs, with each discount that is known."""
        self._as_known |= dict.fromkeys(case_ids, (baseline, candidate))

    def add(self, position: int, pair: Pair) -> None:
        old, new = (read_score(side, COST).mean for side in (pair.baseline, pair.candidate))
        if pair.is_skipped or old is None or new is None:
            return
        baseline, candidate = self._as_known.get(pair.case_id, (old, new))
        self._baseline += baseline
        self._candidate += candidate
        self._withheld += max(old - baseline, 0) if pair.case_id in self._as_known else 0
        self._pairs += 1

    def standing(self) -> Standing | None:
        if not self._measures or self._withheld <= ROUNDING * self._baseline:
            return None
        return Standing.FAILED if any(map(self._could_be_past, self._measures)) else Standing.HOLDS

    def detail(self) -> str:
        baseline, candidate = self._measures[0].figures(*self._means)
        return (
            f"with its discount for cached input the baseline costs {baseline} a case, and the candidate, "
            f"whose discount is unknown, up to {candidate}"
        )

    def remedy(self) -> str:
        return (
            "have the candidate's server report `cached_tokens`, and give its `price` a `cached_input`; if "
            "it has no cache, its whole cost is real, so allow for that in the signal's `tolerance`"
        )

    def doubts(self, signal: Signal) -> bool:
        return signal.score == COST

    @property
    def _means(self) -> tuple[float, float]:
        return self._baseline / self._pairs, self._candidate / self._pairs

    def _could_be_past(self, measure: Measure) -> bool:
        allowed = measure.caught if self._is_test and not measure.signal.counts else measure.accepted
        return measure.between(*self._means) < -allowed - ROUNDING
