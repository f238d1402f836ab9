"""What the API and a worker are both built on."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from arq.connections import ArqRedis

from sluicegate.config import Config, load_config
from sluicegate.core.errors import Unavailable
from sluicegate.queue import Queue
from sluicegate.registry import Registry, load_registry
from sluicegate.scheduling.coordinator import Coordinator
from sluicegate.settings import Settings
from sluicegate.store.database import FULL_DISK_SECONDS, Database
from sluicegate.store.schema import SchemaWatch

_REDIS_SECONDS = 0.25
"""News of a full disk isn't worth waiting for a Redis that is away."""


@dataclass(frozen=True, slots=True)
class Backend:
    settings: Settings
    config: Config
    registry: Registry
    database: Database
    schema: SchemaWatch
    queue: Queue
    coordinator: Coordinator

    async def full_disk(self) -> str | None:
        """What to tell people, if any process has just found the database's disk full."""
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_REDIS_SECONDS):
                return self.database.full_disk or await self.queue.full_disk()
        return None

    async def check_writable(self) -> None:
        """Raises `Unavailable` if the database can be read, but not written."""
        if problem := await self.full_disk():
            raise Unavailable(problem)
        await self.database.check_writable()

    async def close(self) -> None:
        await self.queue.redis.aclose(close_connection_pool=True)
        await self.database.close()


def build_backend(
    settings: Settings, database: Database, redis: ArqRedis, *, alone: bool = False, resumes: bool = True
) -> Backend:
    """`alone` says that no other worker exists, so an episode that was left running needn't be waited for."""
    config, queue = load_config(settings.config), Queue(redis)

    async def report_full_disk(message: str) -> None:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_REDIS_SECONDS):
                await queue.report_full_disk(message, FULL_DISK_SECONDS)

    database.on_full_disk = report_full_disk
    orphan_seconds = 0 if alone else settings.lease_seconds
    coordinator = Coordinator(database, queue, orphan_seconds=orphan_seconds, resumes=resumes)
    return Backend(
        settings, config, load_registry(config), database, SchemaWatch(database), queue, coordinator
    )
