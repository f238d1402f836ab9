"""Running real servers as child processes. Free of pytest, because the benchmarks use it too."""

import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.request import ProxyHandler, Request, build_opener

from tests.support import forks

T = TypeVar("T")

# Below the range that kernels give to outgoing connections, so none takes the port of a restarting server.
_ALL_PORTS = range(15_000, 32_000)
# A port looks free until its server has started, so each of pytest-xdist's workers has its own.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
_PORTS = _ALL_PORTS[_WORKER % _WORKERS :: _WORKERS]
_ports_handed_out: set[int] = set()

open_local = build_opener(ProxyHandler({})).open


def find_program(name: str) -> str | None:
    """Look on PATH, then where Debian keeps PostgreSQL's programs, newest version first."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))


def program(name: str) -> str:
    if path := find_program(name):
        return path
    raise FileNotFoundError(f"{name} is not installed, or not on PATH")


def free_port() -> int:
    """A loopback port that is unused, and that this process has not handed out before."""
    while True:
        port = random.SystemRandom().choice(_PORTS)
        if port in _ports_handed_out:
            continue
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        _ports_handed_out.add(port)
        return port


def wait_until(predicate: Callable[[], T | None], timeout: float = 30) -> T:
    """Poll until `predicate` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        if time.monotonic() > deadline:
            name = getattr(predicate, "__qualname__", predicate)
            raise TimeoutError(f"{name} still gave {result!r} after {timeout:g} s")
        time.sleep(0.05)
    return result


def answers(url: str | Request) -> bool:
    """Whether a GET of this local URL succeeds."""
    try:
        with open_local(url, timeout=5):
            return True
    except (OSError, HTTPException):
        return False


class Server(ABC):
    """A child process with a scratch folder and a log. `with` starts it, and removes both at the end."""

    stop_signal = signal.SIGTERM
    start_timeout = 60
    unclosed: "set[Server]" = set()
    """Those that were started, and still have their logs."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"sluicegate-{type(self).__name__.lower()}-"))
        self._process: forks.Forked | subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _is_ready(self) -> bool: ...

    def _popen_options(self) -> dict[str, Any]:
        return {}

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError(f"{type(self).__name__} is not running")
        return self._process.pid

    @property
    def log(self) -> str:
        return (self.folder / "server.log").read_text(errors="replace")

    def errors_logged(self) -> list[str]:
        return [line for line in self.log.splitlines() if '"level": "error"' in line or "Traceback" in line]

    def start(self) -> Self:
        """Return once the server answers. Does nothing to one that is running."""
        if self._process and self._process.poll() is None:
            return self
        with (self.folder / "server.log").open("ab") as log:
            Server.unclosed.add(self)
            self._process = process = forks.start(
                self._command(),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._popen_options(),
            )
        try:
            wait_until(lambda: process.poll() is not None or self._is_ready(), self.start_timeout)
            if process.returncode is not None:
                raise ChildProcessError(f"exit status {process.returncode}")
        except OSError as error:
            self.stop()
            raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log[-3000:]}") from error
        return self

    def stop(self) -> None:
        if self._process is None:
            return
        process, self._process = self._process, None
        process.send_signal(self.stop_signal)
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self.stop()
        Server.unclosed.discard(self)
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exc_info: object) -> None:
        self.close()
