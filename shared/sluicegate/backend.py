"""What the API and a worker are both built on."""

from dataclasses import dataclass

from arq.connections import ArqRedis

from sluicegate.config import Config, load_config
from sluicegate.queue import Queue
from sluicegate.registry import Registry, load_registry
from sluicegate.scheduling.coordinator import Coordinator
from sluicegate.settings import Settings
from sluicegate.store.database import Database
from sluicegate.store.schema import SchemaWatch


@dataclass(frozen=True, slots=True)
class Backend:
    settings: Settings
    config: Config
    registry: Registry
    database: Database
    schema: SchemaWatch
    queue: Queue
    coordinator: Coordinator

    async def close(self) -> None:
        await self.queue.redis.aclose(close_connection_pool=True)
        await self.database.close()


def build_backend(
    settings: Settings, database: Database, redis: ArqRedis, *, alone: bool = False, resumes: bool = True
) -> Backend:
    """`alone` says that no other worker exists, so an episode that was left running needn't be waited for."""
    config, queue = load_config(settings.config), Queue(redis)
    orphan_seconds = 0 if alone else settings.lease_seconds
    coordinator = Coordinator(database, queue, orphan_seconds=orphan_seconds, resumes=resumes)
    return Backend(
        settings, config, load_registry(config), database, SchemaWatch(database), queue, coordinator
    )
