"""Starts `sluicegate` without the seconds that its imports take, by forking a process that has done them.

Each is a real process, with its own arguments, environment, folder, streams and signals. A test of what
happens before `main`, or of what is imported, runs `SLUICEGATE` with `subprocess` instead.
"""

import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

SLUICEGATE = str(Path(sys.executable).with_name("sluicegate"))

# Python or a library reads these as it loads, which is too early for a fork to have its own.
_READ_AT_START = re.compile(r"(PYTHON|LC_|LANG|SSL_|OTEL_|PROMETHEUS_|LD_).*")

Stream = int | IO[Any] | None


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(
        self,
        server: "ForkServer",
        args: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        stdin: Stream = None,
        stdout: Stream = None,
        stderr: Stream = None,
        text: bool = False,
    ) -> None:
        self.args, self._text = args, text
        self.returncode: int | None = None
        self._reading_status = threading.Lock()
        self._channel, theirs = socket.socketpair()
        with theirs, ExitStack() as handed_over:
            its_stdin, self.stdin = self._ends(stdin, 0, handed_over)
            its_stdout, self.stdout = self._ends(stdout, 1, handed_over)
            its_stderr, self.stderr = self._ends(
                its_stdout if stderr == subprocess.STDOUT else stderr, 2, handed_over
            )
            server.ask([theirs.fileno(), its_stdin, its_stdout, its_stderr])
        request = {"argv": args, "cwd": Path(cwd or ".").absolute(), "env": dict(env)}
        self._channel.sendall(json.dumps(request, default=os.fspath).encode() + b"\n")
        self.pid = self._read_number()

    def _ends(self, stream: Stream, number: int, handed_over: ExitStack) -> tuple[int, IO[Any] | None]:
        """The descriptor that the process gets, and our end if it is a pipe."""
        ours = None
        if stream == subprocess.PIPE:
            reading, writing = os.pipe()
            its, kept, mode = (reading, writing, "w") if number == 0 else (writing, reading, "r")
            ours = os.fdopen(kept, mode if self._text else f"{mode}b")
        elif stream == subprocess.DEVNULL:
            its = os.open(os.devnull, os.O_RDWR)
        elif stream is None:
            its = os.dup(number)
        else:
            its = os.dup(stream if isinstance(stream, int) else stream.fileno())
        handed_over.callback(os.close, its)
        return its, ours

    def _read_number(self) -> int:
        if not (number := self._channel.recv(4, socket.MSG_WAITALL)):
            raise RuntimeError("the fork server has ended; its error is on the stderr of the first test")
        return int.from_bytes(number, signed=True)

    def poll(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if self.returncode is None:
            ended = select.poll()
            ended.register(self._channel, select.POLLIN)
            if not ended.poll(None if timeout is None else timeout * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout or 0)
        with self._reading_status:
            if self.returncode is None:
                self.returncode = self._read_number()
        return self.returncode

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        """Unlike `Popen`'s, it kills a process that takes too long."""
        with ThreadPoolExecutor() as pool:
            out, err = (pool.submit(pipe.read) if pipe else None for pipe in (self.stdout, self.stderr))
            try:
                if self.stdin:
                    with suppress(BrokenPipeError), self.stdin:
                        self.stdin.writelines([input] if input else [])
                self.wait(timeout)
            finally:
                self.kill()
        return out.result() if out else None, err.result() if err else None

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        for pipe in filter(None, (self.stdout, self.stderr, self.stdin)):
            with suppress(BrokenPipeError):
                pipe.close()
        self.wait()

    def __del__(self) -> None:
        self._channel.close()


class ForkServer:
    """Starts when it is first asked, in the environment that it was made in."""

    def __init__(self) -> None:
        self._env = dict(os.environ)
        self._requests, self._its_end = socket.socketpair()
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()

    def can_give(self, env: Mapping[str, str]) -> bool:
        changed = {name for name, _ in env.items() ^ self._env.items()}
        return not any(map(_READ_AT_START.fullmatch, changed))

    def ask(self, descriptors: list[int]) -> None:
        with self._starting:
            if self._process is None:
                with self._its_end:
                    script, end = Path(__file__).with_name("fork_server.py"), self._its_end.fileno()
                    self._process = subprocess.Popen(
                        [sys.executable, "-P", script, str(end)],
                        env=self._env,
                        stdin=subprocess.DEVNULL,
                        pass_fds=[end],
                    )
        socket.send_fds(self._requests, [b"."], descriptors)

    def close(self) -> None:
        self._requests.close()
        self._its_end.close()
        if self._process:
            self._process.wait()


_server: ForkServer | None = None


@contextmanager
def forking() -> Iterator[None]:
    """Outside this, as in the benchmarks, `start` runs the real executable."""
    global _server
    _server = server = ForkServer()
    try:
        yield
    finally:
        _server = None
        server.close()


def start(
    command: Sequence[Any], *, env: Mapping[str, str] | None = None, **options: Any
) -> Forked | subprocess.Popen[Any]:
    """`subprocess.Popen`, but a fork where that comes to the same."""
    env = os.environ if env is None else env
    if _server and command[0] == SLUICEGATE and _server.can_give(env):
        return Forked(_server, command, env=env, **options)
    return subprocess.Popen(command, env=env, **options)


def run(
    command: Sequence[Any], *, timeout: float | None = None, **options: Any
) -> subprocess.CompletedProcess[Any]:
    """`subprocess.run` with `capture_output`."""
    with start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.wait(), out, err)
