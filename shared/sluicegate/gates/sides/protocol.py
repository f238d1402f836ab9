"""A side, once what it names has been looked up."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sluicegate.agents.traits import Traits, traits_of
from sluicegate.core.errors import InvalidInput, NotFound
from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import agent_json
from sluicegate.stats import ResultSet
from sluicegate.store.database import Session
from sluicegate.store.tables import DeploymentChangeRow, RunRow


@dataclass(frozen=True, slots=True)
class GateSide:
    """Its scores come from exactly one of `to_play`, `run` and `results`."""

    role: str
    name: str
    stored: JsonObject
    """What the gate's record keeps of it."""
    to_play: Agent | None = None
    run: RunRow | None = None
    results: ResultSet | None = None
    deployment: DeploymentChangeRow | None = None
    """What an approval would move, if it is the baseline."""
    plays_from: RunRow | None = None
    """A run of the agent `to_play`. Its plays are taken, whatever their age, and only the rest are played."""

    @property
    def agent(self) -> JsonObject | None:
        if self.to_play:
            return agent_json(self.to_play)
        return self.run.record.agent_json if self.run else None

    @property
    def traits(self) -> Traits:
        return traits_of(self.agent)

    @property
    def is_measured_now(self) -> bool:
        """Whether its calls are made during this gate."""
        return self.to_play is not None and self.plays_from is None and self.traits.is_paid_for

    @property
    def is_logged(self) -> bool:
        """It has episodes, whose replies come with the cases."""
        return self.agent is not None and not self.traits.can_play_again


class Place(NamedTuple):
    """Where a request gives a side."""

    role: str
    part: str | None
    """The name of the part that is being planned."""

    @contextmanager
    def naming(self, field: str) -> Iterator[None]:
        """What this field names must exist."""
        try:
            yield
        except NotFound as error:
            raise InvalidInput(str(error), field=f"{self.role}.{field}") from None


LookUp = Callable[[Session, Any, Place], Awaitable[GateSide]]
"""From a side as the request gives it. Raises `InvalidInput` if it can't be used."""
