"""Gates that are parts of another, a pairwise judge's runs, the texts of other tools' results, and tags.

It also keeps the workers of 0.1.0, whose matchers score differently, away from new runs.
"""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    # No foreign key: to add one, SQLite would drop the table, and every gate's cases with it.
    op.add_column("gates", sa.Column("parent_id", KEY))
    op.create_index("ix_gates_parent_id", "gates", ["parent_id"])
    op.add_column("runs", sa.Column("judging", sa.String()))
    op.add_column("gate_cases", sa.Column("texts", sa.JSON()))
    op.create_table(
        "tag_scores",
        _run_id(),
        sa.Column("score", KEY, primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("figures", sa.JSON(), nullable=False),
    )
    episode_tags = op.create_table(
        "episode_tags",
        _run_id(),
        sa.Column("tag_digest", sa.BigInteger(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
    )
    _index_tags(episode_tags)


def _run_id() -> sa.Column[str]:
    return sa.Column("run_id", KEY, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)


def _index_tags(episode_tags: sa.Table) -> None:
    """Run by run, so that memory doesn't grow with the database."""
    connection = op.get_bind()
    tagged = sa.text(
        "SELECT e.position, c.tags FROM episodes e JOIN cases c ON c.suite_id = :suite AND c.id = e.case_id "
        "WHERE e.run_id = :run AND CAST(c.tags AS TEXT) <> '[]'"
    ).columns(position=sa.Integer(), tags=sa.JSON())
    for run_id, suite_id in connection.execute(sa.text("SELECT id, suite_id FROM runs")).all():
        rows = [
            {"run_id": run_id, "tag_digest": digest, "position": position}
            for position, tags in connection.execute(tagged, {"run": run_id, "suite": suite_id})
            for digest in set(map(_digest, tags))
        ]
        if rows:
            connection.execute(episode_tags.insert(), rows)


def _digest(tag: str) -> int:
    """As `tag_digest` is at this revision."""
    key = tag.strip().casefold().encode()
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), signed=True)
