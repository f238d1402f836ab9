"""Fails a gate whose side is an app that never calls its model: both sides would be the same."""

from collections.abc import Sequence

from sluicegate.store.app_usage import FIRST_EPISODES, NEVER_CALLED, never_called
from sluicegate.store.lanes import EpisodeState
from sluicegate.store.tallies import Tally


class SwapCheck:
    """It goes by the pairs read, in their order, so timing can't sway it."""

    def __init__(self) -> None:
        self._usage = {"baseline": Tally(), "candidate": Tally()}
        self._pairs = 0

    def failure_after(self, sides: Sequence[Sequence[EpisodeState]], *, is_last: bool) -> str | None:
        self._pairs += 1
        for (side, usage), episodes in zip(self._usage.items(), sides, strict=True):
            for episode in episodes:
                usage.add(
                    {
                        name: amount
                        for name, amount in (episode.usage or {}).items()
                        if name.startswith("app:")
                    }
                )
            if never_called(usage) and (is_last or self._pairs >= FIRST_EPISODES):
                return f"{side}: {NEVER_CALLED}"
        return None
