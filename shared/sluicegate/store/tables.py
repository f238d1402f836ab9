"""The tables. docs/data.md describes them for people who query with SQL."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import JSON, BigInteger, CheckConstraint, Index, Integer, Table, Text, UniqueConstraint
from sqlalchemy.dialects.postgresql import JSONB
from sqlmodel import Field, SQLModel

from sluicegate.core.values import JsonObject, Message
from sluicegate.store.clock import NOW

SQLModel.metadata.naming_convention = {
    "pk": "pk_%(table_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "ck": "ck_%(table_name)s_%(constraint_name)s",
}

ACTIVE = ("queued", "running")
"""The states of a run or gate that hasn't ended."""
UNFINISHED = ("pending", "running")
"""The states of an episode that hasn't ended."""

# Byte order, so that ids sort the same everywhere, and compare quickly.
_KEY: Any = Text().with_variant(Text(collation="C"), "postgresql")
# Plain JSON keeps the order of keys, which a model sees. JSONB is for what gets filtered.
_DOCUMENT: Any = JSON(none_as_null=True)
_QUERYABLE: Any = JSON(none_as_null=True).with_variant(JSONB(none_as_null=True), "postgresql")
_SERIAL: Any = BigInteger().with_variant(Integer, "sqlite")
# The database fills it in as the row is inserted.
_STAMPED = {"default": NOW}

_STATUS = "status IN ('queued', 'running', 'completed', 'failed', 'cancelled')"


def now() -> datetime:
    """This host's time, which is never stored. See `clock`."""
    return datetime.now(UTC)


def table_of(model: type[SQLModel]) -> Table:
    """The Core table, for bulk statements."""
    return SQLModel.metadata.tables[str(model.__tablename__)]


class SuiteRow(SQLModel, table=True):
    """One immutable list of cases. Cases sent with a request make a suite with no name."""

    __tablename__ = "suites"
    __table_args__ = (UniqueConstraint("name", "version"),)

    id: str = Field(primary_key=True, sa_type=_KEY)
    name: str | None = Field(default=None, sa_type=_KEY)
    version: int | None = None
    digest: str
    case_count: int
    report: JsonObject | None = Field(default=None, sa_type=_DOCUMENT)
    created_by: str | None = None
    created_at: datetime = Field(default=None, sa_column_kwargs=_STAMPED)


class CaseRow(SQLModel, table=True):
    __tablename__ = "cases"
    __table_args__ = (UniqueConstraint("suite_id", "position"),)

    suite_id: str = Field(primary_key=True, foreign_key="suites.id", ondelete="CASCADE", sa_type=_KEY)
    id: str = Field(primary_key=True, sa_type=_KEY)
    position: int
    tags: list[str] = Field(sa_type=_DOCUMENT)
    content: JsonObject = Field(sa_type=_DOCUMENT)


class _Submitted(SQLModel):
    """What runs and gates have in common."""

    id: str = Field(primary_key=True, sa_type=_KEY)
    status: str = Field(default="queued", index=True)
    error: str | None = None
    epoch: int = 0
    """Goes up whenever it is started again, so that nobody acts on what they knew before."""
    spec: JsonObject = Field(sa_type=_DOCUMENT)
    labels: dict[str, str] = Field(sa_type=_QUERYABLE)
    warnings: list[str] = Field(default_factory=list, sa_type=_DOCUMENT)
    traceparent: str
    created_by: str | None = None
    created_at: datetime = Field(default=None, sa_column_kwargs=_STAMPED)
    finished_at: datetime | None = None


class RunRow(_Submitted, table=True):
    __tablename__ = "runs"
    __table_args__ = (CheckConstraint(_STATUS, name="status"),)

    model: str
    environment: str
    suite_id: str = Field(foreign_key="suites.id", index=True, sa_type=_KEY)
    episode_count: int
    score_sources: JsonObject = Field(sa_type=_DOCUMENT)
    lane_id: str = Field(index=True, sa_type=_KEY)
    """Who queues its episodes and sets their limits: the run itself, or a gate."""
    gate_id: str | None = Field(default=None, sa_type=_KEY)
    source_run_id: str | None = Field(default=None, sa_type=_KEY)
    judging: str | None = None
    """`pairs` or `controls`, if its episodes are the calls of a gate's pairwise judge."""
    stopped_by_gate: bool = False
    summary: JsonObject | None = Field(default=None, sa_type=_DOCUMENT)
    """A cache, filled after the run has ended."""


class EpisodeRow(SQLModel, table=True):
    __tablename__ = "episodes"
    __table_args__ = (
        CheckConstraint("status IN ('pending', 'running', 'scored', 'errored', 'cancelled')", name="status"),
        CheckConstraint("status <> 'scored' OR scores IS NOT NULL", name="scored_has_scores"),
        UniqueConstraint("run_id", "position"),
        UniqueConstraint("run_id", "case_id", "repeat"),
        Index(None, "run_id", "status", "position"),
    )

    id: str = Field(primary_key=True, sa_type=_KEY)
    run_id: str = Field(foreign_key="runs.id", ondelete="CASCADE", sa_type=_KEY)
    position: int
    case_id: str = Field(sa_type=_KEY)
    repeat: int
    status: str = Field(sa_type=_KEY)
    attempt: int
    """The fence: only the holder of the latest attempt may write."""
    crashes: int
    """Attempts in a row that ended with their worker and got no further."""
    stop_reason: str | None = None
    error: str | None = None
    scores: dict[str, float] | None = Field(default=None, sa_type=_QUERYABLE)
    reasons: dict[str, str] | None = Field(default=None, sa_type=_DOCUMENT)
    total_reward: float | None = None
    usage: dict[str, float] | None = Field(default=None, sa_type=_DOCUMENT)
    trace_id: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None


class EpisodeTagRow(SQLModel, table=True):
    """Finds a run's episodes by their cases' tags, in the order in which they are played."""

    __tablename__ = "episode_tags"

    run_id: str = Field(primary_key=True, foreign_key="runs.id", ondelete="CASCADE", sa_type=_KEY)
    tag_digest: int = Field(primary_key=True, sa_type=BigInteger)
    position: int = Field(primary_key=True)


class TagScoreRow(SQLModel, table=True):
    """A cache of a run's tags, worst first by a score. It holds only while the run's summary says so."""

    __tablename__ = "tag_scores"

    run_id: str = Field(primary_key=True, foreign_key="runs.id", ondelete="CASCADE", sa_type=_KEY)
    score: str = Field(primary_key=True, sa_type=_KEY)
    position: int = Field(primary_key=True)
    figures: JsonObject = Field(sa_type=_DOCUMENT)


class TurnRow(SQLModel, table=True):
    """An episode's append-only log. Each message is in one row."""

    __tablename__ = "turns"

    episode_id: str = Field(primary_key=True, foreign_key="episodes.id", ondelete="CASCADE", sa_type=_KEY)
    number: int = Field(primary_key=True)
    attempt: int
    kind: str
    messages: list[Message] = Field(sa_type=_DOCUMENT)
    steps: list[JsonObject] | None = Field(default=None, sa_type=_DOCUMENT)
    details: JsonObject | None = Field(default=None, sa_type=_DOCUMENT)
    input_tokens: int | None = Field(default=None, sa_type=BigInteger)
    output_tokens: int | None = Field(default=None, sa_type=BigInteger)
    cost_usd: float | None = None
    latency_ms: float | None = None


class TallyRow(SQLModel, table=True):
    """A run's or gate's totals are the sum of its rows. Writers only add rows, so none waits for another."""

    __tablename__ = "tallies"

    id: int | None = Field(default=None, primary_key=True, sa_type=_SERIAL)
    owner_id: str = Field(index=True, sa_type=_KEY)
    amounts: dict[str, float] = Field(sa_type=_DOCUMENT)


class GateRow(_Submitted, table=True):
    __tablename__ = "gates"
    __table_args__ = (
        CheckConstraint(_STATUS, name="status"),
        CheckConstraint("(status = 'completed') = (verdict IS NOT NULL)", name="verdict_when_completed"),
    )

    verdict: str | None = None
    policy: JsonObject = Field(sa_type=_DOCUMENT)
    decision: JsonObject | None = Field(default=None, sa_type=_DOCUMENT)
    explanation: JsonObject | None = Field(default=None, sa_type=_DOCUMENT)
    baseline_name: str
    candidate_name: str
    baseline_run_id: str | None = Field(
        default=None, foreign_key="runs.id", ondelete="SET NULL", index=True, sa_type=_KEY
    )
    candidate_run_id: str | None = Field(
        default=None, foreign_key="runs.id", ondelete="SET NULL", index=True, sa_type=_KEY
    )
    candidate_agent: JsonObject | None = Field(default=None, sa_type=_DOCUMENT)
    case_count: int
    fingerprint: str = Field(index=True)
    """The same for gates of the same pair on the same cases."""
    parent_id: str | None = Field(default=None, index=True, sa_type=_KEY)
    """The gate that it is a part of."""
    deployment: str | None = None
    deployment_revision: int | None = None
    started_at: datetime = Field(default=None, sa_column_kwargs=_STAMPED)


class GateCaseRow(SQLModel, table=True):
    """A gate's evidence: its cases in reading order, and the scores of those that it read."""

    __tablename__ = "gate_cases"
    __table_args__ = (
        UniqueConstraint("gate_id", "case_id"),
        Index(None, "gate_id", "delta", "position"),
        Index(None, "gate_id", "change", "delta", "position"),
    )

    gate_id: str = Field(primary_key=True, foreign_key="gates.id", ondelete="CASCADE", sa_type=_KEY)
    position: int = Field(primary_key=True)
    case_id: str = Field(sa_type=_KEY)
    tags: list[str] = Field(sa_type=_DOCUMENT)
    baseline_scores: list[dict[str, float]] | None = Field(default=None, sa_type=_DOCUMENT)
    candidate_scores: list[dict[str, float]] | None = Field(default=None, sa_type=_DOCUMENT)
    baseline_episode_id: str | None = None
    candidate_episode_id: str | None = None
    texts: JsonObject | None = Field(default=None, sa_type=_DOCUMENT)
    """The input and each side's output, where a side is results that hold them."""
    change: str | None = None
    delta: float | None = None


class DeploymentChangeRow(SQLModel, table=True):
    """A deployment is its latest change. The key lets only one of two racing changes in."""

    __tablename__ = "deployment_changes"

    name: str = Field(primary_key=True, sa_type=_KEY)
    revision: int = Field(primary_key=True)
    kind: str
    agent: JsonObject = Field(sa_type=_DOCUMENT)
    rolls_back_to: int | None = None
    gate_id: str | None = Field(default=None, foreign_key="gates.id", index=True, sa_type=_KEY)
    created_by: str | None = None
    created_at: datetime = Field(default=None, sa_column_kwargs=_STAMPED)


class IdempotencyKeyRow(SQLModel, table=True):
    __tablename__ = "idempotency_keys"

    key: str = Field(primary_key=True, sa_type=_KEY)
    request_digest: str
    resource_id: str = Field(index=True, sa_type=_KEY)


class EventRow(SQLModel, table=True):
    """Written with the change that it reports, and kept until it has been turned into deliveries."""

    __tablename__ = "events"

    id: str = Field(primary_key=True, sa_type=_KEY)
    type: str
    data: JsonObject = Field(sa_type=_DOCUMENT)
    webhook: str | None = None
    """The caller's own URL, told beside those in the config."""
    created_at: datetime = Field(default=None, sa_column_kwargs=_STAMPED)


class DeliveryRow(SQLModel, table=True):
    """One event on its way to one webhook."""

    __tablename__ = "deliveries"

    event_id: str = Field(primary_key=True, sa_type=_KEY)
    url: str = Field(primary_key=True, sa_type=_KEY)
    secret_env: str
    body: str
    attempts: int = 0
    last_error: str | None = None
    due_at: datetime | None = Field(default=None, sa_column_kwargs=_STAMPED, index=True)
    """Null once it has been given up."""
