"""The two things that a process can stand on: a data folder, or PostgreSQL and Redis."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from pydantic import SecretStr
from sqlalchemy.exc import DatabaseError

from sluicegate.backend import Backend, build_backend
from sluicegate.core.errors import InvalidInput, Unavailable
from sluicegate.settings import Settings
from sluicegate.store.database import Database
from sluicegate.store.postgresql import WrongOption
from sluicegate.store.schema import REVISION, stored_revision
from sluicegate_cli.servers.folder import DataFolder

if TYPE_CHECKING:
    from arq.connections import ArqRedis

_FIRST_CONTACT_SECONDS = 3


def required(url: SecretStr | None, variable: str) -> str:
    if url is None:
        raise InvalidInput(
            "isn't set. Set both SLUICEGATE_DATABASE_URL and SLUICEGATE_REDIS_URL, "
            "or neither and use `sluicegate serve`",
            field=variable,
        )
    return url.get_secret_value()


def database_url(settings: Settings) -> str:
    return required(settings.database_url, "SLUICEGATE_DATABASE_URL")


@asynccontextmanager
async def shared_backend(settings: Settings, database: Database | None = None) -> AsyncIterator[Backend]:
    from sluicegate_cli.servers.redis_connection import connect_redis, refuse_if_unfit

    database = database or Database(database_url(settings))
    redis = connect_redis(required(settings.redis_url, "SLUICEGATE_REDIS_URL"))
    backend = build_backend(settings, database, lambda: redis)
    try:
        for check in (
            partial(_refuse_wrong_options, database),
            partial(refuse_if_unfit, backend.queue.redis),
        ):
            with suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_CONTACT_SECONDS):
                    await check()
        yield backend
    finally:
        await backend.close()


async def _refuse_wrong_options(database: Database) -> None:
    """A database that is down passes: the process then waits for it, unready."""
    try:
        await schema_revision(database)
    except WrongOption as error:
        raise InvalidInput(str(error)) from None
    except Unavailable:
        pass


@asynccontextmanager
async def folder_backend(settings: Settings, folder: DataFolder, *, resumes: bool) -> AsyncIterator[Backend]:
    """The caller must own the folder."""
    database = Database(f"sqlite:///{quote(str(folder.database_file))}")
    backend = build_backend(settings, database, _redis_in_process, alone=True, resumes=resumes)
    try:
        await _prepare(database, folder)
        yield backend
    finally:
        await backend.close()


def _redis_in_process() -> "ArqRedis":
    from arq.connections import ArqRedis
    from fakeredis import FakeAsyncRedis, FakeServer

    return ArqRedis(FakeAsyncRedis(server=FakeServer()).connection_pool)


async def _prepare(database: Database, folder: DataFolder) -> None:
    try:
        if await schema_revision(database) != REVISION:
            await migrate(database)
    except DatabaseError as error:
        raise Unavailable(f"{folder.database_file} can't be used: {error.orig}") from error


async def schema_revision(database: Database) -> str | None:
    async with database.read() as session:
        return await (await session.connection()).run_sync(stored_revision)


async def migrate(database: Database) -> bool:
    from sluicegate_migrations import upgrade  # Alembic is slow to import, and seldom needed.

    return await upgrade.migrate(database)
