"""The guard `app_calls`: an app whose model is swapped really asked that model."""

from itertools import cycle
from math import sqrt

from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.text.wording import count
from sluicegate.gates.side_guards.protocol import ROLES, SideGuard, Sides
from sluicegate.lanes.state import EpisodeState
from sluicegate.stats.guards.protocol import Standing
from sluicegate.store.plays.app_usage import (
    FIRST_EPISODES,
    NEVER_CALLED,
    SWAPPED_CALLS,
    SWAPPED_TURNS,
    never_called,
)
from sluicegate.store.tallies import Tally

_SURE_DEVIATIONS = 3
"""By how many standard deviations such pairs must be the most, for a gate to fail before its end."""


class AppCalls(SideGuard):
    name = "app_calls"

    def __init__(self, *, same_app: bool) -> None:
        """With the `same_app` on both sides, nothing but the model can make them differ."""
        self._same_app = same_app
        self._usage = (Tally(), Tally())
        self._pairs = self._one_called = self._neither_called = 0

    def screen(self, sides: Sides) -> bool:
        self._pairs += 1
        for usage, side in zip(self._usage, sides, strict=True):
            for episode in side:
                usage.add(
                    {name: (episode.usage or {}).get(name, 0) for name in (SWAPPED_TURNS, SWAPPED_CALLS)}
                )
        episodes = [*sides[0], *sides[1]]
        if not (self._same_app and all(map(_is_answered, episodes))):
            return True
        if not any(map(_has_called, episodes)):
            self._neither_called += 1
            return False
        for side in sides:
            if any(map(_has_called, side)):
                _count_only_calls(side)
            else:
                self._one_called += 1
                self.mark_errored(side, [*range(len(side))], "the app answered without calling its model")
        return True

    def standing(self) -> Standing | None:
        if not any(usage[SWAPPED_TURNS] for usage in self._usage):
            return None
        if self._pairs < FIRST_EPISODES and not self.has_read_all:
            return Standing.HOLDS
        return Standing.VOIDS if self._idle_side or self._is_mostly_without_calls else Standing.HOLDS

    @property
    def _idle_side(self) -> str | None:
        return next(
            (role for role, usage in zip(ROLES, self._usage, strict=True) if never_called(usage)), None
        )

    @property
    def _is_mostly_without_calls(self) -> bool:
        lead = 2 * (self._one_called + self._neither_called) - self._pairs
        return lead > (0 if self.has_read_all else _SURE_DEVIATIONS * sqrt(self._pairs))

    def detail(self) -> str:
        if self._blames_one_side:
            return f"{self._idle_side}: {NEVER_CALLED}"
        if without := self._one_called + self._neither_called:
            return (
                f"in {without:,} of {count(self._pairs, 'pair')} the app answered without calling its model"
            )
        return "the app called the model that it was given"

    def remedy(self) -> str:
        if self._blames_one_side:
            return ""
        return "it may have a cache of replies: turn that off, or have it keep each model's replies apart"

    def cause(self) -> Cause:
        if self._blames_one_side:
            return Cause(code=CauseCode.APP_NEVER_CALLED, path=self._idle_side)
        return super().cause()

    @property
    def _blames_one_side(self) -> bool:
        """An app that calls one side's model knows how to, so for the other it must have had a reply."""
        return self.standing() is Standing.VOIDS and self._idle_side is not None and not self._one_called

    def note(self) -> str | None:
        notes = []
        if self._one_called:
            notes.append(
                f"In {count(self._one_called, 'pair')} only one side's app called its model, as happens with "
                "a cache. Such pairs count as errored."
            )
        if self._neither_called:
            notes.append(
                f"In {count(self._neither_called, 'pair')} neither side's app called its model. "
                "Such pairs count towards no test."
            )
        return " ".join(notes) or None


def _count_only_calls(side: list[EpisodeState]) -> None:
    """A repeat from a cache takes the scores of one that called, as the cache may hold the other model's."""
    callers = cycle([*filter(_has_called, side)])
    for place, episode in enumerate(side):
        if not _has_called(episode):
            side[place] = episode._replace(scores=next(callers).scores)


def _is_answered(episode: EpisodeState) -> bool:
    is_swapped = bool((episode.usage or {}).get(SWAPPED_TURNS))
    return is_swapped and episode.status == "scored" and episode.stop_reason == "done"


def _has_called(episode: EpisodeState) -> bool:
    return bool((episode.usage or {}).get(SWAPPED_CALLS))
