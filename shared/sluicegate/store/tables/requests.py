"""Requests that came in, and events that go out."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from sluicegate.core.values import JsonObject
from sluicegate.store.tables.columns import DOCUMENT, KEY, STAMPED


class IdempotencyKeyRow(SQLModel, table=True):
    __tablename__ = "idempotency_keys"

    key: str = Field(primary_key=True, sa_type=KEY)
    request_digest: str
    resource_id: str = Field(index=True, sa_type=KEY)


class EventRow(SQLModel, table=True):
    """Written with the change that it reports, and kept until it has been turned into deliveries."""

    __tablename__ = "events"

    id: str = Field(primary_key=True, sa_type=KEY)
    type: str
    data: JsonObject = Field(sa_type=DOCUMENT)
    webhook: str | None = None
    """The caller's own URL, told beside those in the config."""
    created_at: datetime = Field(default=None, sa_column_kwargs=STAMPED)


class DeliveryRow(SQLModel, table=True):
    """One event on its way to one webhook."""

    __tablename__ = "deliveries"

    event_id: str = Field(primary_key=True, sa_type=KEY)
    url: str = Field(primary_key=True, sa_type=KEY)
    secret_env: str
    body: str
    attempts: int = 0
    last_error: str | None = None
    due_at: datetime | None = Field(default=None, sa_column_kwargs=STAMPED, index=True)
    """Null once it has been given up."""


class HiddenUrlRow(SQLModel, table=True):
    """A URL that holds a key, by the form in which all other tables have it."""

    __tablename__ = "hidden_urls"

    shown: str = Field(primary_key=True, sa_type=KEY)
    url: str
