"""Whether the database has the schema that this release knows."""

import structlog
from sqlalchemy import Connection, inspect, text

from sluicegate.core.errors import Unavailable
from sluicegate.store.database import Database

log = structlog.get_logger(__name__)

REVISION = "0003"


def stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]


async def _check_schema(database: Database) -> None:
    async with database.read() as session:
        found = await (await session.connection()).run_sync(stored_revision)
    if found is None:
        raise Unavailable(f"the database at {database.name} has no tables yet; run `sluicegate migrate`")
    if found != REVISION:
        remedy = "run `sluicegate migrate`" if found < REVISION else "upgrade sluicegate"
        raise Unavailable(f"the database has schema {found}, but this release knows {REVISION}; {remedy}")


class SchemaWatch:
    """Keeps a process away from a database whose schema it doesn't know."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known = False
        self._said: str | None = None

    async def check(self) -> None:
        """Look now. Raises `Unavailable`, and logs each new cause once."""
        try:
            await _check_schema(self._database)
        except Unavailable as error:
            if self._said != str(error):
                log.error("not ready", cause=str(error))
            self._known, self._said = False, str(error)
            raise
        self._known, self._said = True, None

    async def require(self) -> None:
        if not self._known:
            await self.check()
