"""Writes of many rows. PostgreSQL gets one statement with an array for each column, which halves the CPU."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any

import orjson
from sqlalchemy import JSON, Table, bindparam, insert, text, update
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlmodel import SQLModel

from sluicegate.core.values import JsonObject
from sluicegate.store.database import Session
from sluicegate.store.paging import CHUNK
from sluicegate.store.tables import table_of

_POSTGRESQL = postgresql.dialect()  # type: ignore[no-untyped-call]
_ANALYZE_FROM_ROWS = 500


async def insert_rows(session: Session, model: type[SQLModel], rows: Iterable[JsonObject]) -> None:
    """Any number of rows, which all have the same keys."""
    await session.flush()
    connection, table, remaining, count = await session.connection(), table_of(model), iter(rows), 0
    while chunk := list(islice(remaining, CHUNK)):
        await insert_many(connection, table, chunk)
        count += len(chunk)
    if count >= _ANALYZE_FROM_ROWS and connection.dialect.name == "postgresql":
        await _refresh_statistics(connection, table, count)


async def insert_many(connection: AsyncConnection, table: Table, rows: Sequence[JsonObject]) -> None:
    if connection.dialect.name == "postgresql":
        await connection.exec_driver_sql(_insert_sql(table, tuple(rows[0])), _arrays(table, rows))
    else:
        await connection.execute(insert(table), rows)


async def update_many(connection: AsyncConnection, table: Table, rows: Sequence[JsonObject]) -> None:
    """Each row has its `id` first, then the same keys to set."""
    if connection.dialect.name == "postgresql":
        await connection.exec_driver_sql(_update_sql(table, tuple(rows[0])), _arrays(table, rows))
    else:
        keyed = [{"key" if name == "id" else name: value for name, value in row.items()} for row in rows]
        await connection.execute(update(table).where(table.c.id == bindparam("key")), keyed)


def _arrays(table: Table, rows: Sequence[JsonObject]) -> tuple[list[Any], ...]:
    return tuple(
        [None if (value := row[name]) is None else orjson.dumps(value).decode() for row in rows]
        if isinstance(table.c[name].type, JSON)
        else [row[name] for row in rows]
        for name in rows[0]
    )


def _unnest(table: Table, names: tuple[str, ...]) -> str:
    kinds = (table.c[name].type.compile(_POSTGRESQL).partition(" COLLATE")[0] for name in names)
    arrays = ", ".join(f"${number}::{kind}[]" for number, kind in enumerate(kinds, 1))
    return f"unnest({arrays}) AS given({_listed(names)})"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


@cache
def _insert_sql(table: Table, names: tuple[str, ...]) -> str:
    return f"INSERT INTO {table.name} ({_listed(names)}) SELECT * FROM {_unnest(table, names)}"


@cache
def _update_sql(table: Table, names: tuple[str, ...]) -> str:
    values = ", ".join(f'"{name}" = given."{name}"' for name in names[1:])
    chosen = f"{table.name}.id = given.id AND {table.name}.id = ANY($1)"
    return f"UPDATE {table.name} SET {values} FROM {_unnest(table, names)} WHERE {chosen}"


async def _refresh_statistics(connection: AsyncConnection, table: Table, added: int) -> None:
    """Until autovacuum comes by, the planner takes a new run for one row, and scans it for each episode."""
    known = await connection.scalar(
        text(f"SELECT reltuples FROM pg_class WHERE oid = '{table.name}'::regclass")
    )
    if added * 100 > known:
        keys = (column.name for column in table.c if not isinstance(column.type, JSON))
        await connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {table.name} ({_listed(keys)})")
