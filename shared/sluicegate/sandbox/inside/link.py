"""Calls between the test's process and the reply's. Each serves the other while it waits for an answer."""

import _thread
import io
import posix
import sys

from sluicegate.sandbox.inside.values import Values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

_CHANGEABLE = (list, dict, set, bytearray)


def read_message(descriptor: int) -> bytes:
    """Unbuffered, so that nothing is read before its time."""
    return _read(descriptor, int.from_bytes(_read(descriptor, 4), "big"))


def _read(descriptor: int, size: int) -> bytes:
    read = bytearray()
    while len(read) < size:
        if not (chunk := posix.read(descriptor, min(size - len(read), 2**20))):
            raise EOFError
        read += chunk
    return bytes(read)


class Link:
    """`on_break` ends this process, once the other has gone or talks nonsense. No test can catch that."""

    def __init__(self, reading: int, writing: int, on_break: "Callable[[], NoReturn]") -> None:
        self._reading, self._writing = reading, io.BufferedWriter(io.FileIO(writing, "w"))
        self._on_break = on_break
        self._values = Values(self.ask)
        self._turn = _thread.RLock()

    def ask(self, operation: str, /, *arguments: object, **named: object) -> "Any":
        with self._turn:
            self.send("request", operation, arguments, named, sys.stdout is not sys.__stdout__)
            outcome, value, afterwards, printed = self.serve()
        for own, theirs in zip(_changeable(arguments, named), afterwards, strict=True):
            _update(own, theirs)
            value = own if value is theirs else value
        if printed:
            sys.stdout.write(printed)
        if outcome == "returned":
            return value
        if isinstance(value, StopIteration) and operation != "next":  # It would end a test's loop early.
            raise RuntimeError("StopIteration was raised")
        raise value

    def send(self, *message: object) -> None:
        written = self._values.dump(message)
        try:
            self._writing.write(len(written).to_bytes(4, "big") + written)
            self._writing.flush()
        except OSError:
            self._on_break()

    def serve(self) -> "list[Any]":
        """Until a message comes that is no request."""
        while True:
            try:
                message = [*self._values.load(read_message(self._reading))]
                is_request = message[0] == "request"
            except Exception:
                self._on_break()
            if not is_request:
                return message
            self._answer(*message[1:])

    def _answer(self, operation: str, arguments: "Any", named: "Any", is_captured: bool) -> None:
        stdout, printed = sys.stdout, io.StringIO()
        sys.stdout = printed if is_captured else stdout
        try:
            outcome, value = "returned", self._values.perform(operation, arguments, named)
        except Exception as error:
            outcome, value = "raised", error.with_traceback(None)
        finally:
            sys.stdout = stdout
        try:
            self.send(outcome, value, _changeable(arguments, named), printed.getvalue())
        except (RecursionError, MemoryError) as error:
            self.send("raised", error, [None for _ in _changeable(arguments, named)], "")


def _changeable(arguments: "tuple[object, ...]", named: "dict[str, object]") -> "list[Any]":
    everything = (*arguments, *named.values())
    return [each for each in everything if issubclass(type(each), _CHANGEABLE)]


def _update(own: "Any", theirs: "Any") -> None:
    """So that a test sees what was done to an argument in place."""
    if type(theirs) is not type(own) or _is_unchanged(own, theirs):
        return
    if isinstance(own, list | bytearray):
        own[:] = theirs
    else:
        own.clear()
        own.update(theirs)


def _is_unchanged(own: object, theirs: object) -> bool:
    try:
        return own == theirs
    except (RecursionError, ValueError):  # It holds itself, or an array.
        return False
