"""Gates, with their evidence and reviews."""

from datetime import datetime

from sqlalchemy import CheckConstraint, Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from sluicegate.core.values import JsonObject
from sluicegate.specs.decisions import DecisionRecord
from sluicegate.specs.records import GateRecord
from sluicegate.store.tables.columns import DOCUMENT, KEY, KNOWN_STATUS, STAMPED, Submitted, parsed_once


class GateRow(Submitted, table=True):
    __tablename__ = "gates"
    __table_args__ = (
        CheckConstraint(KNOWN_STATUS, name="status"),
        CheckConstraint("(status = 'completed') = (verdict IS NOT NULL)", name="verdict_when_completed"),
    )

    verdict: str | None = None
    policy: JsonObject = Field(sa_type=DOCUMENT)
    decision: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    explanation: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    baseline_name: str
    candidate_name: str
    baseline_run_id: str | None = Field(
        default=None, foreign_key="runs.id", ondelete="SET NULL", index=True, sa_type=KEY
    )
    candidate_run_id: str | None = Field(
        default=None, foreign_key="runs.id", ondelete="SET NULL", index=True, sa_type=KEY
    )
    candidate_agent: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    case_count: int
    fingerprint: str = Field(index=True)
    """The same for gates of the same pair on the same cases."""
    parent_id: str | None = Field(default=None, index=True, sa_type=KEY)
    """The gate that it is a part of."""
    decoy_run_id: str | None = Field(default=None, sa_type=KEY)
    """The run that holds its decoys, once it has come that far."""
    awaits_decoys: bool | None = None
    """Its `decision` is to approve, which holds only if the decoys do worse than the candidate."""
    awaits_people: bool | None = None
    """Only an answer can take it further. Null unless people score it."""
    override: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    reach_warning: str | None = None
    """That it has too few cases to approve. It stands until the advice has better figures."""
    deployment: str | None = None
    deployment_revision: int | None = None
    started_at: datetime = Field(default=None, sa_column_kwargs=STAMPED)

    @property
    def record(self) -> GateRecord:
        return parsed_once(self, GateRecord, self.spec)

    @property
    def may_ship(self) -> bool:
        return self.override is not None or (self.verdict == "approve" and not self.record.needs_override)

    @property
    def decided(self) -> DecisionRecord:
        """Its `decision` so far. Only the row's own `verdict` is final."""
        return parsed_once(self, DecisionRecord, self.decision or {})


class GateCaseRow(SQLModel, table=True):
    """A gate's evidence: its cases in reading order, and the scores of those that it read."""

    __tablename__ = "gate_cases"
    __table_args__ = (
        UniqueConstraint("gate_id", "case_id"),
        Index(None, "gate_id", "delta", "position"),
        Index(None, "gate_id", "change", "delta", "position"),
    )

    gate_id: str = Field(primary_key=True, foreign_key="gates.id", ondelete="CASCADE", sa_type=KEY)
    position: int = Field(primary_key=True)
    case_id: str = Field(sa_type=KEY)
    tags: list[str] = Field(sa_type=DOCUMENT)
    copies: list[str] | None = Field(default=None, sa_type=DOCUMENT)
    """The other cases with the same content, whose episodes are this one's repeats."""
    baseline_scores: list[dict[str, float]] | None = Field(default=None, sa_type=DOCUMENT)
    candidate_scores: list[dict[str, float]] | None = Field(default=None, sa_type=DOCUMENT)
    baseline_episode_id: str | None = None
    candidate_episode_id: str | None = None
    texts: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    """The input and each side's output, where a side is results that hold them."""
    change: str | None = None
    delta: float | None = None


class ReviewRow(SQLModel, table=True):
    """What a reviewer is shown of a pair, and the answer. Only its keys tell whose replies they are."""

    __tablename__ = "reviews"

    id: str = Field(default="", primary_key=True, sa_type=KEY)
    gate_id: str = Field(foreign_key="gates.id", ondelete="CASCADE", index=True, sa_type=KEY)
    shown: JsonObject = Field(sa_type=DOCUMENT)
    first_key: str = Field(index=True, sa_type=KEY)
    second_key: str | None = Field(default=None, index=True, sa_type=KEY)
    state: str
    first_mark: float | None = None
    second_mark: float | None = None
    history: list[JsonObject] = Field(default_factory=list, sa_type=DOCUMENT)
    revision: int = 0
    answered_at: datetime | None = None
    is_needed: bool = True
    held_by: str | None = None
    held_until: datetime | None = None


class ReviewedPlaysRow(SQLModel, table=True):
    """The first review of some plays. It outlives that gate, so that deleting one gives no second try."""

    __tablename__ = "reviewed_plays"

    key: str = Field(primary_key=True, sa_type=KEY)
    gate_id: str = Field(sa_type=KEY)


class TryRow(SQLModel, table=True):
    """One of the gates that ask the same of a candidate. It outlives the gate, so that a block does too."""

    __tablename__ = "tries"

    gate_id: str = Field(primary_key=True, sa_type=KEY)
    key: str = Field(index=True, sa_type=KEY)
    setback: str | None = None
    """`blocked`, `behind` or `undecided`, if it ended so."""
    ended_at: datetime | None = None
