"""The one way to run a child process: in a group of its own, which never outlives its parent.

Everything here blocks. The worker's `runtime/children.py` puts an event loop in front of it.
"""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

# It leads the group and reads a pipe from the parent, which the kernel closes however the parent ends.
_KEEPER = """trap '' HUP INT TERM; read _; [ "$1" = 0 ] || sleep "$1"; kill -9 0"""
# macOS refuses the limit on memory, as does a system where a lower one is in force.
_WITH_MEMORY_LIMIT = 'ulimit -c 0; ulimit -v "$1" 2>/dev/null; shift; exec "$@"'
HAS_GROUPS = os.name == "posix"
"""Without them, only the child itself is ended, and its memory has no limit."""


@dataclass(frozen=True, slots=True)
class Launch:
    command: Sequence[str]
    directory: str | None = None
    variables: Mapping[str, str] | None = None
    """All that it gets. Left out: the parent's."""
    memory_bytes: int | None = None
    shared_descriptors: Sequence[int] = ()
    grace_seconds: int = 0
    """How long it may outlive a parent that has died, to end groups that it made itself."""


class OutOfTime(Exception):
    pass


class TooMuchOutput(Exception):
    pass


class ChildProcess:
    """Raises `OSError` if it can't be started. Ctrl-C doesn't reach it."""

    def __init__(self, launch: Launch, *, keeps_stderr: bool = False) -> None:
        self._killing = threading.Lock()
        self._keeper = _start_keeper(launch.grace_seconds) if HAS_GROUPS else None
        try:
            self._process = subprocess.Popen(
                _limited(launch),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if keeps_stderr else subprocess.DEVNULL,
                cwd=launch.directory,
                env=launch.variables,
                pass_fds=launch.shared_descriptors,
                process_group=self._keeper.pid if self._keeper else None,
            )
        except BaseException:
            self._end_group()
            raise
        assert self._process.stdin is not None and self._process.stdout is not None
        self.stdin: IO[bytes] = self._process.stdin
        self.stdout: IO[bytes] = self._process.stdout
        self.stderr: IO[bytes] | None = self._process.stderr

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """With its whole group. Any thread may call it, at any time."""
        with suppress(PermissionError):
            self._process.kill()  # It may have left the group.
        self._kill_group()

    def wait(self) -> int:
        """Its exit code, or minus the signal that ended it. By then the rest of its group is killed."""
        code = self._process.wait()
        self._end_group()
        return code

    def close(self) -> int:
        """Kill it, and let go of its pipes, which no other thread may be using. Returns as `wait` does."""
        self.kill()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            with suppress(OSError):
                pipe.close()
        return self.wait()

    def _kill_group(self) -> None:
        with self._killing, suppress(ProcessLookupError, PermissionError):
            # Until the keeper is reaped, no other group has its number.
            if self._keeper is not None and self._keeper.returncode is None:
                os.killpg(self._keeper.pid, signal.SIGKILL)

    def _end_group(self) -> None:
        self._kill_group()
        with self._killing:
            if self._keeper is not None and self._keeper.returncode is None:
                self._keeper.communicate()


def run_to_end(launch: Launch, given: bytes, *, seconds: float, most_output_bytes: int) -> tuple[int, bytes]:
    """The exit code and stdout of a program that is `given` its stdin. Raises for a limit that it passed."""
    deadline = time.monotonic() + seconds
    child = ChildProcess(launch)
    output: list[bytes] = []

    def feed() -> None:
        with suppress(OSError), child.stdin:
            child.stdin.write(given)

    def read() -> None:
        with child.stdout:
            output.append(child.stdout.read(most_output_bytes + 1))
            if len(output[0]) > most_output_bytes:
                child.kill()

    # Threads, since a process that has left the group can hold a pipe open for ever.
    feeding, reading, waiting = (
        threading.Thread(target=job, daemon=True) for job in (feed, read, child.wait)
    )
    try:
        for thread in (feeding, reading, waiting):
            thread.start()
        for thread in (waiting, reading):
            thread.join(deadline - time.monotonic())
            if thread.is_alive():
                raise OutOfTime
    finally:
        child.kill()
        code = child.wait()
    if len(output[0]) > most_output_bytes:
        raise TooMuchOutput
    return code, output[0]


def _start_keeper(grace_seconds: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _KEEPER, "keeper", str(grace_seconds)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        process_group=0,
    )


def _limited(launch: Launch) -> Sequence[str]:
    if launch.memory_bytes is None or not HAS_GROUPS:
        return launch.command
    return ["/bin/sh", "-c", _WITH_MEMORY_LIMIT, "sh", str(launch.memory_bytes // 1024), *launch.command]
