"""Apps that run on the worker: a command for each turn, or a Python function in a process that stays."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.specs.app import LEFT_ITS_COPY, CodeApp
from sluicegate_worker.agents.apps.answers import as_data
from sluicegate_worker.agents.apps.clock import AppClock
from sluicegate_worker.agents.apps.edits import EditCheck
from sluicegate_worker.agents.apps.interpreters import interpreter_for
from sluicegate_worker.agents.apps.key_watch import KEY_REFUSED, STAND_INS
from sluicegate_worker.agents.apps.players import AppFailed, Player, Question
from sluicegate_worker.agents.apps.proxy.stand_ins import how_to_hand_over, provider_of
from sluicegate_worker.models.http import MAX_REPLY_BYTES, encode
from sluicegate_worker.models.redaction import worker_secrets
from sluicegate_worker.runtime.children import CHUNK_BYTES, Child, Stderr
from sluicegate_worker.runtime.slots import Waiter

KEPT_OUTPUT = 8000
_MOST_OUTPUT_BYTES = 64 * 2**20
_IMPORT_SECONDS = 600
_HOST = str(Path(__file__).with_name("python_host.py"))
_TOO_LARGE = f"its reply is larger than {MAX_REPLY_BYTES >> 20} MiB"


class _Program(Player):
    def __init__(self, app: CodeApp, variables: Mapping[str, str], edits: EditCheck) -> None:
        self._app, self._variables, self._edits = app, variables, edits
        self._child: Child | None = None
        self._stderr: Stderr | None = None
        self._files_are_checked = True

    def last_output(self) -> str:
        return self._stderr.tail if self._stderr else ""

    async def require_same_app(self) -> None:
        """A process reads the files as they are when it starts, or in its first turn."""
        if self._files_are_checked:
            return
        try:
            await self._edits.require_unchanged()
        except Unusable:
            await self.close()
            raise
        self._files_are_checked = True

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
        self._child, self._files_are_checked = child, False
        self._stderr = Stderr(child, kept_bytes=KEPT_OUTPUT, most_bytes=_MOST_OUTPUT_BYTES)
        return child

    async def _how_it_ended(self, child: Child) -> str:
        assert self._stderr is not None
        code = await child.wait()
        await self._stderr.hear_out()
        last_line = worker_secrets().error(self.last_output().strip().rpartition("\n")[2])
        if code == LEFT_ITS_COPY and self._app.checkout:  # The gate's fault, which mustn't be scored.
            raise Unusable(last_line)
        if code == KEY_REFUSED and self._app.python:
            raise Unusable(self._why_refused(last_line), Cause(code=CauseCode.APP_BROKEN))
        if self._stderr.overflowed:
            return f"it printed more than {_MOST_OUTPUT_BYTES >> 20} MiB, and was killed"
        return f"it exited with code {code}" if code >= 0 else f"it was killed by signal {-code}"

    def _why_refused(self, host: str) -> str:
        names = sorted(name for name, value in self._variables.items() if STAND_INS.match(value.encode()))
        own = [name for name in names if (provider_of(name) or "?").lower().partition("_")[0] in host]
        return (
            f"{host} refused a stand-in key, which an app gets in place of {', '.join(own or names)} so that "
            f"it can't spend unseen. {how_to_hand_over(own[0] if len(own) == 1 else 'NAME')}"
        )


class Command(_Program):
    async def ask(self, question: Question, clock: AppClock, waiter: Waiter) -> Any:
        child = await self._start(self._app.command or ())
        try:
            child.stdin.write(encode(question.fields()) + b"\n")
            child.stdin.close()
            printed = bytearray()
            while chunk := await child.stdout.read(CHUNK_BYTES):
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
    def __init__(
        self, app: CodeApp, variables: Mapping[str, str], edits: EditCheck, writes_file: Path
    ) -> None:
        super().__init__(app, variables, edits)
        self._writes_file = writes_file

    @property
    def is_ready(self) -> bool:
        return self._child is not None and self._child.is_running

    async def prepare(self) -> None:
        await self.close()
        app = self._app
        python = interpreter_for(app)
        child = await self._start([python, "-u", _HOST, str(self._writes_file), app.python or ""])
        try:
            async with asyncio.timeout(_IMPORT_SECONDS):
                await self._next_reply(child)
        except TimeoutError:
            raise Unusable(f"importing the app {app.python} took more than {_IMPORT_SECONDS} s") from None
        except AppFailed as failure:
            await self.close()
            last_words = "" if failure.output else self.last_output().strip().rpartition("\n")[2]
            cause = worker_secrets().error(": ".join(filter(None, [str(failure), last_words])))
            raise Unusable(
                f"the app {app.python} can't be imported: {cause} "
                f"(it ran under {python}; `interpreter` names another Python)",
                Cause(code=CauseCode.APP_BROKEN),
            ) from None

    async def ask(self, question: Question, clock: AppClock, waiter: Waiter) -> Any:
        assert self._child is not None and self._stderr is not None
        self._stderr.start_afresh()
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
            if said["out_of_memory"]:  # What filled it may still be there, and would fail later cases.
                await self.close()
            raise AppFailed(said["error"], said["traceback"])
        return said["reply"]
