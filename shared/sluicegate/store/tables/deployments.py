"""Deployments, with their own gates and watches."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from sluicegate.core.values import JsonObject
from sluicegate.store.tables.columns import DOCUMENT, KEY, STAMPED


class DeploymentChangeRow(SQLModel, table=True):
    """A deployment is its latest change. The key lets only one of two racing changes in."""

    __tablename__ = "deployment_changes"

    name: str = Field(primary_key=True, sa_type=KEY)
    revision: int = Field(primary_key=True)
    kind: str
    agent: JsonObject = Field(sa_type=DOCUMENT)
    gate: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    """The gate that it carries, with a count in place of any cases."""
    gate_digest: str | None = Field(default=None, sa_type=KEY)
    watch: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    rolls_back_to: int | None = None
    override: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    gate_id: str | None = Field(default=None, foreign_key="gates.id", index=True, sa_type=KEY)
    created_by: str | None = None
    created_at: datetime = Field(default=None, sa_column_kwargs=STAMPED)


class GateSpecRow(SQLModel, table=True):
    """A gate that deployments carry, with its cases."""

    __tablename__ = "gate_specs"

    digest: str = Field(primary_key=True, sa_type=KEY)
    spec: JsonObject = Field(sa_type=DOCUMENT)


class DeploymentGateRow(SQLModel, table=True):
    """Marks a gate that was made from the one that a deployment carries."""

    __tablename__ = "deployment_gates"

    gate_id: str = Field(primary_key=True, foreign_key="gates.id", ondelete="CASCADE", sa_type=KEY)
    deployment: str = Field(index=True, sa_type=KEY)
    purpose: str
    """`verdict` or `apply` for a candidate, and `check` for the agent in service."""
    outcome: str | None = None
    """The status that a check gave the watch."""


class CanaryRow(SQLModel, table=True):
    """Marks a gate that a rollout controller asks about."""

    __tablename__ = "canaries"

    gate_id: str = Field(primary_key=True, foreign_key="gates.id", ondelete="CASCADE", sa_type=KEY)
    name: str = Field(index=True, sa_type=KEY)
    """The deployment's and the canary's. It serves one version at a time."""
    version: str
    state: str = "asking"
    """Then `answered` once the controller has had the verdict, or `replaced` by another version before."""
    asked_at: datetime = Field(default=None, sa_column_kwargs=STAMPED)


class WatchRow(SQLModel, table=True):
    """A watched deployment's reference, and what the checks against it have found."""

    __tablename__ = "watches"

    name: str = Field(primary_key=True, sa_type=KEY)
    revision: int
    """The one that it began at."""
    every: str
    due_at: datetime
    reference_runs: dict[str, str] | None = Field(default=None, sa_type=DOCUMENT)
    """Their ids by part, once they have been started."""
    checks: int = 0
    """How many were started. Of the processes that saw one count, only one may start the next."""
    open_gate_id: str | None = Field(default=None, foreign_key="gates.id", ondelete="SET NULL", sa_type=KEY)
    """The check whose outcome is still to be taken."""
    checked_gate_id: str | None = Field(
        default=None, foreign_key="gates.id", ondelete="SET NULL", sa_type=KEY
    )
    checked_at: datetime | None = None
    status: str = "pending"
    reason: str | None = None
    causes: list[str] = Field(default_factory=list, sa_type=DOCUMENT)
    """Those that a webhook has told of since the last healthy check."""
    created_at: datetime = Field(default=None, sa_column_kwargs=STAMPED)
