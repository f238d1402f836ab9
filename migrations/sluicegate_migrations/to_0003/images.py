"""Adds the tables of images."""

import sqlalchemy as sa
from alembic import op

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def convert() -> None:
    op.create_table(
        "images",
        sa.Column("digest", _KEY, nullable=False),
        sa.Column("media_type", sa.String(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_images"),
    )
    op.create_table(
        "suite_images",
        sa.Column("suite_id", _KEY, nullable=False),
        sa.Column("digest", _KEY, nullable=False),
        sa.PrimaryKeyConstraint("suite_id", "digest", name="pk_suite_images"),
        sa.ForeignKeyConstraint(
            ["suite_id"], ["suites.id"], name="fk_suite_images_suite_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["digest"], ["images.digest"], name="fk_suite_images_digest"),
    )
    op.create_index("ix_suite_images_digest", "suite_images", ["digest"])
