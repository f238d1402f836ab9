"""A whole worker: its parts put together, started and drained."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine, Iterator
from typing import Any

import structlog

from sluicegate.backend import Backend
from sluicegate.core.errors import Unavailable
from sluicegate.specs.app import UrlApp
from sluicegate.store.plays.writer import GroupWriter
from sluicegate.store.schema import REVISION, stored_revision
from sluicegate.telemetry.metrics import IN_FLIGHT
from sluicegate_worker.agents.apps.driver import AppDriver
from sluicegate_worker.agents.kinds import DRIVERS
from sluicegate_worker.environments.sessions import Sessions
from sluicegate_worker.episode.active_runs import ActiveRuns
from sluicegate_worker.jobs.attempt import WorkerServices
from sluicegate_worker.jobs.runner import JobRunner
from sluicegate_worker.models.gateway import Models
from sluicegate_worker.models.redaction import declare_secret
from sluicegate_worker.runtime.leased_worker import LeasedWorker, cancel_all

log = structlog.get_logger(__name__)

_SILENT_POLL_SECONDS = 30
_SCHEMA_SECONDS = 5


def _key_variables(backend: Backend) -> Iterator[str]:
    config = backend.config
    yield from backend.settings.key_variables
    yield from (endpoint.api_key_env for endpoint in config.endpoints.values() if endpoint.api_key_env)
    yield from (webhook.secret_env for webhook in config.webhooks)
    yield from (name for app in config.apps.values() if isinstance(app, UrlApp) for name in app.variables)
    yield from (name for server in config.mcp_servers.values() for name in server.variables)


class WorkerService:
    def __init__(self, backend: Backend, *, concurrency: int) -> None:
        settings, config, registry = backend.settings, backend.config, backend.registry
        database, queue = backend.database, backend.queue
        declare_secret(_key_variables(backend))
        self._schema = backend.schema
        self._coordinator = backend.coordinator
        self._services = WorkerServices(
            database,
            GroupWriter(database, self._possible_writers),
            ActiveRuns(database, queue, registry, config),
            Models(settings, config, queue.redis),
            Sessions(settings, config, registry),
            {kind: driver(backend) for kind, driver in DRIVERS.items()},
        )
        self._worker: LeasedWorker = LeasedWorker(
            queue,
            JobRunner(self._services).play,
            concurrency=concurrency,
            lease_seconds=settings.lease_seconds,
        )
        self._stopping = asyncio.Event()
        self._drain_seconds = settings.drain_seconds
        self._started = False
        IN_FLIGHT.set_function(lambda: len(self._worker.slots))

    def stop(self, drain_seconds: float | None = None) -> None:
        """Make `run` drain and return. Called a second time, it gives up the calls in flight."""
        if self._stopping.is_set():
            self._worker.abort()
        if drain_seconds is not None:
            self._drain_seconds = drain_seconds
        self._stopping.set()

    def is_alive(self) -> bool:
        return not self._started or time.monotonic() - self._worker.polled_at < _SILENT_POLL_SECONDS

    async def check_ready(self) -> None:
        """Raises `Unavailable` with the reason why it takes no work."""
        if self._stopping.is_set():
            raise Unavailable("it is shutting down")
        await self._schema.check()
        if self._worker.redis_problem or not self._started:
            raise Unavailable(self._worker.redis_problem or "it is starting")

    async def run(self) -> None:
        try:
            while await self._wait_for_schema():
                await self._work()
        finally:
            for driver in self._services.drivers.values():
                await driver.close()
            await self._services.sessions.close()
            await self._services.models.close()

    def _possible_writers(self) -> int:
        """A commit mustn't wait for episodes that are themselves waiting for an app's process."""
        apps = self._services.drivers["app"]
        return len(self._worker.slots) - (apps.queued if isinstance(apps, AppDriver) else 0)

    async def _wait_for_schema(self) -> bool:
        while not self._stopping.is_set():
            try:
                await self._schema.check()
            except Unavailable:
                await asyncio.sleep(1)
            else:
                return True
        return False

    async def _until_stopped_or_migrated(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SCHEMA_SECONDS):
                    await self._stopping.wait()
                    return
            # A database that is down or slow is no reason to hand anything back.
            with contextlib.suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(2), self._services.database.read() as session:
                    if await (await session.connection()).run_sync(stored_revision) != REVISION:
                        return

    async def _work(self) -> None:
        worker = self._worker
        worker.allow_pick_jobs = True
        loops: list[Coroutine[Any, Any, None]] = [
            worker.async_run(),
            self._services.writer.run(),
            self._services.active_runs.watch(),
            self._coordinator.run(worker.name),
        ]
        # If one of the loops fails, so does the process, and its leases go to a worker that is whole.
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop) for loop in loops]
            self._started, worker.polled_at = True, time.monotonic()
            log.info("worker started", worker=worker.name, concurrency=worker.concurrency)
            await self._until_stopped_or_migrated()
            log.info("draining", episodes=len(worker.slots))
            await worker.drain(self._drain_seconds)
            await cancel_all(tasks)
        self._started = False
