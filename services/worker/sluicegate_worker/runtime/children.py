"""A `ChildProcess` for the worker's event loop.

uvloop's own way to start one can't join a group, and copies the worker's memory map for each child.
"""

import asyncio
import contextlib
import os
import threading
from collections.abc import Mapping, Sequence
from typing import IO, Self

from sluicegate.processes import HAS_GROUPS, ChildProcess, Launch

CHUNK_BYTES = 2**16
_LONGEST_LINE = 16 * 2**20
_LAST_WORDS_SECONDS = 1


class Child:
    stdin: asyncio.WriteTransport
    """Writes never block. `close` sends what is buffered, then the end of the input."""
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader
    """Must be read, as by a `Stderr`, or the child stops once the pipe is full."""

    def __init__(self, process: ChildProcess) -> None:
        self._loop = asyncio.get_running_loop()
        self._process = process
        self._readers: list[asyncio.BaseTransport] = []
        self._exited: asyncio.Future[int] = self._loop.create_future()
        threading.Thread(target=self._reap, daemon=True).start()

    @classmethod
    async def start(
        cls, command: Sequence[str], *, directory: str | None, variables: Mapping[str, str] | None = None
    ) -> Self:
        """A user's program. The worker's variables, but for `SLUICEGATE_*`, lie under `variables`."""
        inherited = {name: value for name, value in os.environ.items() if not _is_ours(name)}
        return await cls.launch(Launch(command, directory, {**inherited, **(variables or {})}))

    @classmethod
    async def launch(cls, launch: Launch) -> Self:
        """Raises `OSError`."""
        if not HAS_GROUPS:
            raise OSError("programs need a worker on Linux or macOS")
        process = ChildProcess(launch, keeps_stderr=True)
        child = cls(process)
        try:
            child.stdout, child.stderr = await child._read(process.stdout), await child._read(process.stderr)
            child.stdin, _ = await child._loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        except BaseException:
            child.kill()
            raise
        return child

    @property
    def is_running(self) -> bool:
        return self._process.is_running

    async def wait(self) -> int:
        """Its exit code, or minus the signal that ended it. By then the rest of its group is killed."""
        return await asyncio.shield(self._exited)

    def kill(self) -> None:
        self._process.kill()

    async def let_exit(self, seconds: float) -> None:
        """End its input, and give it this long to exit by itself."""
        self.stdin.close()
        await asyncio.wait([self._exited], timeout=seconds)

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
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._exited.set_result, code)


class Stderr:
    """Keeps the end of what a child prints there, and kills one that prints more than `most_bytes`."""

    def __init__(self, child: Child, *, kept_bytes: int, most_bytes: float = float("inf")) -> None:
        self._kept_bytes, self._most_bytes = kept_bytes, most_bytes
        self._tail, self._printed = b"", 0
        self._listening = asyncio.create_task(self._listen(child))

    @property
    def tail(self) -> str:
        return self._tail.decode(errors="replace")

    @property
    def last_line(self) -> str:
        return self.tail.strip().rpartition("\n")[2]

    @property
    def overflowed(self) -> bool:
        return self._printed > self._most_bytes

    def start_afresh(self) -> None:
        self._tail, self._printed = b"", 0

    async def hear_out(self) -> None:
        """Once the child has exited, wait for what is still in the pipe."""
        await asyncio.wait([self._listening], timeout=_LAST_WORDS_SECONDS)

    async def _listen(self, child: Child) -> None:
        while chunk := await child.stderr.read(CHUNK_BYTES):
            self._tail = (self._tail + chunk)[-self._kept_bytes :]
            self._printed += len(chunk)
            if self.overflowed:
                child.kill()
                return


def _is_ours(variable: str) -> bool:
    return variable.upper().startswith("SLUICEGATE_")  # Settings are read in any case.
