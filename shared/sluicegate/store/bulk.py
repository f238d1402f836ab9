"""Writes of many rows. PostgreSQL gets one statement with an array for each column, which halves the CPU."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, Literal, NamedTuple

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
_STATISTICS_TARGET = 20
"""A fifth of PostgreSQL's usual sample, as the caller is waiting."""

_Verb = Literal["insert", "update"]
_Shape = tuple[_Verb, Table, tuple[str, ...]]


class Rows(NamedTuple):
    """All have the same keys. For an update, the `id` comes first."""

    verb: _Verb
    table: Table
    rows: Sequence[JsonObject]


async def insert_rows(session: Session, model: type[SQLModel], rows: Iterable[JsonObject]) -> None:
    """Any number of rows, which all have the same keys."""
    await session.flush()
    connection, table, remaining, count = await session.connection(), table_of(model), iter(rows), 0
    chunk = list(islice(remaining, CHUNK))
    while chunk:
        count += len(chunk)
        sending = write_rows(connection, [Rows("insert", table, chunk)])
        _, chunk = await asyncio.gather(sending, _next_chunk(remaining))
    if count >= _ANALYZE_FROM_ROWS and connection.dialect.name == "postgresql":
        await _refresh_statistics(connection, table, count)


async def _next_chunk(rows: Iterator[JsonObject]) -> list[JsonObject]:
    await asyncio.sleep(0)  # So that the database has the last one to work on meanwhile.
    return list(islice(rows, CHUNK))


async def write_rows(connection: AsyncConnection, writes: Sequence[Rows]) -> None:
    """No row may be in two of them: PostgreSQL gets them all in one round trip."""
    if connection.dialect.name != "postgresql":
        for verb, table, rows in writes:
            if verb == "insert":
                await connection.execute(insert(table), rows)
            else:
                keyed = [{"key" if name == "id" else name: row[name] for name in row} for row in rows]
                await connection.execute(update(table).where(table.c.id == bindparam("key")), keyed)
    elif writes:
        shapes = tuple((verb, table, tuple(rows[0])) for verb, table, rows in writes)
        arrays = tuple(array for _, table, rows in writes for array in _arrays(table, rows))
        await connection.exec_driver_sql(_sql(shapes), arrays)


def _arrays(table: Table, rows: Sequence[JsonObject]) -> tuple[list[Any], ...]:
    return tuple(
        [None if (value := row[name]) is None else orjson.dumps(value).decode() for row in rows]
        if isinstance(table.c[name].type, JSON)
        else [row[name] for row in rows]
        for name in rows[0]
    )


def _unnest(table: Table, names: tuple[str, ...], first: int) -> str:
    kinds = (table.c[name].type.compile(_POSTGRESQL).partition(" COLLATE")[0] for name in names)
    arrays = ", ".join(f"${number}::{kind}[]" for number, kind in enumerate(kinds, first))
    return f"unnest({arrays}) AS given({_listed(names)})"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


@lru_cache(maxsize=256)
def _sql(shapes: tuple[_Shape, ...]) -> str:
    statements, first = [], 1
    for verb, table, names in shapes:
        statements.append((_insert_sql if verb == "insert" else _update_sql)(table, names, first))
        first += len(names)
    *others, last = statements
    named = ", ".join(f"write_{number} AS ({statement})" for number, statement in enumerate(others))
    return f"WITH {named} {last}" if others else last


def _insert_sql(table: Table, names: tuple[str, ...], first: int) -> str:
    """`first` is the number of its first parameter."""
    return f"INSERT INTO {table.name} ({_listed(names)}) SELECT * FROM {_unnest(table, names, first)}"


def _update_sql(table: Table, names: tuple[str, ...], first: int) -> str:
    values = ", ".join(f'"{name}" = given."{name}"' for name in names[1:])
    chosen = f"{table.name}.id = given.id AND {table.name}.id = ANY(${first})"
    return f"UPDATE {table.name} SET {values} FROM {_unnest(table, names, first)} WHERE {chosen}"


async def _refresh_statistics(connection: AsyncConnection, table: Table, added: int) -> None:
    """Until autovacuum comes by, the planner takes a new run for one row, and scans it for each episode."""
    known = await connection.scalar(
        text(f"SELECT reltuples FROM pg_class WHERE oid = '{table.name}'::regclass")
    )
    if added * 100 > known:
        keys = (column.name for column in table.c if not isinstance(column.type, JSON))
        await connection.exec_driver_sql(f"SET LOCAL default_statistics_target = {_STATISTICS_TARGET}")
        await connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {table.name} ({_listed(keys)})")
