"""A user's program as a child of the worker: in a group of its own, which never outlives the worker."""

import asyncio
import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from typing import IO, Self

# It leads the group and reads a pipe from the worker, which the kernel closes however the worker ends.
_KEEPER = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -9 0")
_LONGEST_LINE = 16 * 2**20

_Process = subprocess.Popen[bytes]


class Child:
    stdin: asyncio.WriteTransport
    """Writes never block. `close` sends what is buffered, then the end of the input."""
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader
    """Must be read, or the child stops once the pipe is full."""

    def __init__(self, keeper: _Process, process: _Process) -> None:
        self._loop = asyncio.get_running_loop()
        self._keeper, self._process = keeper, process
        self._readers: list[asyncio.BaseTransport] = []
        self._killing = threading.Lock()
        self._exited: asyncio.Future[int] = self._loop.create_future()
        threading.Thread(target=self._reap, daemon=True).start()

    @classmethod
    async def start(
        cls, command: Sequence[str], *, directory: str | None, variables: Mapping[str, str] | None = None
    ) -> Self:
        """With the worker's variables but for `SLUICEGATE_*`, and `variables` on top. Raises `OSError`."""
        keeper, process = _spawn(command, directory, variables or {})
        child = cls(keeper, process)
        try:
            child.stdout, child.stderr = await child._read(process.stdout), await child._read(process.stderr)
            child.stdin, _ = await child._loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        except BaseException:
            child.kill()
            raise
        return child

    @property
    def has_exited(self) -> bool:
        return self._exited.done()

    async def wait(self) -> int:
        """Its exit code, or minus the signal that ended it. By then the rest of its group is killed."""
        return await asyncio.shield(self._exited)

    def kill(self) -> None:
        with self._killing, contextlib.suppress(ProcessLookupError, PermissionError):
            self._process.kill()  # It may have left the group.
            if self._keeper.returncode is None:  # Until the keeper is reaped, no other group has its number.
                os.killpg(self._keeper.pid, signal.SIGKILL)

    async def close(self) -> None:
        """Kill the group, and let go of the pipes."""
        self.kill()
        if not self.stdin.is_closing():
            self.stdin.abort()
        for reader in self._readers:
            reader.close()
        await self.wait()

    async def _read(self, pipe: IO[bytes] | None) -> asyncio.StreamReader:
        reader = asyncio.StreamReader(_LONGEST_LINE)
        transport, _ = await self._loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
        self._readers.append(transport)
        return reader

    def _reap(self) -> None:
        code = self._process.wait()
        self.kill()
        with self._killing:
            self._keeper.communicate()
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._exited.set_result, code)


def _spawn(
    command: Sequence[str], directory: str | None, variables: Mapping[str, str]
) -> tuple[_Process, _Process]:
    """uvloop's own way can't join a group, and copies the worker's memory map for each child."""
    if os.name != "posix":
        raise OSError("programs need a worker on Linux or macOS")
    inherited = {name: value for name, value in os.environ.items() if not _is_ours(name)}
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    keeper = subprocess.Popen(_KEEPER, stdin=pipe, stdout=nowhere, stderr=nowhere, env={}, process_group=0)
    try:
        process = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=directory,
            env=inherited | dict(variables),
            process_group=keeper.pid,
        )
    except BaseException:
        keeper.communicate()
        raise
    return keeper, process


def _is_ours(variable: str) -> bool:
    return variable.upper().startswith("SLUICEGATE_")  # Settings are read in any case.
