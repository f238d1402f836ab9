"""The scorer `within`."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS, USAGE_VERSION, check_within
from sluicegate.core.values import Name
from sluicegate.scorers.kind import ScorerKind, TextMatch, Tools


class WithinSpec(ScorerKind):
    """Gives 1 if the agent answered and its own calls kept to each limit that is set, else 0."""

    type: Literal["within"] = "within"
    """The kind of scorer."""
    name: Name = "within"
    """The name of the score that it gives."""
    latency_ms: float | None = Field(default=None, ge=0)
    """The most milliseconds that the agent's calls may take in one episode."""
    cost_usd: float | None = Field(default=None, ge=0)
    """The most US dollars that they may cost in one episode."""
    tokens: int | None = Field(default=None, ge=0, lt=2**53)
    """The most input and output tokens that they may use in one episode."""

    version = USAGE_VERSION
    reads_case = False
    text_match = TextMatch.NEEDED

    @property
    def limits(self) -> dict[str, float]:
        given = {LATENCY: self.latency_ms, COST: self.cost_usd, TOKENS: self.tokens}
        return {name: limit for name, limit in given.items() if limit is not None}

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits:
            raise ValueError("nothing to check; set `latency_ms`, `cost_usd` or `tokens`")
        return self

    @property
    def needs_prices(self) -> bool:
        return self.cost_usd is not None

    @property
    def reads_latency(self) -> bool:
        return self.latency_ms is not None

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        return {self.name: check_within(trajectory.usage, self.limits, trajectory.stop_reason)}
