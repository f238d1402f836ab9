"""The database's clock. Hosts' clocks differ, so every stored or compared time comes from this one."""

from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement
from sqlmodel.sql.sqltypes import UTCDateTime

from sluicegate.store.database import Database, Session
from sluicegate.store.ids import id_at


class _Now(FunctionElement[datetime]):
    type = UTCDateTime()
    name = "now"
    inherit_cache = True


@compiles(_Now, "postgresql")
def _on_postgresql(*_: Any, **__: Any) -> str:
    # now() is as old as the transaction, and no index can be searched by clock_timestamp().
    return "statement_timestamp()"


@compiles(_Now, "sqlite")
def _on_sqlite(*_: Any, **__: Any) -> str:
    # Times are compared as text, so this has the six decimals that SQLAlchemy writes.
    return "strftime('%Y-%m-%d %H:%M:%f000', 'now')"


NOW = _Now()
"""For use inside a statement, where it costs no round trip."""


async def time_in(session: Session) -> datetime:
    """Asked past the session, so that a row that is half changed isn't flushed."""
    return (await (await session.connection()).execute(select(NOW))).scalar_one()


async def id_in(session: Session, kind: str) -> str:
    """For a new row. A transaction asks the time once for all its ids, which still sort as they were made."""
    if "time_of_ids" not in session.info:
        session.info["time_of_ids"] = await time_in(session)
    return id_at(kind, session.info["time_of_ids"])


async def time_at(database: Database) -> datetime:
    async with database.read() as session:
        return await time_in(session)
