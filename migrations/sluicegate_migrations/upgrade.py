"""Brings a database up to this release's schema."""

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, text

from sluicegate.core.errors import Unavailable
from sluicegate.store.database import Database
from sluicegate.store.schema import REVISION, stored_revision

_LOCK = 0x736C75696365


async def migrate(database: Database) -> bool:
    """Returns whether anything changed. Started twice at once, the second waits and finds nothing to do."""
    async with database.transaction() as connection:
        if not database.is_sqlite:
            await connection.execute(text(f"SELECT pg_advisory_xact_lock({_LOCK})"))
        return await connection.run_sync(_upgrade)


def _upgrade(connection: Connection) -> bool:
    found = stored_revision(connection)
    if found == REVISION:
        return False
    if found is not None and found > REVISION:
        raise Unavailable(
            f"the database has schema {found}, but this release knows {REVISION}; upgrade sluicegate"
        )
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "sluicegate_migrations:.")
    command.upgrade(config, "head")
    return True
