"""The long-lived processes: `api`, `worker` and `serve`; and `migrate`."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack

import structlog
from fastapi import FastAPI

from sluicegate.settings import Settings
from sluicegate.store.database import Database
from sluicegate.telemetry.logs import configure_logs
from sluicegate.telemetry.tracing import configure_tracing
from sluicegate_cli.servers.backends import (
    database_url,
    folder_backend,
    migrate,
    schema_revision,
    shared_backend,
)
from sluicegate_cli.servers.folder import DataFolder
from sluicegate_cli.servers.hosting import HttpServer, listen, on_stop_signal, url_of

log = structlog.get_logger("sluicegate.servers")

WORKER_CONNECTIONS = 4


async def run_api(settings: Settings, host: str, port: int) -> None:
    from sluicegate_api.access.guard import check_binding
    from sluicegate_api.app import create_app

    configure_logs(settings.log_level)
    configure_tracing("sluicegate-api")
    check_binding(settings, host)
    async with shared_backend(settings) as backend:
        app = create_app(backend)
        await run_app(settings, app, host, port, app.state.waiters.release)


async def run_app(
    settings: Settings, app: FastAPI, host: str, port: int, on_stop: Callable[[], None] | None = None
) -> None:
    configure_logs(settings.log_level)
    server = HttpServer(app, on_stop)
    with listen(host, port) as listener:
        on_stop_signal(server.stop)
        log.info("serving", url=url_of(listener))
        await server.serve([listener])


async def run_worker(settings: Settings, concurrency: int, host: str, port: int | None) -> None:
    from sluicegate_worker.runtime.probes import serving_probes
    from sluicegate_worker.service import WorkerService

    configure_logs(settings.log_level)
    configure_tracing("sluicegate-worker")
    database = Database(
        database_url(settings), connections=WORKER_CONNECTIONS, stall_seconds=max(settings.lease_seconds, 3)
    )
    async with AsyncExitStack() as stack:
        backend = await stack.enter_async_context(shared_backend(settings, database))
        worker = WorkerService(backend, concurrency=concurrency)
        on_stop_signal(worker.stop)
        if port is not None:
            await stack.enter_async_context(serving_probes(worker, backend, listen(host, port)))
        await worker.run()


async def run_both(
    settings: Settings,
    folder: DataFolder | None,
    *,
    host: str,
    port: int,
    concurrency: int,
    on_listening: Callable[[str], None],
) -> None:
    """The API and a worker, on a folder that the caller owns or else on PostgreSQL and Redis."""
    from sluicegate_api.access.guard import check_binding
    from sluicegate_api.app import create_app
    from sluicegate_worker.service import WorkerService

    configure_logs(settings.log_level)
    configure_tracing("sluicegate")
    check_binding(settings, host)
    opened = folder_backend(settings, folder, resumes=True) if folder else shared_backend(settings)
    with listen(host, port) as listener:
        async with opened as backend:
            # Changing the schema under a fleet that uses it is left to `migrate`.
            if await schema_revision(backend.database) is None:
                await migrate(backend.database)
            app = create_app(backend, owner_token=folder.new_token() if folder else None)
            worker = WorkerService(backend, concurrency=concurrency)
            server = HttpServer(app, app.state.waiters.release)

            def stop() -> None:
                if folder:
                    folder.withdraw()
                server.stop()
                worker.stop()

            on_stop_signal(stop)
            if folder:
                folder.announce(url_of(listener))
            log.info("serving", url=url_of(listener))
            on_listening(url_of(listener))
            async with asyncio.TaskGroup() as group:
                group.create_task(worker.run())
                group.create_task(server.serve([listener]))


async def run_migrations(settings: Settings) -> bool:
    database = Database(database_url(settings), connections=1)
    try:
        return await migrate(database)
    finally:
        await database.close()
