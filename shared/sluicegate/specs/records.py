"""What is stored of a run's or a gate's request. A row or a resource gives it as `record`."""

from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, RootModel, TypeAdapter

from sluicegate.core.scoring.pair_costs import GatePrices
from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import EnvironmentSpec, Limits, RunSpec, SpendingLimits
from sluicegate.specs.reviews import RescoringRecord, ReviewRecord
from sluicegate.specs.scorers import ScorerSpec
from sluicegate.stats.guards.other_scores import Fall
from sluicegate.stats.policy import Policy

_SCORERS = TypeAdapter(list[ScorerSpec])


class Record(BaseModel):
    """What runs and gates have in common.

    Agents and scorers are checked only when they are asked for. Work must be listed and ended even by a
    process that would refuse them, such as a worker that is older than the API.
    """

    model_config = ConfigDict(frozen=True, extra="allow")

    suite: str | None = None
    """`NAME@VERSION`, if its cases have a name."""
    import_options: JsonObject = {}
    """What its cases were read from their file with, where that isn't the default."""
    scorers_json: list[JsonObject] = Field(default=[], alias="scorers")
    labels: dict[str, str] = {}
    webhook: str | None = None
    repeats: int = 1
    limits: Limits = Field(default_factory=Limits)
    reuse: str | None = None
    """How old a stored play may be. A gate's side has it only if it may take any."""

    @cached_property
    def scorers(self) -> list[ScorerSpec]:
        return _SCORERS.validate_python(self.scorers_json)

    def stored(self) -> JsonObject:
        """As the column `spec` holds it, and the API shows it. What was never set is left out."""
        unset = type(self).model_fields.keys() - self.model_fields_set
        return self.model_dump(mode="json", by_alias=True, exclude=unset)

    def replacing(self, **changes: Any) -> Self:
        """`changes` go by the names that are stored."""
        return self.model_validate(self.stored() | changes)

    def with_limits(self, limits: SpendingLimits) -> Self:
        """Those that are set replace its own."""
        return self.replacing(limits=self.limits.model_dump() | limits.model_dump(exclude_unset=True))


class RunRecord(Record):
    environment: EnvironmentSpec
    """With every option pinned."""
    agent_json: JsonObject = Field(alias="agent")
    paired_seed: int | None = None

    @cached_property
    def agent(self) -> Agent:
        return Agent.model_validate(self.agent_json)

    def request(self) -> RunSpec:
        """Checked as a new request is. It shares nothing with the record, so it may be changed."""
        return RunSpec.model_validate(self.stored())


class SideRecord(RootModel[JsonObject]):
    """A side as it was asked for: an agent, or what names one. Results keep only their name."""

    @property
    def run_id(self) -> str | None:
        """The stored run that it was given as."""
        return self.root.get("run")

    @property
    def deployment(self) -> str | None:
        return self.root.get("deployment")

    @property
    def is_results(self) -> bool:
        return "results" in self.root


class PartOf(BaseModel):
    """A part's place in its gate."""

    gate_id: str
    name: str
    parts: int
    """How many the gate has."""
    gate_ids: list[str]
    """Of all the parts."""


class PairwiseRecord(BaseModel):
    """A gate's pairwise judge, and the runs that hold its calls."""

    name: str
    """Its signal's."""
    judge: str
    pairs_run_id: str = Field(alias="pairs")
    controls_run_id: str | None = Field(alias="controls")


class GateRecord(Record):
    environment: EnvironmentSpec | None = None
    """`None` where nothing is played: between results, and in a gate whose parts have their own."""
    baseline_options: JsonObject = {}
    """Those of the environment's that the baseline has other values for. It then holds the candidate's."""
    baseline: SideRecord
    candidate: SideRecord
    policy: Policy
    sides_share_address: bool = False
    unnamed_falls: list[Fall] = []
    """Between results, the scores that no signal covers and that clearly got worse."""
    prices: GatePrices | None = None
    """The rates that were settled for a signal on cost."""
    pairwise: PairwiseRecord | None = Field(default=None, alias="judging")
    parts: dict[str, str] = {}
    """The ids of the gates that play it, by name. Empty if it plays itself."""
    part_of: PartOf | None = None
    review: ReviewRecord | None = None
    """Set if people score its own pairs. `review_of` is set on the whole gate, with parts or without."""
    review_of: str | None = None
    rescoring: RescoringRecord | None = None
    plays: str | None = None
    """What a review or a rescoring has in common with every other on the same plays."""
    needs_override: str | None = None
    """Why an approval wouldn't be enough to ship."""
    reuse_candidate: bool = False
    block_alpha: float | None = None
    """A stricter `alpha` for a block alone, in a check for drift."""
    earlier_checks: list[str] = []
    """Gates between the same two agents, whose judges' answers it may reuse."""
    replaced_judging: list[str] = []
    """Its pairwise judge's runs from before it started over."""
    notices: list[str] = []
    side_labels: dict[str, str] = {}

    @property
    def sides(self) -> dict[str, SideRecord]:
        return {"baseline": self.baseline, "candidate": self.candidate}

    @property
    def part_name(self) -> str | None:
        """`None` in a plain gate, whose one part has no name."""
        return self.part_of.name if self.part_of else None

    @property
    def block_share(self) -> float:
        """Of `alpha`. Any part can block its gate, so they share the rate of wrong blocks."""
        share = min(1.0, self.block_alpha / self.policy.alpha) if self.block_alpha else 1.0
        return share / self.part_of.parts if self.part_of else share

    @property
    def part_ids(self) -> list[str]:
        """Its own parts or, for a part, those of its gate. They share one budget."""
        return self.part_of.gate_ids if self.part_of else [*self.parts.values()]

    @property
    def pairwise_run_ids(self) -> list[str]:
        if self.pairwise is None:
            return []
        return [*filter(None, [self.pairwise.pairs_run_id, self.pairwise.controls_run_id])]
