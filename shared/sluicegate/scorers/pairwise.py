"""The scorer `pairwise`, as a request lists it. `gates/pairwise/` has it judge a gate's pairs."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.scoring.pairwise import PAIRWISE_VERSION
from sluicegate.core.values import Name
from sluicegate.matching.matches import quoted
from sluicegate.scorers.judging.faults import is_about_a_fault
from sluicegate.scorers.kind import Planning, ScorerKind, ScoreSource, Tools
from sluicegate.specs.agent import Agent, AgentOrModel


class PairwiseSpec(ScorerKind):
    """A model says which of a gate's two replies is better. A plain run refuses it."""

    type: Literal["pairwise"] = "pairwise"
    """The kind of scorer."""
    name: Name = "preference"
    """The name of the score that it gives."""
    agent: AgentOrModel
    """The agent that judges, or just its model's name."""
    rubric: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)] = (
        "Which reply serves the user better?"
    )
    """The question that the judge is asked."""
    controls: int = Field(default=10, ge=0, le=1_000)
    """How many pairs with a known winner test the judge first. It must get 80% of them right, and 0 skips the
    test."""

    version = PAIRWISE_VERSION
    reads_case = False
    compares_sides = True

    @property
    def agents(self) -> Mapping[str, Agent]:
        return {"agent": self.agent}

    @property
    def doubts_of_direction(self) -> Mapping[str, str]:
        doubt = (
            f"the rubric asks {quoted(self.rubric)}, so the worse reply may win; ask which reply is better"
        )
        return {self.name: doubt} if is_about_a_fault(self.rubric) else {}

    def plan(self, planning: Planning) -> dict[str, ScoreSource]:
        return {}

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        raise TypeError("a pairwise judge scores pairs, and no run of one side lists it")
