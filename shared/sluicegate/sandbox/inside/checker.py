"""Runs a test in one process and the reply's code in another, and reports how the test ended.

The reply's process is forked before the job is read, so it never holds the test or the mark of the report.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`.
import builtins
import marshal
import posix
import sys
import types

from sluicegate.sandbox.inside.limits import limit_both, limit_each
from sluicegate.sandbox.inside.link import Link, read_message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

STARTED = b"sandbox started\n"
_TEST, _REPLY = "<test>", "<reply>"
_LONGEST_DETAIL = 300


def main(memory_bytes: int, seconds: int, clock_seconds: int, spare_user: int) -> None:
    limit_both(memory_bytes, seconds, spare_user)
    from_test, to_reply = posix.pipe()
    from_reply, to_test = posix.pipe()
    if (child := posix.fork()) == 0:
        for descriptor in (to_reply, from_reply):
            posix.close(descriptor)
        _serve_reply(from_test, to_test)
    for descriptor in (from_test, to_test):
        posix.close(descriptor)
    limit_each()
    checker = _Checker(marshal.loads(read_message(0)), child, from_reply, to_reply)
    posix.write(1, STARTED)
    for number in (_signal.SIGALRM, _signal.SIGXCPU):
        _signal.signal(number, lambda *_: checker.report("time"))
    _signal.alarm(clock_seconds)
    checker.run()


def _serve_reply(reading: int, writing: int) -> "NoReturn":
    try:
        posix.setsid()
        posix.dup2(posix.open("/dev/null", posix.O_RDONLY), 0)
        limit_each()
        # Not `__main__`, so that a reply's own demonstration doesn't run.
        module = sys.modules["solution"] = types.ModuleType("solution")
        names = vars(module)
        link = Link(reading, writing, lambda: posix._exit(1))
        link.send("ready", lambda code: exec(compile(code, _REPLY, "exec"), names), lambda name: names[name])
        link.serve()
    finally:
        posix._exit(1)


class _Names(dict[str, object]):
    """The test's built-in names. Any other that it doesn't define is the reply's."""

    def __init__(self, of_reply: "Callable[[str], object]") -> None:
        super().__init__(vars(builtins))
        self._of_reply = of_reply
        self.used_reply = False

    def __missing__(self, name: str) -> object:
        self.used_reply = True
        return self._of_reply(name)


class _Checker:
    def __init__(self, job: "dict[str, Any]", child: int, reading: int, writing: int) -> None:
        self._job, self._child = job, child
        self._link = Link(reading, writing, self._report_end_of_reply)
        _, self._load_reply, self._of_reply = self._link.serve()
        self._status: int | None = None

    def run(self) -> "NoReturn":
        job, names = self._job, _Names(self._of_reply)
        for name in job["tested_built_ins"]:
            names.pop(name, None)
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        scope = vars(module)
        try:
            scope |= {name: __import__(name) for name in job["modules"]}
            for name in job["imports"]:
                __import__(name)
            given: dict[str, object] = {}
            exec(job["given"], given)
            scope |= {name: given[name] for name in job["given_names"]}
            test = compile(job["test"], _TEST, "exec")
        except Exception as error:
            self.report("broken test", _described(error))
        scope["__builtins__"] = names
        try:
            self._load_reply(job["code"])
        except BaseException as error:
            self.report("not loaded", _described(error))
        try:
            exec(test, scope)
            for name in job["to_run"]:
                _run_named(scope[name])
        except BaseException as error:
            self.report("failed", _described(error), _line_of(error))
        self.report("passed" if names.used_reply else "idle test")

    def report(self, outcome: str, detail: str = "", line: int = 0) -> "NoReturn":
        _signal.alarm(0)
        self._end_reply()
        posix.write(1, f"\n{self._job['mark']}{outcome}:{line}:{detail}\n".encode(errors="replace"))
        posix._exit(0)

    def _end_reply(self) -> int:
        if self._status is None:
            posix.kill(self._child, _signal.SIGKILL)
            self._status = posix.waitstatus_to_exitcode(posix.waitpid(self._child, 0)[1])
        return self._status

    def _report_end_of_reply(self) -> "NoReturn":
        self.report("time" if self._end_reply() == -_signal.SIGXCPU else "exited")


def _run_named(test: "Any") -> None:
    """A function or class of tests, as pytest or unittest would run it."""
    if not isinstance(test, type):
        _finish(test())
        return
    unittest = sys.modules.get("unittest")
    is_case = unittest is not None and issubclass(test, unittest.TestCase)
    getattr(test, "setUpClass", lambda: None)()
    for name in (name for name in dir(test) if name.startswith("test") and callable(getattr(test, name))):
        if is_case:
            _run_case(test(name))
        else:
            instance = test()
            getattr(instance, "setup_method", lambda: None)()
            _finish(getattr(instance, name)())


def _run_case(case: "Any") -> None:
    errors = []

    class Result(sys.modules["unittest"].TestResult):  # type: ignore[misc]
        def addError(self, _case: object, error: "Any") -> None:
            errors.append(error[1])

        addFailure = addError

        def addSubTest(self, _case: object, _part: object, error: "Any") -> None:
            errors.extend(error[1:2] if error else ())

    case.run(Result())
    if errors:
        raise errors[0]


def _finish(result: object) -> None:
    if type(result) is types.CoroutineType:
        import asyncio

        asyncio.run(result)


def _described(error: BaseException) -> str:
    text = " ".join(str(error)[:_LONGEST_DETAIL].split())
    return f"{type(error).__name__[:100]}: {text}".removesuffix(": ")


def _line_of(error: BaseException) -> int:
    """The test's line that was running."""
    line, step = 0, error.__traceback__
    while step is not None:
        if step.tb_frame.f_code.co_filename == _TEST:
            line = step.tb_lineno
        step = step.tb_next
    return line
