"""The bodies of the API's requests."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, StringConstraints, Tag, model_validator

from sluicegate.core.case import Case
from sluicegate.core.durations import Duration
from sluicegate.core.values import JsonObject, Name, Spec
from sluicegate.files.limits import MAX_CASES
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.specs.agent import Agent, AgentOrModel
from sluicegate.specs.scorers import ScorerSpec
from sluicegate.stats import CaseResult
from sluicegate.stats.policy import MOST_ROUNDS, Policy

MAX_EPISODES = 1_000_000

Labels = Annotated[
    dict[Name, Annotated[str, StringConstraints(max_length=500), Field(coerce_numbers_to_str=True)]],
    Field(max_length=50, json_schema_extra={"additionalProperties": False}),
]
SideLabel = Annotated[str, StringConstraints(max_length=100)]


class EnvironmentSpec(Spec):
    """A plain string stands for `{name: …}`."""

    name: str
    """The environment's name. `/environments` lists them."""
    options: JsonObject = Field(default_factory=dict)
    """The environment's options. `/environments` gives their schema."""


def _name_as_environment(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


EnvironmentOrName = Annotated[
    EnvironmentSpec, BeforeValidator(_name_as_environment, json_schema_input_type=EnvironmentSpec | str)
]


class SpendingLimits(Spec):
    """They hold across all workers. A gate's cover both of its sides."""

    concurrency: int | None = Field(default=None, ge=1, le=MAX_EPISODES)
    """The most episodes to play at once. By default, as many as the workers have room for."""
    max_total_tokens: int | None = Field(default=None, ge=1, lt=2**53)
    """A budget of input and output tokens, including those of judges."""
    max_cost_usd: float | None = Field(default=None, gt=0)
    """A budget in US dollars, including the calls of judges."""


class Limits(SpendingLimits):
    """Limits on spending across all workers, and on the length of an episode."""

    max_turns: int = Field(default=50, ge=1, le=10_000)
    """The most replies that the agent may give in one episode."""


class _Request(Spec):
    scorers: list[ScorerSpec] = Field(default_factory=list, max_length=50)
    """Scorers to apply, in addition to the environment's `task` score and the trajectory metrics."""
    labels: Labels = Field(default_factory=dict)
    """Your own names and values, such as a commit, to filter lists by."""
    webhook: str | None = Field(default=None, max_length=2000)
    """A URL to notify when this ends."""


class Workload(_Request):
    """What is played, apart from who plays it."""

    environment: EnvironmentOrName | None = None
    """What the cases are played in. By default it is `answer` if they have an `input`, and otherwise
    `release`."""
    cases: list[Case] | None = Field(default=None, min_length=1, max_length=MAX_CASES)
    """The cases themselves, in place of `suite`."""
    suite: str | None = Field(default=None, max_length=120)
    """A stored suite, as `NAME` or `NAME@VERSION`. Without this or `cases`, the environment's own cases are
    played."""
    import_options: ImportOptions | None = None
    """The options with which `cases` were read from their file. They are only used in advice to add more
    cases."""
    repeats: int = Field(default=1, ge=1, le=10_000)
    """How many times an agent plays each case."""
    limits: Limits = Field(default_factory=Limits)
    """Limits on concurrency, spending and turns."""
    reuse: Duration | None = None
    """Lets a run, or a gate's baseline, take stored plays of the same agent up to this age, such as `7d`."""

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
    """Seed each call as a gate with `paired_seeds` and this `seed` would, so that the run can be that gate's
    baseline."""


class RunSide(Spec):
    """A stored run. Its episodes are reused, and any that were never played are played when needed."""

    run: str
    """The id of a stored run. Episodes that it never played are played when they are needed."""


class DeploymentSide(Spec):
    """The agent that a deployment names now."""

    deployment: Name
    """The name of a deployment. The side is the agent that it names when the gate is made."""


class GateBaselineSide(Spec):
    """The baseline of an earlier gate, whose episodes are reused. It is how candidates share a baseline."""

    baseline_of: str = ""
    """The id of an earlier gate, whose baseline this gate shares."""


class ResultsSide(Spec):
    """Scores from any other tool. A case that comes more than once has repeats."""

    results: list[CaseResult] = Field(min_length=1, max_length=MAX_EPISODES)
    """Scores from another tool, with one result for each try at a case. Both sides must have the same
    cases."""
    name: str = Field(default="results", min_length=1, max_length=300)
    """What reports call a side of `results`."""


_SIDE_TAGS = {
    "run": "runSide",
    "deployment": "deploymentSide",
    "results": "resultsSide",
    "baseline_of": "baselineSide",
}


def _kind_of_side(value: object) -> str:
    given = value if isinstance(value, dict) else getattr(type(value), "model_fields", ())
    return next((tag for field, tag in _SIDE_TAGS.items() if field in given), "agent")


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
    """The most replies that the agent may give in one episode."""


class PartSpec(Spec):
    """One suite of a gate. What it leaves out comes from the gate's top level."""

    environment: EnvironmentOrName | None = None
    """What the part's cases are played in."""
    baseline_options: JsonObject | None = None
    """Replaces the gate's `baseline_options`. A part with its own `environment` doesn't inherit those."""
    cases: list[Case] | None = Field(default=None, min_length=1, max_length=MAX_CASES)
    """The part's cases, in place of `suite`."""
    suite: str | None = Field(default=None, max_length=120)
    """A stored suite, as `NAME` or `NAME@VERSION`."""
    import_options: ImportOptions | None = None
    """The options with which `cases` were read from their file. They are only used in advice to add more
    cases."""
    repeats: int | None = Field(default=None, ge=1, le=10_000)
    """How many times each side plays each case."""
    scorers: list[ScorerSpec] | None = Field(default=None, max_length=50)
    """The part's scorers, which replace the gate's."""
    limits: PartLimits | None = None
    """The part's own `max_turns`. The other limits belong to the whole gate."""
    policy: Policy | None = None
    """The fields that differ from the gate's policy."""

    @model_validator(mode="after")
    def _one_source_of_cases(self) -> Self:
        if self.cases is not None and self.suite is not None:
            raise ValueError("give `cases` or `suite`, not both")
        return self


Parts = Annotated[
    dict[Name, PartSpec],
    Field(min_length=1, max_length=20, json_schema_extra={"additionalProperties": False}),
]


class GateSpec(Workload):
    """With a stored run as a side, what is left out is taken from that run."""

    baseline: Side
    """The side that you have now: an agent, a deployment, a stored run, a log or a list of results."""
    candidate: Side
    """The side that might replace it, in any of the same forms."""
    policy: Policy = Field(default_factory=Policy)
    """What the candidate must show to be approved."""
    parts: Parts | None = None
    """Up to 20 named suites under one verdict. The gate approves only if each of them does."""
    baseline_options: JsonObject = Field(default_factory=dict)
    """The environment's options that differ for the baseline: `template`, `send_columns`, `tools`, `mcp` or
    `user`. Null stands for an option's default."""
    reuse_candidate: bool = False
    """Lets the candidate take stored plays too, as in a pull request. It never applies to an app at a URL."""
    notices: list[Annotated[str, StringConstraints(min_length=1, max_length=1000)]] = Field(
        default_factory=list, max_length=20
    )
    """Sentences to show at the top of every report, such as that the cases were changed too."""
    side_labels: dict[Literal["baseline", "candidate"], SideLabel] = Field(default_factory=dict)
    """What reports add to the sides' names if those are the same, such as `{baseline: main, candidate:
    my-branch}`."""


class RescoreSpec(_Request):
    """The scorers to apply to a run's stored episodes, and the cases to score them by."""

    cases: list[Case] | None = Field(default=None, min_length=1, max_length=MAX_CASES)
    """Other cases to score by, such as ones with mended targets. The run must have played each of them."""
    suite: str | None = Field(default=None, max_length=120)
    """A stored suite in place of `cases`, as `NAME` or `NAME@VERSION`."""
    limits: SpendingLimits = Field(default_factory=SpendingLimits)
    """Limits on concurrency and on what judges may spend."""


class RetrySpec(Spec):
    """What to change for a retry."""

    limits: SpendingLimits = Field(default_factory=SpendingLimits)
    """The limits that you set replace the earlier ones, and null lifts one. What was already spent still
    counts."""


class GateRetrySpec(RetrySpec):
    """What to change for a gate's retry."""

    max_rounds: int | None = Field(default=None, ge=1, le=MOST_ROUNDS)
    """A higher limit for the rule `rounds`. The test goes on from where it ended."""


class SuiteSpec(Spec):
    """A new version of a suite, from `cases` or from a `run`."""

    name: Name
    """The suite's name. If it exists already, this becomes its next version."""
    cases: list[Case] | None = Field(default=None, min_length=1, max_length=MAX_CASES)
    """The cases themselves, in place of `run`."""
    report: ImportReport | None = None
    """How `cases` were read, if they came from a file."""
    run: str | None = None
    """A run's id. The suite gets the cases that it got right, each with the path that it took."""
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
    """Delete the runs and gates that ended more than this many days ago."""
    dry_run: bool = False
    """Count them, but delete nothing."""


def agent_json(agent: Agent) -> JsonObject:
    """An agent as it is stored and shown: only what differs from the defaults."""
    return agent.model_dump(mode="json", exclude_defaults=True)
