"""Inserts of many rows, without the ORM's cost for each."""

from collections.abc import Iterable
from itertools import islice

from sqlalchemy import insert
from sqlmodel import SQLModel

from sluicegate.core.values import JsonObject
from sluicegate.store.database import Session
from sluicegate.store.paging import CHUNK
from sluicegate.store.tables import table_of


async def insert_rows(session: Session, table: type[SQLModel], rows: Iterable[JsonObject]) -> None:
    await session.flush()
    connection, remaining = await session.connection(), iter(rows)
    while chunk := list(islice(remaining, CHUNK)):
        await connection.execute(insert(table_of(table)), chunk)
