"""The worker's hold on the host process and its children."""

import asyncio
import json
import os
import pickle
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.processes import Launch
from sluicegate_worker.environments.plugins.checks import MAX_REPLY_BYTES
from sluicegate_worker.environments.plugins.printing import relay
from sluicegate_worker.environments.types import SessionLost
from sluicegate_worker.models.redaction import worker_secrets
from sluicegate_worker.runtime.children import Child

_IMPORT_SECONDS = 600
_FORK_SECONDS = 60
_EXIT_SECONDS = 2
_HOST = "sluicegate_worker.environments.plugins.host"
_PENDING_FORKS = 32  # far fewer than the control socket's buffer holds


class Channel:
    """The line to one process. After a timeout, a death or a cancellation it is closed for good."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._secrets = worker_secrets()
        self._reader = reader
        self._writer = writer

    @property
    def closed(self) -> bool:
        return self._writer.is_closing()

    def close(self) -> None:
        """The host then kills the child, with every process in its group."""
        if not self.closed:
            self._writer.transport.abort()

    async def call(self, who: str, method: str, *arguments: object, timeout: float) -> Any:
        try:
            request = pickle.dumps((method, *arguments))
        except (pickle.PicklingError, AttributeError, TypeError, RecursionError) as error:
            raise EpisodeError(f"{who}: the input of {method} can't be pickled: {error}") from None
        if not self.closed:
            self._writer.write(request)
        try:
            return await self.receive(who, method, timeout)
        except TimeoutError:
            raise EpisodeError(
                f"{who}: {method} took more than {timeout:g} s and was killed; "
                "SLUICEGATE_STEP_TIMEOUT_SECONDS sets the limit"
            ) from None

    async def receive(self, who: str, doing: str, timeout: float) -> Any:
        try:
            async with asyncio.timeout(timeout):
                reply = await self._next_reply()
        except BaseException:
            self.close()  # or a late reply would be taken for the next one
            raise
        if "died" in reply:
            self.close()
            raise SessionLost(f"{who}: its process {reply['died']} during {doing}")
        if "unusable" in reply:
            raise Unusable(f"{who}: {reply['unusable']}")
        if "error" in reply:
            raise EpisodeError(f"{who}: {self._secrets.error(reply['error'])}")
        return self._secrets.json(reply["value"])

    async def _next_reply(self) -> Any:
        with suppress(OSError, ValueError):
            while line := await self._reader.readline():
                with suppress(orjson.JSONDecodeError):  # the child died in mid-line; the cause comes next
                    return orjson.loads(line)
        return {"died": "ended"}


async def _channel() -> tuple[Channel, socket.socket]:
    ours, theirs = socket.socketpair()
    try:
        return Channel(*await asyncio.open_unix_connection(sock=ours, limit=2 * MAX_REPLY_BYTES)), theirs
    except BaseException:
        ours.close()
        theirs.close()
        raise


class _Host:
    """One host process, from its start to its end."""

    def __init__(self, plugins: Sequence[str]) -> None:
        self._control, self._theirs = socket.socketpair()
        self._control.setblocking(False)
        self._child: Child | None = None
        self._relays: list[asyncio.Task[None]] = []
        self.imported = asyncio.create_task(self._import_problem(plugins))

    @property
    def alive(self) -> bool:
        return self._child is not None and self._child.is_running

    async def _start(self, plugins: Sequence[str]) -> None:
        with self._theirs as theirs:
            brief = json.dumps({"control": theirs.fileno(), "plugins": list(plugins), "path": sys.path})
            command = [sys.executable, "-P", "-u", "-m", _HOST, brief]
            launch = Launch(command, shared_descriptors=[theirs.fileno()], grace_seconds=_EXIT_SECONDS)
            self._child = child = await Child.launch(launch)
        child.stdin.close()
        self._relays = [asyncio.create_task(relay(printed)) for printed in (child.stdout, child.stderr)]

    async def _import_problem(self, plugins: Sequence[str]) -> str | None:
        await self._start(plugins)
        report = b""
        try:
            async with asyncio.timeout(_IMPORT_SECONDS):
                while chunk := await asyncio.get_running_loop().sock_recv(self._control, 65536):
                    report += chunk
                    if report.endswith(b"\n"):
                        return report.decode().strip() or None
        except TimeoutError:
            self.kill()
            return f"importing the plugins took more than {_IMPORT_SECONDS} s"
        return "the process that imports the plugins died; see the worker's stderr"

    def fork(self, line: socket.socket) -> None:
        socket.send_fds(self._control, [b"f"], [line.fileno()])

    def kill(self) -> None:
        if self._child is not None:
            self._child.kill()

    async def close(self) -> None:
        if not self.imported.done():
            self.kill()
            self.imported.cancel()
            await asyncio.wait([self.imported])
        self._control.close()
        self._theirs.close()
        if self._child is not None:
            await self._child.let_exit(_EXIT_SECONDS)
            self.kill()
            await asyncio.wait(self._relays, timeout=_EXIT_SECONDS)
            await self._child.close()


class Launcher:
    """Starts the host when it is first needed, and again if it has died."""

    def __init__(self, plugins: Sequence[str], timeout: float) -> None:
        self.timeout = timeout
        self._plugins = plugins
        self._host: _Host | None = None
        self._pending = asyncio.Semaphore(_PENDING_FORKS)

    async def launch(self, who: str) -> Channel:
        """A fresh process in which the plugins are already imported."""
        if not hasattr(os, "fork"):
            raise Unusable(f"{who}: plugins need a worker on a system with fork, such as Linux")
        try:
            async with self._pending:
                return await self._fork(await self._ready_host(who), who)
        except OSError as error:
            raise SessionLost(f"{who}: no process could be started for it: {error}") from None

    async def _ready_host(self, who: str) -> _Host:
        ended = self._host if self._host and self._host.imported.done() and not self._host.alive else None
        if self._host is None or ended:
            self._host = _Host(self._plugins)
        host = self._host
        if ended:
            await ended.close()
        if problem := await asyncio.shield(host.imported):
            raise Unusable(f"{who}: {worker_secrets().error(problem)}")
        return host

    async def _fork(self, host: _Host, who: str) -> Channel:
        channel, theirs = await _channel()
        try:
            with theirs:
                host.fork(theirs)
            await channel.receive(who, "its start", _FORK_SECONDS)
        except TimeoutError:
            host.kill()
            raise SessionLost(f"{who}: its process did not start within {_FORK_SECONDS} s") from None
        except BaseException:
            channel.close()
            raise
        return channel

    async def close(self) -> None:
        host, self._host = self._host, None
        if host:
            await host.close()
