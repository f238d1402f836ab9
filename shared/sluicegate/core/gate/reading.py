"""Which pairs a gate reads, when it may decide, and how far ahead it may spend."""

from sluicegate.core.gate.policy import Policy

LEAD_PAIRS = 32


class ReadingPlan:
    """Each case once, with its repeats averaged."""

    def __init__(self, policy: Policy, cases: int) -> None:
        self.pairs = cases
        self._stops_early = policy.early_stop and policy.rule == "sequential"

    def may_decide(self, read: int) -> bool:
        return self._stops_early or read == self.pairs

    def horizon(self, read: int, concurrency: int | None, episodes_per_pair: int) -> int:
        """The pair up to which episodes may be played."""
        ahead = max(LEAD_PAIRS, read // 2, -(-(concurrency or 0) // max(episodes_per_pair, 1)))
        return min(read + ahead, self.pairs) if self._stops_early else self.pairs
