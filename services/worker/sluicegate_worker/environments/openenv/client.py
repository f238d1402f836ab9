"""What all of a worker's OpenEnv episodes share."""

import aiohttp

from sluicegate.envs.openenv import OpenEnvOptions
from sluicegate.settings import Settings
from sluicegate_worker.environments.openenv.server import Server
from sluicegate_worker.environments.openenv.session import OpenEnvSession
from sluicegate_worker.environments.openenv.wire import http_session
from sluicegate_worker.environments.types import Session
from sluicegate_worker.runtime.slots import Waiter


class OpenEnvClient:
    """One for each worker."""

    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.step_timeout_seconds
        self._http: aiohttp.ClientSession | None = None
        self._servers: dict[str, Server] = {}

    def session(self, options: OpenEnvOptions, waiter: Waiter) -> Session:
        """One episode's environment. Nothing is sent until its reset."""
        if options.url not in self._servers:
            self._servers[options.url] = Server(options.url, self._shared_http, self._timeout)
        return OpenEnvSession(self._servers[options.url], options, waiter)

    async def close(self) -> None:
        if self._http is not None:
            await self._http.close()

    def _shared_http(self) -> aiohttp.ClientSession:
        # Made on first use, since it needs a running event loop.
        if self._http is None:
            self._http = http_session()
        return self._http
