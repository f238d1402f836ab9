"""A reader such as `head` may leave. The command goes on, so that its exit code still tells the verdict."""

import io
import sys
from typing import Any, TextIO


class _Pipe(io.FileIO):
    is_broken = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            self.is_broken = True
            return len(data)


def outlive_readers() -> None:
    """Beneath every writer, since the help, the logs and Python's last flush each fail in their own way."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            by_line = stream.line_buffering or stream.write_through
            setattr(sys, name, io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=by_line))


def reader_has_left(stream: TextIO) -> bool:
    pipe = getattr(stream.buffer, "raw", None)
    return isinstance(pipe, _Pipe) and pipe.is_broken
