"""A scorer of pairs: what it adds to a gate's plan, and how it scores once the gate is under way."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from sluicegate.core.values import JsonObject
from sluicegate.gates.side_guards.protocol import Sides
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.queue.job import Job
from sluicegate.resources import Explanation
from sluicegate.specs.requests import GateSpec
from sluicegate.stats.guards.protocol import Guard
from sluicegate.stats.policy import Policy
from sluicegate.store.database import Session
from sluicegate.store.tables import GateRow


class Pairing(NamedTuple):
    """What is known of a gate before its signals are settled. At least one side has episodes."""

    request: GateSpec
    sides: Sequence[GateSide]
    repeats: int
    """Those that every side with episodes has."""


class PairPlan:
    scores: Mapping[str, JsonObject] = {}
    """The sources of the scores that were asked for, by name. They decide unless the policy names signals."""
    optional_scores: Mapping[str, JsonObject] = {}
    """Those that decide only if a signal names them. A scorer of the same name comes first."""
    preference: str | None = None
    """The score, if any, that says which of the two replies is better."""

    def warnings(self, policy: Policy) -> Iterable[str]:
        return ()

    def most_calls(self, pairs: int) -> int:
        return 0

    async def store(self, session: Session, gate: GateRow, order: Sequence[str]) -> None:
        """Add what it needs to a new gate, whose sides' runs exist and play their cases in this order."""


class PairScorer(ABC):
    """It sees the pairs in their seeded order, so timing can't sway it."""

    guards: Sequence[Guard] = ()
    preference: str | None = None
    """As in its plan."""
    is_paid_for = False
    """Then it isn't asked about pairs that are read for their tags alone."""
    run_ids: Sequence[str] = ()
    """The gate's own runs in which workers do its work."""
    paired_run_ids: Sequence[str] = ()
    """Those of them that have an episode for each pair and repeat, and so grow by rounds."""
    asks_ahead = 0
    """If its answers come from outside the fleet: how far ahead `ask` is given played pairs."""
    news: object = None
    """Differs after `prepare` whenever such an answer has come."""

    @classmethod
    @abstractmethod
    def plan(cls, pairing: Pairing) -> PairPlan | None:
        """`None` if it has no part in this gate."""

    @classmethod
    @abstractmethod
    def of(cls, gate: GateRow) -> Self | None:
        """`None` if it has no part in this gate."""

    @abstractmethod
    async def add(self, session: Session, pairs: Sequence[Sides], repeats: range) -> int:
        """Put its scores into the episodes of finished pairs, in order. Returns how many pairs are ready."""

    async def prepare(self, session: Session) -> list[Job]:
        """Called before each reading. Returns the jobs that must be done before any pair's."""
        return []

    @property
    def takes_pairs(self) -> bool:
        """Whether `jobs_for` is to be asked now."""
        return False

    async def jobs_for(self, session: Session, pairs: Sequence[Sides], repeats: range) -> list[list[Job]]:
        """For each of these finished pairs, what workers have yet to do."""
        return [[] for _ in pairs]

    async def ask(  # noqa: B027  Optional.
        self, session: Session, gate: GateRow, pairs: Sequence[Sides], *, anew: bool, is_idle: bool
    ) -> None:
        """For a locked gate. With `anew`, what it was given before is needed only if it is given again."""

    async def confirm(self, session: Session, gate: GateRow, *, is_idle: bool) -> bool:
        """For a locked gate whose pairs approve. False while it waits for answers that its guards need."""
        return True

    def orders_differ(self, case_ids: Sequence[str]) -> float:
        """For a preference: the share of a ready pair's repeats in which the replies' order swayed it."""
        return 0.0

    def count(self, case_ids: Sequence[str]) -> None:  # noqa: B027  Optional.
        """The gate has read this pair: a case, and its copies."""

    def explain(self, explanation: Explanation) -> None:  # noqa: B027  Optional.
        """Add what it has counted."""
