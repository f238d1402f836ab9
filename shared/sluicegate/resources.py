"""What the API returns. Fields may be added, so readers ignore those that they don't know."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from sluicegate.core.gate.decision import AbnormalStops, SignalResult
from sluicegate.core.policy import Verdict
from sluicegate.core.summary import ScoreSummary
from sluicegate.core.values import JsonObject, Message
from sluicegate.files.options import ImportReport

Status = Literal["queued", "running", "completed", "failed", "cancelled"]
EpisodeStatus = Literal["pending", "running", "scored", "errored", "cancelled"]
Change = Literal["worse", "better", "same", "errored"]
Item = TypeVar("Item")


class Resource(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class Page(Resource, Generic[Item]):
    items: list[Item]
    next_cursor: str | None
    """Pass it as `cursor` for the next page. Null on the last."""


class Counts(Resource):
    """Episodes by status."""

    total: int
    pending: int
    running: int
    scored: int
    errored: int
    cancelled: int


class Usage(Resource):
    """Model calls that were answered, judges' included. Null means that a call's figure is unknown."""

    calls: int
    input_tokens: int | None
    output_tokens: int | None
    total_tokens: int | None
    cost_usd: float | None
    mean_latency_ms: float | None


class Submitted(Resource):
    id: str
    status: Status
    error: str | None
    """Why it failed or was cancelled."""
    counts: Counts
    usage: Usage
    warnings: list[str]
    labels: dict[str, str]
    spec: JsonObject
    """The request with its defaults filled in, without inline cases and results."""
    trace_id: str | None
    trace_url: str | None = None
    """Where Jaeger shows the trace, if the server knows a Jaeger."""
    created_by: str | None
    created_at: datetime
    finished_at: datetime | None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class Run(Submitted):
    model: str
    environment: str
    scores: dict[str, ScoreSummary]
    """Intervals, pass@k and histograms come once the run has ended."""
    score_caveat: str | None = None
    """Set when a high `trajectory` stands beside a failed `task`."""
    by_tag: dict[str, dict[str, ScoreSummary]]
    stop_reasons: dict[str, int]
    errors: dict[str, int]
    """The commonest errors, with the number of episodes that had each."""
    score_sources: dict[str, JsonObject]
    """For each score: its scorer, and that scorer's version and settings."""
    gate_id: str | None
    source_run_id: str | None


class EpisodeSummary(Resource):
    id: str
    run_id: str
    case_id: str
    repeat: int
    status: EpisodeStatus
    stop_reason: str | None
    error: str | None
    scores: dict[str, float]
    total_reward: float | None
    attempts: int
    usage: Usage | None
    trace_id: str | None
    trace_url: str | None = None
    started_at: datetime | None
    finished_at: datetime | None


class EpisodeStep(Resource):
    action: JsonObject
    observation: Any
    reward: float
    done: bool
    error: str | None
    turn: int
    """The reply that it came from, as an index into `turns`."""


class ModelCall(Resource):
    """One reply, with what it cost."""

    message: Message | None
    reasoning: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    latency_ms: float | None


class Judgement(ModelCall):
    scorer: str


class Transcript(Resource):
    messages: list[Message]
    first_observation: Any
    steps: list[EpisodeStep]
    turns: list[ModelCall]
    judgements: list[Judgement]
    tools: list[JsonObject] | None = None
    """Those that the model was offered, where a server described them. `/environments` has the others."""


class Episode(EpisodeSummary, Transcript):
    case: JsonObject
    reasons: dict[str, str]
    """What scorers said about their scores."""
    abandoned: list[Transcript]
    """Earlier play that could not be resumed, so that the episode started over."""


class CheckChange(Resource):
    """In how many cases one of the environment's checks changed."""

    check: str
    worse: int
    better: int


class EpisodeCost(Resource):
    """A side's means for one episode, over the pairs that were read."""

    tokens: float | None
    cost_usd: float | None
    latency_ms: float | None
    """The time spent waiting for models."""


class Savings(Resource):
    """The episodes that were never begun, as the gate stopped early. Tokens and cost are estimates."""

    episodes: int
    tokens: int | None
    cost_usd: float | None


class Explanation(Resource):
    changes: dict[Change, int] = {}
    """How many of the cases read got worse or better on a deciding signal."""
    checks: list[CheckChange] = []
    baseline_cost: EpisodeCost | None = None
    candidate_cost: EpisodeCost | None = None
    saved: Savings | None = None


class EarlierGate(Resource):
    id: str
    status: Status
    verdict: Verdict | None
    created_at: datetime


class Gate(Submitted, Explanation):
    verdict: Verdict | None
    reason: str | None
    advice: str | None
    """What would settle an inconclusive gate."""
    cases_used: int
    cases_total: int
    cases_errored: int
    candidate_is_better: bool | None
    signals: list[SignalResult]
    abnormal_stops: AbnormalStops | None = None
    """Episodes read that a limit or a refusal ended, and the figures without them. Null if there are none."""
    policy: JsonObject
    baseline_name: str
    candidate_name: str
    baseline_run_id: str | None
    candidate_run_id: str | None
    candidate_agent: JsonObject | None
    deployment: str | None
    """The deployment that applying this gate would move."""
    episodes_played: int
    """By this gate. Reused episodes aren't counted here or in `usage`."""
    earlier_gates: list[EarlierGate]
    """Of the same pair on the same cases, newest first. Trying until one approves voids the error rate."""


class GateCase(Resource):
    case_id: str
    position: int
    tags: list[str]
    change: Change
    delta: float | None
    """The largest drop in a deciding signal, or else the largest gain."""
    baseline: dict[str, float]
    candidate: dict[str, float]
    regressed_checks: list[str]
    baseline_episode_id: str | None
    candidate_episode_id: str | None
    """With repeats, these are the two episodes that show the change best. Null once its run is deleted."""
    first_difference: int | None
    """The first step, counted from 1, at which their actions differ."""


class Estimate(Resource):
    """The most that a request could use. Nothing was stored."""

    cases: int
    max_episodes: int
    max_calls: int
    approval_within_reach: bool | None
    """Null for a run."""
    warnings: list[str]


class Suite(Resource):
    name: str
    version: int
    case_count: int
    report: ImportReport | None
    created_by: str | None
    created_at: datetime


class DeploymentChange(Resource):
    revision: int
    kind: Literal["set", "apply", "rollback"]
    agent: JsonObject
    gate_id: str | None
    created_by: str | None
    created_at: datetime


class Deployment(Resource):
    name: str
    agent: JsonObject
    history: list[DeploymentChange]
    """Oldest first."""


class Applied(Resource):
    outcome: Literal["deployed", "kept_old"]
    deployment: Deployment


class Pruned(Resource):
    runs: int
    gates: int


class EnvironmentInfo(Resource):
    name: str
    version: str
    description: str
    options: JsonObject
    """The JSON Schema of its options."""
    actions: list[JsonObject]


class Backlog(Resource):
    episodes: int
    """Running, or able to run now if there were room."""


class Problem(Resource):
    """An error, as `application/problem+json`."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    field: str | None = None
