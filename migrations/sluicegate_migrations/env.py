"""Alembic's entry point. Run by hand, it uses the database in `SLUICEGATE_DATABASE_URL`."""

import asyncio
import os

from alembic import context
from sqlalchemy import Connection

from sluicegate.store.database import Database
from sluicegate.store.tables import RunRow


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=RunRow.metadata, render_as_batch=True)
    context.run_migrations()


async def connect_and_run() -> None:
    database = Database(os.environ["SLUICEGATE_DATABASE_URL"])
    try:
        async with database.transaction() as connection:
            await connection.run_sync(run)
    finally:
        await database.close()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    asyncio.run(connect_and_run())
