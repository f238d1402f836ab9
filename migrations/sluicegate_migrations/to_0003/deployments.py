"""Adds a deployment's own gate, the tries at it, its canaries and its watch."""

import sqlalchemy as sa
from alembic import op

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_TIME = sa.DateTime(timezone=True)


def convert() -> None:
    op.add_column("deployment_changes", sa.Column("gate", sa.JSON()))
    op.add_column("deployment_changes", sa.Column("gate_digest", _KEY))
    op.add_column("deployment_changes", sa.Column("watch", sa.JSON()))
    op.create_table(
        "gate_specs",
        sa.Column("digest", _KEY, nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_gate_specs"),
    )
    op.create_table(
        "deployment_gates",
        sa.Column("gate_id", _KEY, nullable=False),
        sa.Column("deployment", _KEY, nullable=False),
        sa.Column("purpose", sa.String(), nullable=False),
        sa.Column("outcome", sa.String()),
        sa.PrimaryKeyConstraint("gate_id", name="pk_deployment_gates"),
        sa.ForeignKeyConstraint(
            ["gate_id"], ["gates.id"], name="fk_deployment_gates_gate_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_deployment_gates_deployment", "deployment_gates", ["deployment"])
    op.create_table(
        "tries",
        sa.Column("gate_id", _KEY, nullable=False),
        sa.Column("key", _KEY, nullable=False),
        sa.Column("setback", sa.String()),
        sa.Column("ended_at", _TIME),
        sa.PrimaryKeyConstraint("gate_id", name="pk_tries"),
    )
    op.create_index("ix_tries_key", "tries", ["key"])
    op.create_table(
        "canaries",
        sa.Column("gate_id", _KEY, nullable=False),
        sa.Column("name", _KEY, nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("asked_at", _TIME, nullable=False),
        sa.PrimaryKeyConstraint("gate_id", name="pk_canaries"),
        sa.ForeignKeyConstraint(["gate_id"], ["gates.id"], name="fk_canaries_gate_id", ondelete="CASCADE"),
    )
    op.create_index("ix_canaries_name", "canaries", ["name"])
    op.create_table(
        "watches",
        sa.Column("name", _KEY, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("every", sa.String(), nullable=False),
        sa.Column("due_at", _TIME, nullable=False),
        sa.Column("reference_runs", sa.JSON()),
        sa.Column("checks", sa.Integer(), nullable=False),
        sa.Column("open_gate_id", _KEY),
        sa.Column("checked_gate_id", _KEY),
        sa.Column("checked_at", _TIME),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("reason", sa.String()),
        sa.Column("causes", sa.JSON(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_watches"),
        *(
            sa.ForeignKeyConstraint([name], ["gates.id"], name=f"fk_watches_{name}", ondelete="SET NULL")
            for name in ("open_gate_id", "checked_gate_id")
        ),
    )
