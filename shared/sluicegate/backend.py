"""What the API and a worker are both built on."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from sluicegate.config import Config, load_config
from sluicegate.core.errors import Unavailable
from sluicegate.registry import Registry, load_registry
from sluicegate.settings import Settings
from sluicegate.store.database import FULL_DISK_SECONDS, Database
from sluicegate.store.schema import SchemaWatch

if TYPE_CHECKING:
    from arq.connections import ArqRedis

    from sluicegate.coordinator.loop import Coordinator
    from sluicegate.queue.jobs import Queue

_REDIS_SECONDS = 0.25
"""News of a full disk isn't worth waiting for a Redis that is away."""


@dataclass(frozen=True)
class Backend:
    """The queue and the coordinator are imported on first use, so a command that only reads is quicker."""

    settings: Settings
    config: Config
    registry: Registry
    database: Database
    schema: SchemaWatch
    open_redis: Callable[[], "ArqRedis"]
    alone: bool = False
    """No other worker exists, so an episode that was left running needn't be waited for."""
    resumes: bool = True

    @cached_property
    def queue(self) -> "Queue":
        from sluicegate.queue.jobs import Queue

        return Queue(self.open_redis())

    @cached_property
    def coordinator(self) -> "Coordinator":
        from sluicegate.coordinator.loop import Coordinator

        orphan_seconds = 0 if self.alone else self.settings.lease_seconds
        return Coordinator(
            self.database, self.queue, self.config, orphan_seconds=orphan_seconds, resumes=self.resumes
        )

    async def report_full_disk(self, message: str) -> None:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_REDIS_SECONDS):
                await self.queue.report_full_disk(message, FULL_DISK_SECONDS)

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
        if "queue" in vars(self):
            await self.queue.redis.aclose(close_connection_pool=True)
        await self.database.close()


def build_backend(
    settings: Settings,
    database: Database,
    open_redis: Callable[[], "ArqRedis"],
    *,
    alone: bool = False,
    resumes: bool = True,
) -> Backend:
    config = load_config(settings.config)
    backend = Backend(
        settings, config, load_registry(config), database, SchemaWatch(database), open_redis, alone, resumes
    )
    database.on_full_disk = backend.report_full_disk
    return backend
