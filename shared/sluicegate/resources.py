"""What the API returns. Fields may be added, so readers ignore those that they don't know."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from sluicegate.core.gate.decision import AbnormalStops, SignalResult
from sluicegate.core.gate.policy import Verdict
from sluicegate.core.scoring.summary import ScoreSummary
from sluicegate.core.values import JsonObject, Message
from sluicegate.files.options import ImportReport

Status = Literal["queued", "running", "completed", "failed", "cancelled"]
EpisodeStatus = Literal["pending", "running", "scored", "errored", "cancelled"]
Change = Literal["worse", "better", "same", "errored"]
Item = TypeVar("Item")


class Resource(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class Page(Resource, Generic[Item]):
    # A docstring would not reach the schemas of Page[Run] and the like.
    model_config = ConfigDict(json_schema_extra={"description": "One page of a list."})

    items: list[Item]
    """This page's part of the list."""
    next_cursor: str | None
    """Pass it as `cursor` for the next page. Null on the last."""


class Counts(Resource):
    """Episodes by status."""

    total: int
    """All of them, whatever their status."""
    pending: int
    """Waiting to be played."""
    running: int
    """Being played or scored."""
    scored: int
    """Ended with their scores, good or bad."""
    errored: int
    """Ended by a fault, such as a provider's outage or a scorer's failure."""
    cancelled: int
    """Stopped, or never begun, as the run or gate ended first."""


class Usage(Resource):
    """Model calls that were answered, judges' included. Null means that a call's figure is unknown."""

    calls: int
    """How many were answered."""
    input_tokens: int | None
    """Tokens sent to models."""
    output_tokens: int | None
    """Tokens that models wrote."""
    total_tokens: int | None
    """Input and output together."""
    cost_usd: float | None
    """Their cost in US dollars."""
    mean_latency_ms: float | None
    """The mean wait for one reply."""


class Submitted(Resource):
    id: str
    """Its id, as other routes take it."""
    status: Status
    """`queued` or `running` until it ends. `completed` says nothing of scores or the verdict."""
    error: str | None
    """Why it failed or was cancelled."""
    counts: Counts
    """Its episodes by status."""
    usage: Usage
    """What its model calls have used so far."""
    warnings: list[str]
    """What to check before you trust the result."""
    labels: dict[str, str]
    """The request's labels."""
    spec: JsonObject
    """The request with its defaults filled in, without inline cases and results."""
    trace_id: str | None
    """Its OpenTelemetry trace, if it was traced."""
    trace_url: str | None = None
    """Where Jaeger shows the trace, if the server knows a Jaeger."""
    created_by: str | None
    """The name of the caller's key. Null on a server without keys."""
    created_at: datetime
    """When it was accepted."""
    finished_at: datetime | None
    """When it ended. Null until then."""

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class Run(Submitted):
    """One agent playing a set of cases, with its scores."""

    model: str
    """The agent's model."""
    environment: str
    """The name of the environment that it plays."""
    scores: dict[str, ScoreSummary]
    """Intervals, pass@k and histograms come once the run has ended."""
    score_caveat: str | None = None
    """Set when a high `trajectory` stands beside a failed `task`."""
    by_tag: dict[str, dict[str, ScoreSummary]]
    """The scores by tag, for the 50 tags with the most cases."""
    stop_reasons: dict[str, int]
    """How many episodes stopped for each reason."""
    errors: dict[str, int]
    """The commonest errors, with the number of episodes that had each."""
    score_sources: dict[str, JsonObject]
    """For each score: its scorer, and that scorer's version and settings."""
    gate_id: str | None
    """The gate that made this run, if one did."""
    source_run_id: str | None
    """The run whose episodes this one scores again, if it is a rescoring."""


class EpisodeSummary(Resource):
    """One try at one case, without its transcript."""

    id: str
    """Its id, for `/episodes/{episode_id}`."""
    run_id: str
    """The run that it belongs to."""
    case_id: str
    """The case that it plays."""
    repeat: int
    """Which try at the case it is, counted from 0."""
    status: EpisodeStatus
    """`scored` covers bad answers too; `errored` means that a fault kept a score from it."""
    stop_reason: str | None
    """Why play ended, such as `done` or `turn_limit`."""
    error: str | None
    """The fault, if it errored."""
    scores: dict[str, float]
    """Its scores by name."""
    total_reward: float | None
    """The sum of its steps' rewards."""
    attempts: int
    """How many times a worker has taken it up."""
    usage: Usage | None
    """What its model calls used."""
    trace_id: str | None
    """Its OpenTelemetry trace, if it was traced."""
    trace_url: str | None = None
    """Where Jaeger shows the trace, if the server knows a Jaeger."""
    started_at: datetime | None
    """When a worker last took it up."""
    finished_at: datetime | None
    """When it ended. Null until then."""


class EpisodeStep(Resource):
    """One action, and the environment's answer to it."""

    action: JsonObject
    """The action's `name` and `arguments`."""
    observation: Any
    """What the environment showed in return."""
    reward: float
    """The environment's reward for this step."""
    done: bool
    """Whether the environment ended the episode here."""
    error: str | None
    """Why the action failed, if it did."""
    turn: int
    """The reply that it came from, as an index into `turns`."""


class ModelCall(Resource):
    """One reply, with what it cost."""

    message: Message | None
    """The reply, as a chat message."""
    reasoning: str | None
    """The model's reasoning, if the provider gave it."""
    input_tokens: int | None
    """Tokens sent. Null if the provider didn't say."""
    output_tokens: int | None
    """Tokens written. Null if the provider didn't say."""
    cost_usd: float | None
    """In US dollars. Null if it is unknown."""
    latency_ms: float | None
    """The wait for this reply."""


class Judgement(ModelCall):
    """One reply of a judge, with what it cost."""

    scorer: str
    """The name of the scorer that asked."""


class Transcript(Resource):
    """What was said and done in one play of an episode."""

    messages: list[Message]
    """The conversation, as chat messages."""
    first_observation: Any
    """What the environment showed before any action."""
    steps: list[EpisodeStep]
    """The actions taken, in order."""
    turns: list[ModelCall]
    """The agent's replies, in order."""
    judgements: list[Judgement]
    """The judges' replies."""
    tools: list[JsonObject] | None = None
    """Those that the model was offered, where a server described them. `/environments` has the others."""


class Episode(EpisodeSummary, Transcript):
    """One try at one case, with its transcript."""

    case: JsonObject
    """The case in full."""
    reasons: dict[str, str]
    """What scorers said about their scores."""
    abandoned: list[Transcript]
    """Earlier play that could not be resumed, so that the episode started over."""


class CheckChange(Resource):
    """In how many cases one of the environment's checks changed."""

    check: str
    """The check's name."""
    worse: int
    """Cases in which the candidate passed it less often than the baseline."""
    better: int
    """Cases in which the candidate passed it more often."""


class EpisodeCost(Resource):
    """A side's means for one episode, over the pairs that were read."""

    tokens: float | None
    """Input and output tokens together."""
    cost_usd: float | None
    """In US dollars. Null if it is unknown."""
    latency_ms: float | None
    """The time spent waiting for models."""


class Savings(Resource):
    """The episodes that were never begun, as the gate stopped early. Tokens and cost are estimates."""

    episodes: int
    """How many, over both sides."""
    tokens: int | None
    """The tokens that they would have used."""
    cost_usd: float | None
    """What they would have cost, in US dollars."""


class Explanation(Resource):
    changes: dict[Change, int] = {}
    """How many of the cases read got worse or better on a deciding signal."""
    checks: list[CheckChange] = []
    """The environment's checks that changed between the sides."""
    baseline_cost: EpisodeCost | None = None
    """What an episode of the baseline used on average."""
    candidate_cost: EpisodeCost | None = None
    """What an episode of the candidate used on average."""
    saved: Savings | None = None
    """What stopping early spared."""


class EarlierGate(Resource):
    """An earlier gate of the same two sides on the same cases."""

    id: str
    """Its id, for `/gates/{gate_id}`."""
    status: Status
    """Whether it has ended, and how."""
    verdict: Verdict | None
    """Null if it reached none."""
    created_at: datetime
    """When it was accepted."""


class Gate(Submitted, Explanation):
    """A candidate compared with a baseline, case by case, and the verdict."""

    verdict: Verdict | None
    """Only `approve` means that the candidate may ship. Null until there is a verdict."""
    reason: str | None
    """The grounds for the verdict, in words."""
    advice: str | None
    """What would settle an inconclusive gate."""
    cases_used: int
    """The cases read so far."""
    cases_total: int
    """The cases that it could read."""
    cases_errored: int
    """The cases used that lack a score for a deciding signal."""
    candidate_is_better: bool | None
    """The `task` delta is above 0 and at least `min_delta`. This compares means; it is not a test."""
    signals: list[SignalResult]
    """Each signal's figures and verdict."""
    abnormal_stops: AbnormalStops | None = None
    """Episodes read that a limit or a refusal ended, and the figures without them. Null if there are none."""
    policy: JsonObject
    """The rule and signals that it decides by."""
    baseline_name: str
    """The baseline's model, or the name of its results."""
    candidate_name: str
    """The candidate's model, or the name of its results."""
    baseline_run_id: str | None
    """The run with the baseline's episodes. Null for results, or once it is deleted."""
    candidate_run_id: str | None
    """The run with the candidate's episodes. Null for results, or once it is deleted."""
    candidate_agent: JsonObject | None
    """The agent that an approval would ship. Null for results."""
    deployment: str | None
    """The deployment that applying this gate would move."""
    episodes_played: int
    """By this gate. Reused episodes aren't counted here or in `usage`."""
    earlier_gates: list[EarlierGate]
    """Of the same pair on the same cases, newest first. Trying until one approves voids the error rate."""


class GateCase(Resource):
    """How the two sides did on one case."""

    case_id: str
    """The case's id."""
    position: int
    """Its place in the order in which the gate reads cases."""
    tags: list[str]
    """The case's tags."""
    change: Change
    """The candidate against the baseline. A drop in any deciding signal makes it `worse`."""
    delta: float | None
    """The largest drop in a deciding signal, or else the largest gain."""
    baseline: dict[str, float]
    """The baseline's scores, averaged over repeats."""
    candidate: dict[str, float]
    """The candidate's scores, averaged over repeats."""
    regressed_checks: list[str]
    """The environment's checks that the candidate passed less often."""
    baseline_episode_id: str | None
    """The baseline's episode. Null for results, or once its run is deleted."""
    candidate_episode_id: str | None
    """With repeats, these are the two episodes that show the change best. Null once its run is deleted."""
    first_difference: int | None
    """The first step, counted from 1, at which their actions differ."""


class Estimate(Resource):
    """The most that a request could use. Nothing was stored."""

    cases: int
    """How many cases the request has."""
    max_episodes: int
    """The episodes played if nothing stops early."""
    max_calls: int
    """The most model calls that those episodes could make."""
    approval_within_reach: bool | None
    """Null for a run."""
    warnings: list[str]
    """What to check before you submit it."""


class Suite(Resource):
    """One version of a named set of cases. It never changes."""

    name: str
    """Shared by all of its versions."""
    version: int
    """Counted from 1. `NAME@VERSION` names this one."""
    case_count: int
    """How many cases it has."""
    report: ImportReport | None
    """How its cases were read, if they came from a file."""
    created_by: str | None
    """The name of the caller's key. Null on a server without keys."""
    created_at: datetime
    """When this version was stored."""


class DeploymentChange(Resource):
    """One entry in a deployment's history."""

    revision: int
    """Its place in the history, counted from 1."""
    kind: Literal["set", "apply", "rollback"]
    """Set without a gate, moved by applying a gate, or rolled back."""
    agent: JsonObject
    """The agent in service after this change."""
    gate_id: str | None
    """The gate that was applied, if one was."""
    created_by: str | None
    """The name of the caller's key. Null on a server without keys."""
    created_at: datetime
    """When the change was made."""


class Deployment(Resource):
    """A name for the agent in service, with its history."""

    name: str
    """What a gate's side or a route calls it."""
    agent: JsonObject
    """The agent in service."""
    history: list[DeploymentChange]
    """Oldest first."""


class Applied(Resource):
    """What came of applying a gate."""

    outcome: Literal["deployed", "kept_old"]
    """`deployed` if this gate moved the deployment, else `kept_old`."""
    deployment: Deployment
    """The deployment as it stands."""


class Pruned(Resource):
    """What was deleted, or would be without `dry_run`."""

    runs: int
    """How many runs, each with its episodes."""
    gates: int
    """How many gates."""


class EnvironmentInfo(Resource):
    """An installed environment."""

    name: str
    """What a request calls it."""
    version: str
    """The version that it declares."""
    description: str
    """What it is, in one line."""
    options: JsonObject
    """The JSON Schema of its options."""
    actions: list[JsonObject]
    """Each action's `name`, `description` and `parameters`, a JSON Schema."""


class Backlog(Resource):
    """The work that there is for workers."""

    episodes: int
    """Running, or able to run now if there were room."""


class Problem(Resource):
    """An error, as `application/problem+json`."""

    type: str = "about:blank"
    """Always `about:blank`: `status` tells the kind."""
    title: str
    """The HTTP status in words."""
    status: int
    """The HTTP status code."""
    detail: str
    """The cause."""
    field: str | None = None
    """The part of the request at fault, as a dotted path, if there is one."""
