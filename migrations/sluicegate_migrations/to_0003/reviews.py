"""Adds people's reviews, and overrides."""

import sqlalchemy as sa
from alembic import op

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def convert() -> None:
    op.add_column("gates", sa.Column("awaits_people", sa.Boolean()))
    for table in ("gates", "deployment_changes"):
        op.add_column(table, sa.Column("override", sa.JSON()))
    op.create_table(
        "reviews",
        sa.Column("id", KEY, nullable=False),
        sa.Column("gate_id", KEY, nullable=False),
        sa.Column("shown", sa.JSON(), nullable=False),
        sa.Column("first_key", KEY, nullable=False),
        sa.Column("second_key", KEY),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("first_mark", sa.Float()),
        sa.Column("second_mark", sa.Float()),
        sa.Column("history", sa.JSON(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("answered_at", sa.DateTime(timezone=True)),
        sa.Column("is_needed", sa.Boolean(), nullable=False),
        sa.Column("held_by", sa.String()),
        sa.Column("held_until", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name="pk_reviews"),
        sa.ForeignKeyConstraint(["gate_id"], ["gates.id"], name="fk_reviews_gate_id", ondelete="CASCADE"),
    )
    for column in ("gate_id", "first_key", "second_key"):
        op.create_index(f"ix_reviews_{column}", "reviews", [column])
    op.create_table(
        "reviewed_plays",
        sa.Column("key", KEY, nullable=False),
        sa.Column("gate_id", KEY, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_reviewed_plays"),
    )
