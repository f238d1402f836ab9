"""Gates that are parts of another, the runs of a pairwise judge, and the texts of other tools' results.

It also keeps the workers of 0.1.0, whose matchers score differently, away from new runs.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    # No foreign key: to add one, SQLite would drop the table, and every gate's cases with it.
    op.add_column("gates", sa.Column("parent_id", KEY))
    op.create_index("ix_gates_parent_id", "gates", ["parent_id"])
    op.add_column("runs", sa.Column("judging", sa.Text()))
    op.add_column("gate_cases", sa.Column("texts", sa.JSON()))
