"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TEXT = sa.String()
DOCUMENT = sa.JSON()
QUERYABLE = sa.JSON().with_variant(JSONB(), "postgresql")
TIME = sa.DateTime(timezone=True)
INTEGER = sa.Integer()
FLOAT = sa.Float[float]()


def required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def optional(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]


def refers(column: str, table: str, on_delete: str | None = None) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{table}.id"], ondelete=on_delete)


def index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns))


def submitted() -> list[sa.schema.SchemaItem]:
    return [
        *required(id=KEY, status=TEXT, epoch=INTEGER, spec=DOCUMENT, labels=QUERYABLE, warnings=DOCUMENT),
        *required(traceparent=TEXT, created_at=TIME),
        *optional(error=TEXT, created_by=TEXT, finished_at=TIME),
        sa.PrimaryKeyConstraint("id"),
        sa.CheckConstraint(
            "status IN ('queued', 'running', 'completed', 'failed', 'cancelled')", name="status"
        ),
    ]


def upgrade() -> None:
    create_suites()
    create_runs()
    create_gates()
    create_bookkeeping()


def create_suites() -> None:
    op.create_table(
        "suites",
        *required(id=KEY, digest=TEXT, case_count=INTEGER, created_at=TIME),
        *optional(name=KEY, version=INTEGER, report=DOCUMENT, created_by=TEXT),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", "version"),
    )
    op.create_table(
        "cases",
        *required(suite_id=KEY, id=KEY, position=INTEGER, tags=DOCUMENT, content=DOCUMENT),
        sa.PrimaryKeyConstraint("suite_id", "id"),
        sa.UniqueConstraint("suite_id", "position"),
        refers("suite_id", "suites", "CASCADE"),
    )


def create_runs() -> None:
    op.create_table(
        "runs",
        *submitted(),
        *required(model=TEXT, environment=TEXT, suite_id=KEY, episode_count=INTEGER, score_sources=DOCUMENT),
        *required(lane_id=KEY, stopped_by_gate=sa.Boolean()),
        *optional(gate_id=KEY, source_run_id=KEY, summary=DOCUMENT),
        refers("suite_id", "suites"),
    )
    for column in ("status", "suite_id", "lane_id"):
        index("runs", column)
    op.create_table(
        "episodes",
        *required(id=KEY, run_id=KEY, position=INTEGER, case_id=KEY, repeat=INTEGER, status=KEY),
        *required(attempt=INTEGER, crashes=INTEGER),
        *optional(stop_reason=TEXT, error=TEXT, scores=QUERYABLE, reasons=DOCUMENT, total_reward=FLOAT),
        *optional(usage=DOCUMENT, trace_id=TEXT, started_at=TIME, finished_at=TIME),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("run_id", "position"),
        sa.UniqueConstraint("run_id", "case_id", "repeat"),
        sa.CheckConstraint(
            "status IN ('pending', 'running', 'scored', 'errored', 'cancelled')", name="status"
        ),
        sa.CheckConstraint("status <> 'scored' OR scores IS NOT NULL", name="scored_has_scores"),
        refers("run_id", "runs", "CASCADE"),
    )
    index("episodes", "run_id", "status", "position")
    op.create_table(
        "turns",
        *required(episode_id=KEY, number=INTEGER, attempt=INTEGER, kind=TEXT, messages=DOCUMENT),
        *optional(
            steps=DOCUMENT, details=DOCUMENT, input_tokens=sa.BigInteger(), output_tokens=sa.BigInteger()
        ),
        *optional(cost_usd=FLOAT, latency_ms=FLOAT),
        sa.PrimaryKeyConstraint("episode_id", "number"),
        refers("episode_id", "episodes", "CASCADE"),
    )


def create_gates() -> None:
    op.create_table(
        "gates",
        *submitted(),
        *required(policy=DOCUMENT, baseline_name=TEXT, candidate_name=TEXT, case_count=INTEGER),
        *required(fingerprint=TEXT, started_at=TIME),
        *optional(verdict=TEXT, decision=DOCUMENT, explanation=DOCUMENT),
        *optional(baseline_run_id=KEY, candidate_run_id=KEY, candidate_agent=DOCUMENT),
        *optional(deployment=TEXT, deployment_revision=INTEGER),
        sa.CheckConstraint("(status = 'completed') = (verdict IS NOT NULL)", name="verdict_when_completed"),
        refers("baseline_run_id", "runs", "SET NULL"),
        refers("candidate_run_id", "runs", "SET NULL"),
    )
    for column in ("status", "baseline_run_id", "candidate_run_id", "fingerprint"):
        index("gates", column)
    op.create_table(
        "gate_cases",
        *required(gate_id=KEY, position=INTEGER, case_id=KEY, tags=DOCUMENT),
        *optional(baseline_scores=DOCUMENT, candidate_scores=DOCUMENT),
        *optional(baseline_episode_id=TEXT, candidate_episode_id=TEXT, change=TEXT, delta=FLOAT),
        sa.PrimaryKeyConstraint("gate_id", "position"),
        sa.UniqueConstraint("gate_id", "case_id"),
        refers("gate_id", "gates", "CASCADE"),
    )
    index("gate_cases", "gate_id", "delta", "position")
    index("gate_cases", "gate_id", "change", "delta", "position")
    op.create_table(
        "deployment_changes",
        *required(name=KEY, revision=INTEGER, kind=TEXT, agent=DOCUMENT, created_at=TIME),
        *optional(rolls_back_to=INTEGER, gate_id=KEY, created_by=TEXT),
        sa.PrimaryKeyConstraint("name", "revision"),
        refers("gate_id", "gates"),
    )
    index("deployment_changes", "gate_id")


def create_bookkeeping() -> None:
    op.create_table(
        "tallies",
        *required(id=sa.BigInteger().with_variant(INTEGER, "sqlite"), owner_id=KEY, amounts=DOCUMENT),
        sa.PrimaryKeyConstraint("id"),
    )
    index("tallies", "owner_id")
    op.create_table(
        "idempotency_keys",
        *required(key=KEY, request_digest=TEXT, resource_id=KEY),
        sa.PrimaryKeyConstraint("key"),
    )
    index("idempotency_keys", "resource_id")
    op.create_table(
        "events",
        *required(id=KEY, type=TEXT, data=DOCUMENT, created_at=TIME),
        *optional(webhook=TEXT),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "deliveries",
        *required(event_id=KEY, url=KEY, secret_env=TEXT, body=TEXT, attempts=INTEGER),
        *optional(last_error=TEXT, due_at=TIME),
        sa.PrimaryKeyConstraint("event_id", "url"),
    )
    index("deliveries", "due_at")
