"""Starts a fresh sandbox for each test, and reads its report."""

import ast
import asyncio
import marshal
import os
import secrets
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.processes import Launch, OutOfTime, TooMuchOutput, run_to_end
from sluicegate.sandbox.bubblewrap import bubblewrap_command
from sluicegate.sandbox.config import SandboxConfig

MOST_OUTPUT_BYTES = 2**20
_STARTED = b"sandbox started\n"
_STARTING_SECONDS = 60
_INSIDE = "sluicegate.sandbox.inside"
_MODULES = ("limits", "values", "link", "checker")
_SPARE_USERS = range(60_578, 61_184)  # Neither distributions nor systemd hand these out.
_VARIABLES = {
    "HOME": "/tmp",
    "PYTHONHASHSEED": "0",  # The same code gets the same score, whatever the order of its sets.
    "PYTHONUTF8": "1",
    "MALLOC_ARENA_MAX": "1",  # These two keep threads from reserving all the memory that is allowed.
    "OPENBLAS_NUM_THREADS": "1",
}
_WITH_STDERR = ("/bin/sh", "-c", 'exec "$@" 2>&1', "sandbox")

# The working folder goes from the path first, or the reply could write a module for the test to import.
# `_pickle` wants only `partial` of `functools`, which would add a sixth to the CPU of a whole episode.
_BOOT = """
import marshal, posix, sys
posix.dup2(1, 2)
sys.path[:] = filter(None, sys.path)
if "functools" not in sys.modules:
    sys.modules["functools"] = __import__("_functools")
    import _pickle
    del sys.modules["functools"]
size, sent = int(sys.argv.pop()), b""
while len(sent) < size:
    sent += posix.read(0, size - len(sent)) or sys.exit("its input was cut off")
for name, code in marshal.loads(sent):
    sys.modules[name] = module = type(sys)(name)
    exec(code, vars(module))
limits, sys.argv[1:] = map(int, sys.argv[1:]), []
module.main(*limits)
"""
_COMPILE = """
import marshal, sys
assert sys.version_info >= (3, 10), "it needs Python 3.10 or later"
sources = marshal.loads(sys.stdin.buffer.read())
compiled = [(name, compile(source, name, "exec")) for name, source in sources]
print(ascii((sys.prefix, sys.base_prefix, marshal.dumps(compiled))))
"""
_INSTALL = (
    "code that a model wrote runs only in a sandbox, and bubblewrap isn't installed; on Linux, install it, "
    "as with `apt-get install bubblewrap`, or name another command as `sandbox.wrapper` in the config"
)
_NEEDS = "bubblewrap 0.7 or later, and the right to make namespaces; see docs/reference/code-and-sql.md"


class NoSandbox(Unusable):
    pass


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_LOADED = "not loaded"
    EXITED = "exited"
    TIME = "time"
    OUTPUT = "output"
    BROKEN_TEST = "broken test"
    IDLE_TEST = "idle test"


class Report(NamedTuple):
    outcome: Outcome
    line: int = 0
    """The test's line that failed, if known."""
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Test:
    """A name that it uses and doesn't define is looked up in the reply's code, unless it is listed here."""

    test: str
    to_run: list[str] = field(default_factory=list)
    """Its functions and classes of tests, which are run after it."""
    imports: list[str] = field(default_factory=list)
    """Modules without which it can't run."""
    modules: list[str] = field(default_factory=list)
    """Those that it uses without importing them."""
    tested_built_ins: list[str] = field(default_factory=list)
    """Names such as `sum`, where it means the reply's."""
    given: str = ""
    """Code that came with the problem, of which it uses `given_names`."""
    given_names: list[str] = field(default_factory=list)


class _Setup(NamedTuple):
    command: list[str]
    compiled: bytes


class Sandbox:
    def __init__(self, config: SandboxConfig) -> None:
        self._config = config
        self._threads = ThreadPoolExecutor(config.concurrency, thread_name_prefix="sandbox")
        self._setting_up = threading.Lock()
        self._setup: _Setup | None = None

    async def run(self, code: str, test: Test, seconds: int) -> Report:
        """Raises `EpisodeError` if the sandbox fails, and `NoSandbox` if there is none."""
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, self.check, code, test, seconds
        )

    def check(self, code: str, test: Test, seconds: int) -> Report:
        """As `run`, but it blocks."""
        with self._setting_up:
            setup = self._setup = self._setup or self._tried_setup()
        return self._report(setup, code, test, seconds)

    def _tried_setup(self) -> _Setup:
        try:
            setup = self._new_setup()
            talkative = setup._replace(command=[*_WITH_STDERR, *setup.command])
            trial = self._report(talkative, "from json import loads", Test("assert loads('1') == 1"), 10)
            if trial.outcome is not Outcome.PASSED:
                raise EpisodeError(f"the sandbox can't run Python: {trial.detail or trial.outcome}")
        except NoSandbox:
            raise
        except EpisodeError as failure:
            raise NoSandbox(f"{failure}{'' if self._config.wrapper else f'. It needs {_NEEDS}'}") from None
        return setup

    def _new_setup(self) -> _Setup:
        config = self._config
        flags = ["-s", "-B", *([] if config.python else ["-S"]), "-c"]
        if config.wrapper:
            command = [*config.wrapper, config.python or "python3", *flags]
            return _Setup(command, self._compile(command)[1])
        if (program := shutil.which("bwrap")) is None:
            raise NoSandbox(_INSTALL)
        python = shutil.which(config.python) if config.python else vars(sys)["_base_executable"]
        if python is None:
            raise NoSandbox(f"there is no Python at {config.python}, which `sandbox.python` names")
        path = Path(python) if config.python else Path(python).resolve()
        prefixes, compiled = self._compile([str(path), "-I", *flags])
        return _Setup([*bubblewrap_command(program, path, prefixes), str(path), *flags], compiled)

    def _compile(self, python: list[str]) -> tuple[list[Path], bytes]:
        """Once, by the interpreter that will run it. Also gives that one's prefixes."""
        sources = [(f"{_INSIDE}.{name}", (files(_INSIDE) / f"{name}.py").read_bytes()) for name in _MODULES]
        code, output = self._output(
            [*_WITH_STDERR, *python, _COMPILE], marshal.dumps(sources), _STARTING_SECONDS
        )
        try:
            *prefixes, compiled = ast.literal_eval(_last_line(output))
        except (SyntaxError, ValueError, TypeError):
            raise _not_started(code, output) from None
        return [*map(Path, prefixes)], compiled

    def _report(self, setup: _Setup, code: str, test: Test, seconds: int) -> Report:
        mark, waited = secrets.token_hex(16), clock_seconds(seconds)
        job = marshal.dumps({**asdict(test), "code": code, "mark": mark})
        numbers = (self._config.memory_mb * 2**20, seconds, waited, secrets.choice(_SPARE_USERS))
        command = [*setup.command, _BOOT, *map(str, (*numbers, len(setup.compiled)))]
        given = setup.compiled + len(job).to_bytes(4, "big") + job
        try:
            exit_code, output = self._output(command, given, waited + _STARTING_SECONDS)
        except TooMuchOutput:
            return Report(Outcome.OUTPUT)
        if _STARTED not in output:
            raise _not_started(exit_code, output)
        _, is_marked, report = output.decode(errors="replace").rpartition(mark)
        if exit_code != 0 or not is_marked:
            raise EpisodeError(f"the sandbox ended without a report (exit code {exit_code})")
        outcome, line, detail = report.partition("\n")[0].split(":", 2)
        return Report(Outcome(outcome), int(line), detail)

    def _output(self, command: list[str], given: bytes, seconds: float) -> tuple[int, bytes]:
        path = {"PATH": os.environ.get("PATH", os.defpath)} if self._config.wrapper else {}
        launch = Launch(command, directory="/", variables=_VARIABLES | path)
        try:
            return run_to_end(launch, given, seconds=seconds, most_output_bytes=MOST_OUTPUT_BYTES)
        except OutOfTime:
            raise EpisodeError(f"the sandbox didn't answer in {seconds:g} s") from None
        except OSError as error:
            raise EpisodeError(f"the sandbox didn't start: {error}") from None


@cache
def sandbox_for(config: SandboxConfig) -> Sandbox:
    return Sandbox(config)


def clock_seconds(cpu_seconds: int) -> int:
    """The limit for code that waits. It is wide, so that a busy machine fails no right answer."""
    return 5 * cpu_seconds


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def _not_started(exit_code: int, output: bytes) -> EpisodeError:
    return EpisodeError(f"the sandbox didn't start: {_last_line(output)[:300] or f'exit code {exit_code}'}")
