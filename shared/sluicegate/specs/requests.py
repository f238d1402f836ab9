"""The bodies of the API's requests."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Discriminator, Field, StringConstraints, Tag, model_validator

from sluicegate.core.case import Case
from sluicegate.core.gate import CaseResult
from sluicegate.core.gate.policy import MOST_ROUNDS, Policy
from sluicegate.core.values import JsonObject, Name, Spec
from sluicegate.files.limits import MAX_CASES
from sluicegate.files.options import ImportReport
from sluicegate.specs.agent import Agent, AgentOrModel
from sluicegate.specs.scorers import ScorerSpec

MAX_EPISODES = 1_000_000

Labels = Annotated[
    dict[Name, Annotated[str, StringConstraints(max_length=500), Field(coerce_numbers_to_str=True)]],
    Field(max_length=50, json_schema_extra={"additionalProperties": False}),
]


class EnvironmentSpec(Spec):
    """A plain string stands for `{name: …}`."""

    name: str
    """One of those that `/environments` lists."""
    options: JsonObject = Field(default_factory=dict)
    """Its own options. `/environments` has their schema."""


def _name_as_environment(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


EnvironmentOrName = Annotated[
    EnvironmentSpec, BeforeValidator(_name_as_environment, json_schema_input_type=EnvironmentSpec | str)
]


class SpendingLimits(Spec):
    """They hold across all workers. A gate's cover both of its sides."""

    concurrency: int | None = Field(default=None, ge=1, le=MAX_EPISODES)
    """Episodes at once. Left out: as many as the fleet allows."""
    max_total_tokens: int | None = Field(default=None, ge=1, lt=2**53)
    """A budget of input and output tokens, judges' included."""
    max_cost_usd: float | None = Field(default=None, gt=0)
    """A budget in US dollars, judges' calls included."""


class Limits(SpendingLimits):
    """Limits on spending across all workers, and on the length of an episode."""

    max_turns: int = Field(default=50, ge=1, le=10_000)
    """Replies from the agent in one episode."""


class _Request(Spec):
    scorers: list[ScorerSpec] = Field(default_factory=list, max_length=50)
    """On top of the environment's `task` score and the trajectory metrics."""
    labels: Labels = Field(default_factory=dict)
    """Your own names and values, such as a commit, to filter lists by."""
    webhook: str | None = Field(default=None, max_length=2000)
    """A URL that is told when this ends."""


class Workload(_Request):
    """What is played, apart from who plays it."""

    environment: EnvironmentOrName | None = None
    """Left out: `answer` if the cases have an `input`, else `release`."""
    cases: list[Case] | None = Field(default=None, min_length=1, max_length=MAX_CASES)
    """The cases themselves, in place of `suite`."""
    suite: str | None = Field(default=None, max_length=120)
    """`NAME` or `NAME@VERSION`. With neither this nor `cases`, the environment's own cases are played."""
    repeats: int = Field(default=1, ge=1, le=10_000)
    """How many times an agent plays each case."""
    limits: Limits = Field(default_factory=Limits)
    """Limits on concurrency, spending and turns."""

    @model_validator(mode="after")
    def _one_source_of_cases(self) -> Self:
        if self.cases is not None and self.suite is not None:
            raise ValueError("give `cases` or `suite`, not both")
        return self


class RunSpec(Workload):
    """A run to play: one agent on a set of cases."""

    agent: AgentOrModel
    """The agent to measure, or just its model's name."""
    paired_seed: int | None = Field(default=None, ge=0, lt=2**63)
    """Seed each call as a gate with `paired_seeds` and this `seed` does, so that it can be its baseline."""


class RunSide(Spec):
    """A stored run. Its episodes are reused, and any that were never played are played when needed."""

    run: str
    """The run's id."""


class DeploymentSide(Spec):
    """The agent that a deployment names now."""

    deployment: Name
    """The deployment's name."""


class GateBaselineSide(Spec):
    """The baseline of an earlier gate, whose episodes are reused. It is how candidates share a baseline."""

    baseline_of: str = ""
    """That gate's id."""


class ResultsSide(Spec):
    """Scores from any other tool. A case that comes more than once has repeats."""

    results: list[CaseResult] = Field(min_length=1, max_length=MAX_EPISODES)
    """One for each try at a case. Both sides must have the same cases."""
    name: str = Field(default="results", min_length=1, max_length=300)
    """What reports call this side."""


def _kind_of_side(value: object) -> str:
    given = value if isinstance(value, dict) else getattr(type(value), "model_fields", ())
    kinds = ("run", "deployment", "results", "baseline_of")
    return next((f"{key.replace('_of', '')}Side" for key in kinds if key in given), "agent")


Side = Annotated[
    Annotated[AgentOrModel, Tag("agent")]
    | Annotated[RunSide, Tag("runSide")]
    | Annotated[DeploymentSide, Tag("deploymentSide")]
    | Annotated[GateBaselineSide, Tag("baselineSide")]
    | Annotated[ResultsSide, Tag("resultsSide")],
    Discriminator(_kind_of_side),
]


class PartLimits(Spec):
    """The other limits are the whole gate's."""

    max_turns: int = Field(default=50, ge=1, le=10_000)
    """Replies from the agent in one episode."""


class PartSpec(Spec):
    """One suite of a gate. What it leaves out comes from the gate's top level."""

    environment: EnvironmentOrName | None = None
    """What its cases are played in."""
    cases: list[Case] | None = Field(default=None, min_length=1, max_length=MAX_CASES)
    """Its cases, in place of a `suite`."""
    suite: str | None = Field(default=None, max_length=120)
    """`NAME` or `NAME@VERSION`."""
    repeats: int | None = Field(default=None, ge=1, le=10_000)
    """Episodes for each case."""
    scorers: list[ScorerSpec] | None = Field(default=None, max_length=50)
    """In place of the gate's."""
    limits: PartLimits | None = None
    """Its own limit on turns."""
    policy: Policy | None = None
    """The fields that differ from the gate's policy."""

    @model_validator(mode="after")
    def _one_source_of_cases(self) -> Self:
        if self.cases is not None and self.suite is not None:
            raise ValueError("give `cases` or `suite`, not both")
        return self


class GateSpec(Workload):
    """With a stored run as a side, what is left out is taken from that run."""

    baseline: Side
    """What to compare with: an agent, a stored run, a deployment or results."""
    candidate: Side
    """What might ship, in any of the baseline's forms."""
    policy: Policy = Field(default_factory=Policy)
    """What the candidate must show to be approved."""
    parts: dict[Name, PartSpec] | None = Field(
        default=None, min_length=1, max_length=20, json_schema_extra={"additionalProperties": False}
    )
    """Several suites by name, under one verdict. It approves only if each of them does."""


class RescoreSpec(_Request):
    """The scorers to apply to a run's stored episodes."""

    limits: SpendingLimits = Field(default_factory=SpendingLimits)
    """Limits on concurrency and on what judges may spend."""


class RetrySpec(Spec):
    """What to change for a retry."""

    limits: SpendingLimits = Field(default_factory=SpendingLimits)
    """Those that are set replace the earlier ones, and null lifts one. What was spent before counts."""


class GateRetrySpec(RetrySpec):
    """What to change for a gate's retry."""

    max_rounds: int | None = Field(default=None, ge=1, le=MOST_ROUNDS)
    """Under the rule `rounds`: allow more of them. The test goes on from where it ended."""


class DeploymentSpec(Spec):
    """What a deployment is to name."""

    agent: AgentOrModel
    """The agent in service, or just its model's name."""


class SuiteSpec(Spec):
    """A new version of a suite, from `cases` or from a `run`."""

    name: Name
    """A name that is taken gets its next version."""
    cases: list[Case] | None = Field(default=None, min_length=1, max_length=MAX_CASES)
    """The cases themselves, in place of `run`."""
    report: ImportReport | None = None
    """How `cases` were read, if they came from a file."""
    run: str | None = None
    """Keep the cases that this run got right, each with the path that it took."""
    min_score: float = Field(default=1.0, ge=0, le=1)
    """The `task` score from which an episode of `run` counts as right."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.cases is None) == (self.run is None):
            raise ValueError("give either `cases` or `run`")
        return self


class PruneSpec(Spec):
    """Which ended runs and gates to delete."""

    older_than_days: float = Field(ge=0, le=36_500)
    """Counted from when a run or gate ended."""
    dry_run: bool = False
    """Count them, but delete nothing."""


def agent_json(agent: Agent) -> JsonObject:
    """An agent as it is stored and shown: only what differs from the defaults."""
    return agent.model_dump(mode="json", exclude_defaults=True)
