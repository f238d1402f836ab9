"""What the tables have in common."""

from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import JSON, BigInteger, Integer, Table, Text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm.attributes import instance_state
from sqlmodel import Field, SQLModel

from sluicegate.core.values import JsonObject
from sluicegate.store.clock import NOW

SQLModel.metadata.naming_convention = {
    "pk": "pk_%(table_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "ck": "ck_%(table_name)s_%(constraint_name)s",
}

ACTIVE = ("queued", "running")
"""The states of a run or gate that hasn't ended."""
UNFINISHED = ("pending", "running")
"""The states of an episode that hasn't ended."""

# Byte order, so that ids sort the same everywhere, and compare quickly.
KEY: Any = Text().with_variant(Text(collation="C"), "postgresql")
# Plain JSON keeps the order of keys, which a model sees. JSONB is for what gets filtered.
DOCUMENT: Any = JSON(none_as_null=True)
QUERYABLE: Any = JSON(none_as_null=True).with_variant(JSONB(none_as_null=True), "postgresql")
SERIAL: Any = BigInteger().with_variant(Integer, "sqlite")
# The database fills it in as the row is inserted.
STAMPED = {"default": NOW}

KNOWN_STATUS = "status IN ('queued', 'running', 'completed', 'failed', 'cancelled')"

_Parsed = TypeVar("_Parsed", bound=BaseModel)


def now() -> datetime:
    """This host's time, which is never stored. See `clock`."""
    return datetime.now(UTC)


def table_of(model: type[SQLModel]) -> Table:
    """The Core table, for bulk statements."""
    return SQLModel.metadata.tables[str(model.__tablename__)]


def parsed_once(row: SQLModel, model: type[_Parsed], stored: JsonObject) -> _Parsed:
    """Parsed once, and again when the column is loaded or assigned anew."""
    kept = instance_state(row).info
    if model not in kept or kept[model][0] is not stored:
        kept[model] = stored, model.model_validate(stored)
    parsed: _Parsed = kept[model][1]
    return parsed


class Submitted(SQLModel):
    """What runs and gates have in common."""

    id: str = Field(primary_key=True, sa_type=KEY)
    status: str = Field(default="queued", index=True)
    error: str | None = None
    cause: JsonObject | None = Field(default=None, sa_type=DOCUMENT)
    epoch: int = 0
    """Goes up whenever it is started again, so that nobody acts on what they knew before."""
    spec: JsonObject = Field(sa_type=DOCUMENT)
    """Read it as `record`, and assign it a record's `stored()`."""
    labels: dict[str, str] = Field(sa_type=QUERYABLE)
    warnings: list[str] = Field(default_factory=list, sa_type=DOCUMENT)
    traceparent: str
    created_by: str | None = None
    created_at: datetime = Field(default=None, sa_column_kwargs=STAMPED)
    finished_at: datetime | None = None
