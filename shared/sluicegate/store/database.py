"""Connections to PostgreSQL or SQLite, and what their failures mean."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import asyncpg
import orjson
import structlog
from sqlalchemy import URL, ColumnElement, Text, any_, bindparam, event, exc, make_url
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlmodel.ext.asyncio.session import AsyncSession as Session

from sluicegate.core.errors import InvalidInput, Unavailable
from sluicegate.store.postgresql import VARIABLE, Connector
from sluicegate.store.private import make_database_private

__all__ = ["Database", "Session", "among", "among_parameter"]

log = structlog.get_logger(__name__)

FULL_DISK_SECONDS = 5
"""How long a disk counts as full after it refused a write. Held writes are tried more often."""

_DRIVERS = {
    "postgres": "postgresql+asyncpg",
    "postgresql": "postgresql+asyncpg",
    "sqlite": "sqlite+aiosqlite",
}
# SQLSTATE classes that say nothing about the statement: connection, login, missing database, deadlock,
# resources, shutdown, system error; and a standby's refusal and a transaction that idled too long.
_PASSING_STATES = ("08", "28", "3D", "40", "53", "57", "58", "25006", "25P03")
_DRIVER_FAULTS = (asyncpg.InterfaceError, asyncpg.TargetServerAttributeNotMatched)
# Tables grow faster than their statistics, and a plan cached while one was small must not scan it all.
# Then one plan serves every batch, and planning would cost more than running.
_BY_KEY = "SET LOCAL enable_seqscan = off;SET LOCAL plan_cache_mode = force_generic_plan;"
_SEVERAL_HOSTS = re.compile(r"(postgres[^/]*//(?:[^/]*@)?)([^/@?]*,[^/@?]*)((?:[/?][^@]*)?)")


class _DiskFull(Unavailable):
    pass


class Database:
    def __init__(self, url: str, *, connections: int = 10, stall_seconds: float = 60) -> None:
        """PostgreSQL ends a transaction that idles for `stall_seconds`, so a frozen process holds no lock."""
        parsed = _parse(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.name = parsed.set(query={}, drivername=parsed.get_backend_name()).render_as_string()
        self.on_full_disk: Callable[[str], Awaitable[None]] | None = None
        self._full_disk, self._full_until = "", 0.0
        options: dict[str, Any] = {"connect_args": {"timeout": 30}}
        if not self.is_sqlite:
            options = {"async_creator": Connector(parsed).connect}
            parsed = URL.create(parsed.drivername)
        elif parsed.database and parsed.database != ":memory:":
            make_database_private(Path(parsed.database))
        self.engine = create_async_engine(
            parsed,
            **options,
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
            event.listen(self.engine.sync_engine, "handle_error", _reconnect_if_read_only)

    @property
    def full_disk(self) -> str | None:
        """What to tell people, if a write has just been refused for lack of room."""
        return self._full_disk if time.monotonic() < self._full_until else None

    async def check_writable(self) -> None:
        """Raises `Unavailable` for a standby, or a server that its provider has made read-only."""
        if self.is_sqlite:
            return
        async with self.read() as session:
            connection = await session.connection()
            if (await connection.exec_driver_sql("SHOW transaction_read_only")).scalar() == "on":
                await connection.invalidate()
                raise Unavailable(f"the database at {self.name} can't be used: it is read-only")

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
        try:
            with self._reachable():
                async with self._one_writer, self.engine.begin() as connection:
                    if self.is_sqlite:
                        await connection.exec_driver_sql("BEGIN IMMEDIATE")
                    elif by_key:
                        driver: Any = (await connection.get_raw_connection()).driver_connection
                        driver.settings += _BY_KEY
                    yield connection
        except _DiskFull as error:
            if self.full_disk is None:
                log.warning("the disk is full", cause=str(error))
            self._full_disk, self._full_until = str(error), time.monotonic() + FULL_DISK_SECONDS
            if self.on_full_disk:
                await self.on_full_disk(str(error))
            raise

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Session]:
        """A transaction, committed at the end of the block."""
        async with self.transaction() as connection, Session(connection, expire_on_commit=False) as session:
            yield session
            await session.flush()

    async def close(self) -> None:
        await self.engine.dispose()

    def _prepare_postgresql(self, connection: Any, _record: object, _proxy: object) -> None:
        driver = connection.driver_connection
        # After a failover the same name leads to another server. A new connection is kept for reading.
        if driver.is_closed() or (driver.is_read_only and time.monotonic() - driver.opened_at > 1):
            raise exc.DisconnectionError  # The pool then connects again, before any request fails.
        driver.settings = self._settings

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (OSError, exc.SQLAlchemyError, asyncpg.PostgresError, *_DRIVER_FAULTS) as error:
            if not _may_pass(error):
                raise
            original = getattr(error, "orig", error)
            if _is_for_lack_of_room(original):
                raise _DiskFull(f"the disk of the database at {self.name} is full") from error
            if getattr(original, "sqlite_errorname", "") == "SQLITE_IOERR_WRITE":
                raise _DiskFull(
                    f"the database at {self.name} can't grow: "
                    "it has reached a file-size limit (`ulimit -f`) or a quota, or its disk is failing"
                ) from error
            cause = str(original).partition("\n")[0] or type(error).__name__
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
        if several := _SEVERAL_HOSTS.fullmatch(url):  # SQLAlchemy reads them only from the query.
            parsed = make_url(several[1] + several[3]).update_query_dict({"host": several[2]})
        else:
            parsed = make_url(url)
        return parsed.set(drivername=_DRIVERS[parsed.get_backend_name()])
    except (exc.ArgumentError, KeyError, ValueError):
        raise InvalidInput(
            "must look like postgresql://user:password@host:5432/name or sqlite:///file",
            field=VARIABLE,
        ) from None


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, (OSError, exc.TimeoutError, exc.InterfaceError, *_DRIVER_FAULTS)):
        return True
    cause = getattr(error, "orig", error)
    if getattr(cause, "sqlite_errorname", "") == "SQLITE_ERROR":
        return False
    state = getattr(cause, "sqlstate", None) or ""
    lost = getattr(error, "connection_invalidated", False)
    return lost or isinstance(error, exc.OperationalError) or state.startswith(_PASSING_STATES)


def _is_for_lack_of_room(error: object) -> bool:
    # SQLite reports the second when it can't make its index of the write-ahead log.
    in_sqlite = getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
    return in_sqlite or getattr(error, "sqlstate", "") == "53100"


def _reconnect_if_read_only(context: Any) -> None:
    if getattr(context.original_exception, "sqlstate", "") == "25006":
        context.is_disconnect = True  # This drops the pool's other connections too.


def _prepare_sqlite(connection: Any, _record: object) -> None:
    cursor = connection.cursor()
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
