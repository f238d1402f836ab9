"""Suites, with their cases and images."""

from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlmodel import Field, SQLModel

from sluicegate.core.values import JsonObject
from sluicegate.store.tables.columns import DOCUMENT, KEY, STAMPED


class SuiteRow(SQLModel, table=True):
    """One immutable list of cases. Cases sent with a request make a suite with no name."""

    __tablename__ = "suites"
    __table_args__ = (UniqueConstraint("name", "version"),)

    id: str = Field(primary_key=True, sa_type=KEY)
    name: str | None = Field(default=None, sa_type=KEY)
    version: int | None = None
    digest: str
    case_count: int
    report: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    created_by: str | None = None
    created_at: datetime = Field(default=None, sa_column_kwargs=STAMPED)


class CaseRow(SQLModel, table=True):
    __tablename__ = "cases"
    __table_args__ = (UniqueConstraint("suite_id", "position"),)

    suite_id: str = Field(primary_key=True, foreign_key="suites.id", ondelete="CASCADE", sa_type=KEY)
    id: str = Field(primary_key=True, sa_type=KEY)
    position: int
    tags: list[str] = Field(sa_type=DOCUMENT)
    content: JsonObject = Field(sa_type=DOCUMENT)


class ImageRow(SQLModel, table=True):
    __tablename__ = "images"

    digest: str = Field(primary_key=True, sa_type=KEY)
    """The SHA-256 of its content."""
    media_type: str
    content: bytes


class SuiteImageRow(SQLModel, table=True):
    """An image is kept for as long as a suite uses it."""

    __tablename__ = "suite_images"

    suite_id: str = Field(primary_key=True, foreign_key="suites.id", ondelete="CASCADE", sa_type=KEY)
    digest: str = Field(primary_key=True, foreign_key="images.digest", index=True, sa_type=KEY)
