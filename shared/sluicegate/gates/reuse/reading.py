"""The reused plays among the pairs that a gate has read, and whether their model still answers."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sluicegate.gates.side_guards.protocol import ROLES, Sides
from sluicegate.gates.sides.reading import SideReader
from sluicegate.resources.gates import Reused
from sluicegate.runs.reuse.agents import route_of
from sluicegate.runs.reuse.served import Served


class ModelChange(NamedTuple):
    roles: list[str]
    """The sides whose stored plays no longer hold."""
    before: Served
    now: Served


class ReusedPlays:
    """It goes by the pairs read, in their order, so timing can't sway it."""

    def __init__(self, sides: Sequence[SideReader], asked_at: datetime) -> None:
        self._sides = dict(zip(ROLES, sides, strict=True))
        self._routes = {role: route_of(side.agent or {}) for role, side in self._sides.items()}
        self._reusing = {role: side.reuses_before for role, side in self._sides.items() if side.reuses_before}
        self._asked_at = asked_at
        self._times: dict[str, list[datetime]] = defaultdict(list)
        self._stored: dict[object, set[Served]] = defaultdict(set)
        self._fresh: dict[object, set[Served]] = defaultdict(set)
        self.change: ModelChange | None = None

    def add(self, sides: Sides) -> None:
        """A fresh reply on either side counts: a pull request's sides mostly ask for the same model."""
        if not self._reusing:
            return
        began = min(self._reusing.values())
        for role, episodes in zip(ROLES, sides, strict=True):
            for episode in episodes:
                if (time := episode.played_at) is None:
                    continue
                is_reused = role in self._reusing and time < self._reusing[role]
                if is_reused:
                    self._times[role].append(time)
                if (is_reused or time >= began) and (served := Served.of(episode.usage)):
                    self._note(self._routes[role], served, is_reused=is_reused)

    def _note(self, route: object, served: Served, *, is_reused: bool) -> None:
        own, others = (self._stored, self._fresh) if is_reused else (self._fresh, self._stored)
        own[route].add(served)
        if other := min(filter(served.differs_from, others[route]), default=None):
            roles = [role for role in self._reusing if self._routes[role] == route]
            self.change = ModelChange(roles, *((served, other) if is_reused else (other, served)))

    def told(self) -> list[Reused]:
        return [
            Reused(
                side=role,
                episodes=len(times),
                oldest_seconds=self._age(min(times)),
                newest_seconds=self._age(max(times)),
            )
            for role, times in sorted(self._times.items())
        ]

    def _age(self, time: datetime) -> float:
        return round(max((self._asked_at - time).total_seconds(), 0), 3)
