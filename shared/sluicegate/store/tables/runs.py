"""Runs, with their episodes, turns and totals."""

from datetime import datetime

from sqlalchemy import BigInteger, CheckConstraint, Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from sluicegate.core.values import JsonObject, Message
from sluicegate.specs.records import RunRecord
from sluicegate.store.tables.columns import (
    DOCUMENT,
    KEY,
    KNOWN_STATUS,
    QUERYABLE,
    SERIAL,
    Submitted,
    parsed_once,
)


class RunRow(Submitted, table=True):
    __tablename__ = "runs"
    __table_args__ = (CheckConstraint(KNOWN_STATUS, name="status"),)

    model: str
    environment: str
    suite_id: str = Field(foreign_key="suites.id", index=True, sa_type=KEY)
    episode_count: int
    score_sources: JsonObject = Field(sa_type=DOCUMENT)
    lane_id: str = Field(index=True, sa_type=KEY)
    """Who queues its episodes and sets their limits: the run itself, or a gate."""
    gate_id: str | None = Field(default=None, sa_type=KEY)
    source_run_id: str | None = Field(default=None, sa_type=KEY)
    judging: str | None = None
    """`pairs` or `controls` if it holds the calls of a gate's pairwise judge, `decoys` if a gate's decoys."""
    stopped_by_gate: bool = False
    summary: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    """A cache, filled after the run has ended."""

    @property
    def record(self) -> RunRecord:
        return parsed_once(self, RunRecord, self.spec)


class EpisodeRow(SQLModel, table=True):
    __tablename__ = "episodes"
    __table_args__ = (
        CheckConstraint("status IN ('pending', 'running', 'scored', 'errored', 'cancelled')", name="status"),
        CheckConstraint("status <> 'scored' OR scores IS NOT NULL", name="scored_has_scores"),
        UniqueConstraint("run_id", "position"),
        UniqueConstraint("run_id", "case_id", "repeat"),
        Index(None, "run_id", "status", "position"),
    )

    id: str = Field(primary_key=True, sa_type=KEY)
    run_id: str = Field(foreign_key="runs.id", ondelete="CASCADE", sa_type=KEY)
    position: int
    case_id: str = Field(sa_type=KEY)
    repeat: int
    source_id: str | None = Field(default=None, sa_type=KEY)
    """The episode whose play it takes, if that has one."""
    status: str = Field(sa_type=KEY)
    attempt: int
    """The fence: only the holder of the latest attempt may write."""
    crashes: int
    """Attempts in a row that ended with their worker and got no further."""
    stop_reason: str | None = None
    error: str | None = None
    cause: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    scores: dict[str, float] | None = Field(default=None, sa_type=QUERYABLE)
    reasons: dict[str, str] | None = Field(default=None, sa_type=DOCUMENT)
    total_reward: float | None = None
    usage: dict[str, float] | None = Field(default=None, sa_type=DOCUMENT)
    trace_id: str | None = None
    played_at: datetime | None = None
    """When its agent first replied. A copy of a play has the original's time."""
    started_at: datetime | None = None
    finished_at: datetime | None = None


class EpisodeTagRow(SQLModel, table=True):
    """Finds a run's episodes by their cases' tags, in the order in which they are played."""

    __tablename__ = "episode_tags"

    run_id: str = Field(primary_key=True, foreign_key="runs.id", ondelete="CASCADE", sa_type=KEY)
    tag_digest: int = Field(primary_key=True, sa_type=BigInteger)
    position: int = Field(primary_key=True)


class TagScoreRow(SQLModel, table=True):
    """A cache of a run's tags, worst first by a score. It holds only while the run's summary says so."""

    __tablename__ = "tag_scores"

    run_id: str = Field(primary_key=True, foreign_key="runs.id", ondelete="CASCADE", sa_type=KEY)
    score: str = Field(primary_key=True, sa_type=KEY)
    position: int = Field(primary_key=True)
    figures: JsonObject = Field(sa_type=DOCUMENT)


class TurnRow(SQLModel, table=True):
    """An episode's append-only log. Each message is in one row."""

    __tablename__ = "turns"

    episode_id: str = Field(primary_key=True, foreign_key="episodes.id", ondelete="CASCADE", sa_type=KEY)
    number: int = Field(primary_key=True)
    attempt: int
    kind: str
    messages: list[Message] = Field(sa_type=DOCUMENT)
    steps: list[JsonObject] | None = Field(default=None, sa_type=DOCUMENT)
    details: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    input_tokens: int | None = Field(default=None, sa_type=BigInteger)
    output_tokens: int | None = Field(default=None, sa_type=BigInteger)
    cost_usd: float | None = None
    latency_ms: float | None = None


class TallyRow(SQLModel, table=True):
    """A run's or gate's totals are the sum of its rows. Writers only add rows, so none waits for another."""

    __tablename__ = "tallies"

    id: int | None = Field(default=None, primary_key=True, sa_type=SERIAL)
    owner_id: str = Field(index=True, sa_type=KEY)
    amounts: dict[str, float] = Field(sa_type=DOCUMENT)
