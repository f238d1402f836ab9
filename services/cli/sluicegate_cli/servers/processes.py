"""The production processes: `api`, `worker` and `migrate`."""

from contextlib import AsyncExitStack

import structlog
from pydantic import SecretStr

from sluicegate.backend import build_backend
from sluicegate.core.errors import InvalidInput
from sluicegate.queue import connect_redis
from sluicegate.settings import Settings
from sluicegate.store.database import Database
from sluicegate.telemetry.logs import configure_logs
from sluicegate.telemetry.tracing import configure_tracing
from sluicegate_cli.servers.hosting import HttpServer, listen, on_stop_signal, url_of

log = structlog.get_logger(__name__)

WORKER_CONNECTIONS = 4


def required(url: SecretStr | None, variable: str) -> str:
    if url is None:
        raise InvalidInput(
            "isn't set; to run without PostgreSQL and Redis, use `sluicegate serve`", field=variable
        )
    return url.get_secret_value()


async def run_api(settings: Settings, host: str, port: int) -> None:
    from sluicegate_api.app import create_app

    configure_logs(settings.log_level)
    configure_tracing("sluicegate-api")
    database = Database(required(settings.database_url, "SLUICEGATE_DATABASE_URL"))
    backend = build_backend(
        settings, database, connect_redis(required(settings.redis_url, "SLUICEGATE_REDIS_URL"))
    )
    try:
        server = HttpServer(create_app(backend))
        with listen(host, port) as listener:
            on_stop_signal(server.stop)
            log.info("serving", url=url_of(listener))
            await server.serve([listener])
    finally:
        await backend.close()


async def run_worker(settings: Settings, concurrency: int, host: str, port: int | None) -> None:
    from sluicegate_worker.probes import serving_probes
    from sluicegate_worker.service import WorkerService

    configure_logs(settings.log_level)
    configure_tracing("sluicegate-worker")
    database = Database(
        required(settings.database_url, "SLUICEGATE_DATABASE_URL"),
        connections=WORKER_CONNECTIONS,
        stall_seconds=max(settings.lease_seconds, 3),
    )
    backend = build_backend(
        settings, database, connect_redis(required(settings.redis_url, "SLUICEGATE_REDIS_URL"))
    )
    async with AsyncExitStack() as stack:
        stack.push_async_callback(backend.close)
        worker = WorkerService(backend, concurrency=concurrency)
        on_stop_signal(worker.stop)
        if port is not None:
            await stack.enter_async_context(serving_probes(worker, listen(host, port)))
        await worker.run()


async def run_migrations(database_url: str) -> bool:
    from sluicegate_migrations.upgrade import migrate

    database = Database(database_url, connections=1)
    try:
        return await migrate(database)
    finally:
        await database.close()
