"""What every resource, or every run and gate, has."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import ConfigDict, Field

from sluicegate.core.causes import Cause
from sluicegate.core.described import Described
from sluicegate.core.values import JsonObject
from sluicegate.resources.callers import ShownRequest

Status = Literal["queued", "running", "completed", "failed", "cancelled"]
Item = TypeVar("Item")


class Resource(Described):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Page(Resource, Generic[Item]):
    # A docstring would not reach Page[Run] and the like.
    model_config = ConfigDict(json_schema_extra={"description": "One page of a list."})

    items: list[Item] = Field(description="This page's part of the list.")
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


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


class Spending(Resource):
    """Model calls that were answered. Null means that a call's figure is unknown."""

    calls: int
    """How many were answered."""
    input_tokens: int | None
    """Tokens sent to models."""
    output_tokens: int | None
    """Tokens that models wrote."""
    total_tokens: int | None
    """Input and output together."""
    cached_tokens: int | None = None
    """The input tokens that providers read from their caches."""
    cache_write_tokens: int | None = None
    """The input tokens that they wrote to their caches."""
    reasoning_tokens: int | None = None
    """The output tokens that were spent on reasoning."""
    cost_usd: float | None
    """Their cost in US dollars."""
    mean_latency_ms: float | None
    """The mean wait for one reply."""


class Usage(Spending):
    """All model calls that were answered, judges' included. Null means that a call's figure is unknown."""

    simulated_user: Spending | None = None
    """The simulated user's part of it. Null if it made no call."""


class Submitted(Resource):
    id: str
    """Its id, as other routes take it."""
    status: Status
    """`queued` or `running` until it ends. `completed` says nothing of scores or the verdict."""
    error: str | None
    """Why it failed or was cancelled."""
    cause: Cause | None = None
    """The same for programs, which should never read `error`."""
    counts: Counts
    """Its episodes by status."""
    usage: Usage
    """What its model calls have used so far."""
    warnings: list[str]
    """What to check before you trust the result."""
    labels: dict[str, str]
    """The request's labels."""
    spec: ShownRequest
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
    stopped_seconds: float = 0
    """How long it lay ended before it was started again, which is no part of the time that it took."""
    waiting_for: list[str] = []
    """Why model calls are being retried right now, such as a 429. Empty in lists."""
    apps_starting: bool = False
    """A worker is importing an app, which may take a while. False in lists."""

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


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
    signals: list[JsonObject] = []
    """Those that the gate would compare, with their defaults filled in. Empty for a run, and with parts."""
    match: str | None = None
    """How replies would be compared with targets, with `auto` chosen. Null if they aren't, and with parts."""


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
