"""A run and its episodes."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from sluicegate.core.causes import Cause
from sluicegate.core.episode.pricing import PricedBy
from sluicegate.core.scoring.summary import ScoreSummary
from sluicegate.core.values import JsonObject, Message
from sluicegate.resources.common import Resource, Submitted, Usage
from sluicegate.specs.records import RunRecord

EpisodeStatus = Literal["pending", "running", "scored", "errored", "cancelled"]


class Run(Submitted):
    """One agent playing a set of cases, with its scores."""

    model: str
    """The agent's model. For an app, `MODEL in APP`, or `app:APP` if it keeps its own."""
    served_models: dict[str, int] = Field(default_factory=dict)
    """How many of the agent's replies named each model. Past 20 names, the rest count as `(others)`."""
    left_out_settings: list[str] = Field(default_factory=list)
    """An app's settings that weren't sent, because the model doesn't take them."""
    environment: str
    """The name of the environment that it plays."""
    scores: dict[str, ScoreSummary]
    """Intervals, pass@k and histograms come once the run has ended."""
    score_caveat: str | None = None
    """Set when a high `trajectory` stands beside a failed `task`."""
    by_tag: dict[str, dict[str, ScoreSummary]]
    """The scores by tag, for the 50 with the most cases and the 10 with the worst `task`. `/tags` has all."""
    stop_reasons: dict[str, int]
    """How many episodes stopped for each reason."""
    errors: dict[str, int]
    """One message for each of the ten commonest causes, with the number of episodes that it errored."""
    errored_tags: dict[str, int] = Field(default_factory=dict)
    """Up to 100 tags in which episodes errored and none was scored, with how many errored, once it ends."""
    score_sources: dict[str, JsonObject]
    """For each score: its scorer, and that scorer's version and settings."""
    gate_id: str | None
    """The gate that made this run, if one did."""
    source_run_id: str | None
    """The run whose episodes this one scores again, if it is a rescoring."""

    @property
    def record(self) -> RunRecord:
        """Its `spec`, typed."""
        return RunRecord.model_validate(self.spec, extra="ignore")


class EpisodeSummary(Resource):
    """One try at one case, without its transcript."""

    id: str
    """Its id, for `/episodes/{episode_id}`."""
    run_id: str
    """The run that it belongs to."""
    case_id: str
    """The case that it plays."""
    tags: list[str] = Field(default_factory=list)
    """The case's tags."""
    repeat: int
    """Which try at the case it is, counted from 0."""
    status: EpisodeStatus
    """`scored` covers bad answers too; `errored` means that a fault kept a score from it."""
    stop_reason: str | None
    """Why play ended, such as `done` or `turn_limit`."""
    error: str | None
    """The fault, if it errored."""
    cause: Cause | None = None
    """The same for programs, which should never read `error`."""
    scores: dict[str, float]
    """Its scores by name."""
    total_reward: float | None
    """The sum of its steps' rewards."""
    attempts: int
    """How many times a worker has taken it up."""
    usage: Usage | None
    """What its model calls used."""
    served_models: dict[str, int] = Field(default_factory=dict)
    """How many of the agent's replies named each model."""
    trace_id: str | None
    """Its OpenTelemetry trace, if it was traced."""
    trace_url: str | None = None
    """Where Jaeger shows the trace, if the server knows a Jaeger."""
    started_at: datetime | None
    """When a worker last took it up."""
    finished_at: datetime | None
    """When it ended. Null until then."""


class UnreadableCall(Resource):
    """A tool call that could not be read, as the model wrote it."""

    name: str
    """The tool that it names. Empty if the model's server rejected the call: `arguments` then has it all."""
    arguments: str | None
    """Cut at 10,000 characters. Null if they weren't kept."""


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
    unreadable_call: UnreadableCall | None = None
    """Set if the step stands for a tool call that could not be read."""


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
    cached_tokens: int | None = None
    """Of the tokens sent, those read from the provider's cache. Null if it didn't say."""
    cache_write_tokens: int | None = None
    """Of the tokens sent, those written to its cache. Null if it didn't say."""
    reasoning_tokens: int | None = None
    """Of the tokens written, those spent on reasoning. Null if it didn't say."""
    cost_usd: float | None
    """In US dollars. Null if it is unknown."""
    priced_by: PricedBy | None = None
    """Where the cost comes from: a `price` that was set, the `provider`'s reply, or litellm's `list`."""
    service_tier: str | None = None
    """The provider's tier, such as `priority`. Null for the standard one."""
    served_model: str | None = None
    """The model that the reply names."""
    latency_ms: float | None
    """The wait for this reply."""
    failure: str | None = None
    """What was wrong with it, as a stop reason such as `truncated`. Null for a whole reply."""


class Judgement(ModelCall):
    """One reply of a judge, with what it cost."""

    scorer: str
    """The name of the scorer that asked."""


class AppCall(ModelCall):
    """One reply of the model to an app, with what it cost."""

    turn: int
    """The app's turn in which it was asked for, as an index into `app_turns`, which may lack the last."""
    sent: list[Message]
    """The request's messages, without those that an earlier call of the episode has sent or received."""
    tools: list[JsonObject] | None
    """The tools that the app offered. Null if there were none, or an earlier call has the same."""


class AppTurn(Resource):
    """What an app was asked in one turn, and what it did."""

    input: Any
    """The user's last message."""
    conversation_id: str
    """The id that the app was given."""
    reply: Any
    """All that it returned, as text or JSON data."""
    tool_calls: int
    """How many of this turn's `steps`, from the first on, are the app's own tool calls."""
    latency_ms: float
    """Its own time, without the queueing and retries of its model calls."""
    error: str | None
    """Why it failed, if it did."""
    output: str | None
    """The last that it printed, if it failed."""


class ComparedReplies(Resource):
    """What a pairwise judge was shown. A reply is text, a list of messages, or null for no answer."""

    control: bool
    """Whether it tests the judge: `candidate` is then the baseline's reply to another request."""
    request: list[Message]
    """What was asked."""
    baseline: Any
    """The baseline's reply."""
    candidate: Any
    """The candidate's reply."""


class CallPair(Resource):
    """An expected call beside the one that meets it, or came nearest. Either may stand alone."""

    tool: str
    """The tool's name. Empty for a call that could not be read."""
    expected: JsonObject | None
    """Its `name` and `arguments`, which are null if any will do. Null for a call that wasn't expected."""
    step: int | None
    """The call that was made, as an index into `steps`. Null if it is missing."""
    fault: str | None
    """Why it fails `check.calls`, if it does."""
    wrong_arguments: list[str]
    """The arguments that differ from the expected ones."""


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
    app_turns: list[AppTurn] = Field(default_factory=list)
    """If an app played: one for each of `turns`."""
    app_calls: list[AppCall] = Field(default_factory=list)
    """The app's calls to the model that replaced its own, in order."""
    tools: list[JsonObject] | None = None
    """Those that the model was offered, where a server described them. `/environments` has the others."""
    is_conversation: bool = False
    """Whether the agent could reply in words, which is the step `(reply)`, and the user then go on."""
    user_turns: list[ModelCall] = Field(default_factory=list)
    """The simulated user's replies, in order."""
    logged: JsonObject | None = None
    """If the reply came from a log: its `model`, tokens, `cost_usd` and `latency_ms`, where known."""
    compared: ComparedReplies | None = None
    """Set in an episode of a gate's pairwise judge."""


class Episode(EpisodeSummary, Transcript):
    """One try at one case, with its transcript."""

    case: JsonObject
    """The case in full."""
    reasons: dict[str, str]
    """What scorers said about their scores."""
    ending: str | None = None
    """What ended play early, in words, and what that does to the score. Null if `stop_reason` is `done`."""
    abandoned: list[Transcript]
    """Earlier play that could not be resumed, so that the episode started over."""
    call_pairs: list[CallPair] | None = None
    """In `chat`: the expected calls in their order, then the calls left over. Null if none were checked."""
