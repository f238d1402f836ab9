"""Copies of cases, decoys and typed causes, and stored data in today's form.

It also keeps the workers of 0.2.0, whose matchers score differently, away from new runs.
"""

import sqlalchemy as sa
from alembic import op

from sluicegate_migrations.to_0003 import case_changes, causes, deployments, images, records, reviews, scores

revision = "0003"
down_revision = "0002"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("gate_cases", sa.Column("copies", sa.JSON()))
    op.add_column("gates", sa.Column("decoy_run_id", KEY))
    op.add_column("gates", sa.Column("awaits_decoys", sa.Boolean()))
    op.add_column("episodes", sa.Column("played_at", sa.DateTime(timezone=True)))
    for table in ("runs", "gates", "episodes"):
        op.add_column(table, sa.Column("cause", sa.JSON()))
    for step in (causes, records, scores, images, reviews, deployments, case_changes):
        step.convert()
