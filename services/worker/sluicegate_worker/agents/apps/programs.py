"""Apps that run on the worker: a command for each turn, or a Python function in a process that stays."""

import asyncio
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.specs.app import CodeApp
from sluicegate_worker.agents.apps.answers import as_data
from sluicegate_worker.agents.apps.clock import AppClock
from sluicegate_worker.agents.apps.players import AppFailed, Player, Question
from sluicegate_worker.models.http import MAX_REPLY_BYTES, encode
from sluicegate_worker.runtime.children import Child
from sluicegate_worker.runtime.slots import Waiter

KEPT_OUTPUT = 8000
_MOST_OUTPUT_BYTES = 64 * 2**20
_IMPORT_SECONDS = 600
_LAST_WORDS_SECONDS = 1
_HOST = str(Path(__file__).with_name("python_host.py"))
_TOO_LARGE = f"its reply is larger than {MAX_REPLY_BYTES >> 20} MiB"


class _Program(Player):
    def __init__(self, app: CodeApp, variables: Mapping[str, str]) -> None:
        self._app, self._variables = app, variables
        self._child: Child | None = None
        self._tail, self._printed = b"", 0

    def last_output(self) -> str:
        return self._tail.decode(errors="replace")

    async def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            await child.close()

    async def _start(self, command: Sequence[str]) -> Child:
        try:
            child = await Child.start(command, directory=self._app.directory, variables=self._variables)
        except OSError as error:
            is_setting = isinstance(error, FileNotFoundError | PermissionError | NotADirectoryError)
            raise (Unusable if is_setting else EpisodeError)(f"the app can't be started: {error}") from None
        self._child, self._tail, self._printed = child, b"", 0
        self._listening = asyncio.create_task(self._listen(child))
        return child

    async def _listen(self, child: Child) -> None:
        while chunk := await child.stderr.read(2**16):
            self._tail = (self._tail + chunk)[-KEPT_OUTPUT:]
            self._printed += len(chunk)
            if self._printed > _MOST_OUTPUT_BYTES:
                child.kill()
                return

    async def _how_it_ended(self, child: Child) -> str:
        code = await child.wait()
        await asyncio.wait([self._listening], timeout=_LAST_WORDS_SECONDS)
        if self._printed > _MOST_OUTPUT_BYTES:
            return f"it printed more than {_MOST_OUTPUT_BYTES >> 20} MiB, and was killed"
        return f"it exited with code {code}" if code >= 0 else f"it was killed by signal {-code}"


class Command(_Program):
    async def ask(self, question: Question, clock: AppClock, waiter: Waiter) -> Any:
        child = await self._start(self._app.command or ())
        try:
            child.stdin.write(encode(question.fields()) + b"\n")
            child.stdin.close()
            printed = bytearray()
            while chunk := await child.stdout.read(2**16):
                printed += chunk
                if len(printed) > MAX_REPLY_BYTES:
                    raise AppFailed(_TOO_LARGE, printed[-KEPT_OUTPUT:].decode(errors="replace"))
            text = printed.decode("utf-8-sig", errors="replace").rstrip("\r\n")
            if await child.wait() != 0:
                raise AppFailed(await self._how_it_ended(child), text)
        finally:
            await self.close()
        app = self._app
        return as_data(text) if app.answer or app.tool_calls or app.usage else text


class PythonFunction(_Program):
    async def prepare(self) -> None:
        if self._child is not None and not self._child.has_exited:
            return
        await self.close()
        app = self._app
        child = await self._start([app.interpreter or sys.executable, "-u", _HOST, app.python or ""])
        try:
            async with asyncio.timeout(_IMPORT_SECONDS):
                await self._next_reply(child)
        except TimeoutError:
            raise Unusable(f"importing the app {app.python} took more than {_IMPORT_SECONDS} s") from None
        except AppFailed as failure:
            await self.close()
            last_words = "" if failure.output else self.last_output().strip().rpartition("\n")[2]
            cause = ": ".join(filter(None, [str(failure), last_words]))
            raise Unusable(f"the app {app.python} can't be imported: {cause}") from None

    async def ask(self, question: Question, clock: AppClock, waiter: Waiter) -> Any:
        assert self._child is not None
        self._tail, self._printed = b"", 0
        self._child.stdin.write(encode(question.fields()) + b"\n")
        return await self._next_reply(self._child)

    async def _next_reply(self, child: Child) -> Any:
        try:
            line = await child.stdout.readline()
        except ValueError:
            await self.close()
            raise AppFailed(_TOO_LARGE) from None
        if not line.endswith(b"\n"):
            raise AppFailed(await self._how_it_ended(child))
        if not isinstance(said := as_data(line.decode(errors="replace")), dict):
            await self.close()
            raise AppFailed("its reply can't be read as JSON", line[-KEPT_OUTPUT:].decode(errors="replace"))
        if "error" in said:
            await asyncio.sleep(0.01)  # What it printed comes by another pipe.
            raise AppFailed(said["error"], said["traceback"])
        return said["reply"]
