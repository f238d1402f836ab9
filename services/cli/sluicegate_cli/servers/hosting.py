"""What every server process needs: a socket, an HTTP server, signals and an event loop."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

import uvicorn
from fastapi import FastAPI

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.servers.event_loop import collect_garbage_often, run_loop

Result = TypeVar("Result")


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InvalidInput(f"can't listen on {host}:{port}: {cause}") from None


def url_of(listener: socket.socket) -> str:
    """Where a program on this machine reaches it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class HttpServer(uvicorn.Server):
    """Leaves signals to its owner, which may have a worker to drain as well."""

    def __init__(self, app: FastAPI, on_stop: Callable[[], None] | None = None) -> None:
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5))
        self._on_stop = on_stop

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    def stop(self) -> None:
        self.should_exit = True
        if self._on_stop:
            self._on_stop()


def on_stop_signal(handler: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(handler))


def run_server(main: Coroutine[Any, Any, Result]) -> Result:
    collect_garbage_often()
    return run_loop(main)
