"""Imports the product once, then forks a real `sluicegate` process for each request. See `forks.py`."""

import gc
import io
import json
import os
import pkgutil
import signal
import socket
import sys
import time
from importlib import import_module
from typing import Any

# What the command imports only once it needs it.
_LATE_IMPORTS = (
    "aiosqlite",
    "fakeredis",
    "chardet",
    "sluicegate.core.episode.schemas",
    "sluicegate.files.cases",
    "sluicegate_api.app",
    "sluicegate_api.ui",
    "sluicegate_migrations.upgrade",
    "sluicegate_worker.service",
    "sqlalchemy.dialects.postgresql.asyncpg",
    "sqlalchemy.dialects.sqlite.aiosqlite",
    "uvloop",
)


def _import_product() -> None:
    gc.disable()
    for module in pkgutil.walk_packages(import_module("sluicegate_cli").__path__, "sluicegate_cli."):
        import_module(module.name)
    for module in pkgutil.iter_modules(import_module("sluicegate_api.routes").__path__):
        import_module(f"sluicegate_api.routes.{module.name}")
    for name in _LATE_IMPORTS:
        import_module(name)
    # These look at the terminal as they are imported, so each process imports its own.
    for name in list(sys.modules):
        if name.startswith("sluicegate_cli"):
            del sys.modules[name]
    gc.freeze()
    gc.enable()


def _fork_for_each(requests: socket.socket) -> list[int]:
    """Returns only in a child, with the descriptors that came with its request."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def _fork_and_report(caller: socket.socket, streams: list[int]) -> None:
    """Returns only in the child. Its parent stays to tell the caller the child's id, and then its status."""
    if pid := os.fork():
        try:
            for descriptor in streams:
                os.close(descriptor)
            caller.sendall(pid.to_bytes(4, signed=True))
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            caller.sendall(status.to_bytes(4, signed=True))
        finally:
            os._exit(0)


def _become(request: dict[str, Any], streams: list[int]) -> None:
    sys.argv = request["argv"]
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    time.tzset()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    for name in ("stdin", "stdout", "stderr"):
        stream = _reopened(getattr(sys, name))
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def _reopened(old: io.TextIOWrapper) -> io.TextIOWrapper:
    """Python settles how to buffer a stream, and whether it can seek, as it opens it."""
    buffering = 0 if old.write_through and old.writable() else -1
    binary: Any = open(old.fileno(), old.mode + "b", buffering, closefd=False)  # noqa: SIM115
    by_line = not old.write_through and (old.line_buffering or binary.isatty())
    return io.TextIOWrapper(binary, old.encoding, old.errors, "\n", by_line, old.write_through)


def _serve(requests: socket.socket) -> None:
    _import_product()
    with requests:
        channel, *streams = _fork_for_each(requests)
    with socket.socket(fileno=channel) as caller, caller.makefile() as lines:
        request = json.loads(lines.readline())
        _fork_and_report(caller, streams)
    _become(request, streams)
    import_module("sluicegate_cli.main").main()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
