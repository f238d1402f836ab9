import asyncio
from contextlib import AsyncExitStack

import pytest
import uvicorn

from sluicegate.core.values import Spec
from sluicegate.envs.openenv import OpenEnvOptions
from sluicegate.settings import Settings
from sluicegate_api.env_server import create_env_app
from sluicegate_worker.environments.openenv import OpenEnvClient
from sluicegate_worker.runtime.slots import Interrupted
from tests.support.processes import free_port


class Waiter:
    def __init__(self):
        self.waits = 0
        self.interrupted = False

    async def wait(self, seconds):
        self.waits += 1
        if self.interrupted:
            raise Interrupted
        await asyncio.sleep(seconds)


@pytest.fixture
def waiter():
    return Waiter()


@pytest.fixture
async def cleanup():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def connect(cleanup, waiter):
    """Makes sessions. Those with the same timeout and `worker` share a client."""
    clients = {}

    def connect(url, *, timeout=30, worker=0, **options):
        if (timeout, worker) not in clients:
            client = clients[timeout, worker] = OpenEnvClient(Settings(step_timeout_seconds=timeout))
            cleanup.push_async_callback(client.close)
        session = clients[timeout, worker].session(OpenEnvOptions(url=url, **options), waiter)
        cleanup.push_async_callback(session.close)
        return session

    return connect


@pytest.fixture
def serve(cleanup):
    """Serves one of our environments on this event loop, and returns its URL."""

    async def serve(environment, options: Spec | None = None, *, capacity=8, default_params=None, **config):
        options = options or environment.Options()
        app = create_env_app(environment, options, capacity=capacity, default_params=default_params or {})
        port = free_port()
        server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, **config))
        running = asyncio.create_task(server.serve())

        @cleanup.push_async_callback
        async def stop():
            server.should_exit = True
            await running

        while not (server.started or running.done()):
            await asyncio.sleep(0.01)
        return f"http://127.0.0.1:{port}"

    return serve
