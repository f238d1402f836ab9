"""Connections to PostgreSQL or SQLite, and what their failures mean."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from typing import Any

import asyncpg
import orjson
from sqlalchemy import URL, ColumnElement, Text, any_, bindparam, event, exc, make_url
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlmodel.ext.asyncio.session import AsyncSession as Session

from sluicegate.core.errors import InvalidInput, Unavailable

__all__ = ["Database", "Session", "among", "among_parameter"]

_DRIVERS = {
    "postgres": "postgresql+asyncpg",
    "postgresql": "postgresql+asyncpg",
    "sqlite": "sqlite+aiosqlite",
}
# SQLSTATE classes that say nothing about the statement: connection, login, missing database, deadlock,
# resources, shutdown, system error; and a standby's refusal and a transaction that idled too long.
_PASSING_STATES = ("08", "28", "3D", "40", "53", "57", "58", "25006", "25P03")
# Tables grow faster than their statistics, and a plan cached while one was small must not scan it all.
_BY_KEY = "SET LOCAL enable_seqscan = off;"


class _Connection(asyncpg.Connection):
    """Sends settings in one message with BEGIN. They end with the transaction, as a pooler requires."""

    settings = ""

    async def execute(self, query: str, *args: Any, **options: Any) -> Any:
        if query.startswith("BEGIN"):
            query += self.settings
        return await super().execute(query, *args, **options)


class Database:
    def __init__(self, url: str, *, connections: int = 10, stall_seconds: float = 60) -> None:
        """PostgreSQL ends a transaction that idles for `stall_seconds`, so a frozen process holds no lock."""
        parsed = _parse(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.name = parsed.set(query={}, drivername=parsed.get_backend_name()).render_as_string()
        options: dict[str, Any] = {"timeout": 30}
        if not self.is_sqlite:
            # asyncpg reads libpq's options, such as sslmode, only from a URL of its own.
            options = {
                "dsn": parsed.set(drivername="postgresql").render_as_string(hide_password=False),
                "connection_class": _Connection,
                "timeout": 10,
                "command_timeout": 300,
                "server_settings": {"application_name": "sluicegate"},
            }
            parsed = URL.create(parsed.drivername)
        self.engine = create_async_engine(
            parsed,
            connect_args=options,
            pool_size=connections,
            max_overflow=0,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        # SQLite has one writer. Queueing here is fair, and cheaper than its own busy waiting.
        self._one_writer: AbstractAsyncContextManager[Any] = (
            asyncio.Lock() if self.is_sqlite else nullcontext()
        )
        self._settings = (
            f"SET LOCAL idle_in_transaction_session_timeout = {int(stall_seconds * 1000)};"
            "SET LOCAL jit = off;"
        )
        if self.is_sqlite:
            event.listen(self.engine.sync_engine, "connect", _prepare_sqlite)
        else:
            event.listen(self.engine.sync_engine, "checkout", self._prepare_postgresql)

    @asynccontextmanager
    async def read(self) -> AsyncIterator[Session]:
        with self._reachable():
            async with Session(self.engine, expire_on_commit=False) as session:
                yield session

    @asynccontextmanager
    async def transaction(self, *, by_key: bool = False) -> AsyncIterator[AsyncConnection]:
        """A transaction for Core statements, committed at the end of the block.

        `by_key` says that each of them finds its rows through an index, whatever the planner believes.
        """
        with self._reachable():
            async with self._one_writer, self.engine.begin() as connection:
                if self.is_sqlite:
                    await connection.exec_driver_sql("BEGIN IMMEDIATE")
                elif by_key:
                    driver: Any = (await connection.get_raw_connection()).driver_connection
                    driver.settings += _BY_KEY
                yield connection

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Session]:
        """A transaction, committed at the end of the block."""
        async with self.transaction() as connection, Session(connection, expire_on_commit=False) as session:
            yield session
            await session.flush()

    async def close(self) -> None:
        await self.engine.dispose()

    def _prepare_postgresql(self, connection: Any, _record: object, _proxy: object) -> None:
        if connection.driver_connection.is_closed():
            # The pool then connects again, so the first requests after a restart don't fail.
            raise exc.DisconnectionError
        connection.driver_connection.settings = self._settings

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (OSError, exc.SQLAlchemyError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            if not _may_pass(error):
                raise
            cause = str(getattr(error, "orig", error)).partition("\n")[0] or type(error).__name__
            raise Unavailable(f"the database at {self.name} can't be used: {cause}") from error


def among(session: Session, column: Any, values: Collection[str]) -> ColumnElement[bool]:
    """`column IN values`, as one prepared statement on PostgreSQL however many values there are."""
    return among_parameter(session.get_bind().dialect.name, column, None, list(values))


def among_parameter(
    dialect: str, column: Any, name: str | None, values: list[str] | None = None
) -> ColumnElement[bool]:
    """The same for a statement that is built once, and given a list under `name` each time."""
    if dialect == "sqlite":
        return column.in_(bindparam(name, values, expanding=True))  # type: ignore[no-any-return]
    return column == any_(bindparam(name, values, type_=ARRAY(Text)))  # type: ignore[no-any-return]


def _parse(url: str) -> URL:
    try:
        parsed = make_url(url)
        return parsed.set(drivername=_DRIVERS[parsed.get_backend_name()])
    except (exc.ArgumentError, KeyError, ValueError):
        raise InvalidInput(
            "must look like postgresql://user:password@host:5432/name or sqlite:///file",
            field="SLUICEGATE_DATABASE_URL",
        ) from None


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, OSError | exc.TimeoutError | exc.InterfaceError | asyncpg.InterfaceError):
        return True
    cause = getattr(error, "orig", error)
    if getattr(cause, "sqlite_errorname", "") == "SQLITE_ERROR":
        return False
    state = getattr(cause, "sqlstate", None) or ""
    lost = getattr(error, "connection_invalidated", False)
    return lost or isinstance(error, exc.OperationalError) or state.startswith(_PASSING_STATES)


def _prepare_sqlite(connection: Any, _record: object) -> None:
    cursor = connection.cursor()
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
