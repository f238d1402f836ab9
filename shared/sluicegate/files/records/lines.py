"""Streams a log's lines, which may be damaged, without holding the file."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.limits import MAX_LOG_LINE_CHARS
from sluicegate.files.records.text import encoding_of

RECOGNISED_WITHIN_LINES = 1000
# Zero bytes, as a crash leaves, and the punctuation of an array with one entry to a line.
AROUND_ENTRIES = "\x00[], \t\n"
_GUESSED = "Some lines aren't UTF-8, and their code page was guessed. If they look wrong, set --encoding."


def log_lines(stream: BinaryIO, encoding: str | None, warnings: list[str] | None = None) -> Iterator[str]:
    """The lines from the stream's start. One that is too long comes as `?`."""
    stream.seek(0)
    found = encoding or encoding_of(stream.read(64))
    encoding = encoding or (found if found.startswith(("utf-16", "utf-32")) else "utf-8")
    stream.seek(0)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    text = io.TextIOWrapper(stream, encoding, errors)
    try:
        while line := text.readline(MAX_LOG_LINE_CHARS):
            if len(line) < MAX_LOG_LINE_CHARS or line.endswith("\n"):
                yield line if line.isascii() else _mend(line.lstrip("\ufeff"), warnings)
                continue
            yield "?"
            while line and not line.endswith("\n"):
                line = text.readline(MAX_LOG_LINE_CHARS)
    except UnicodeError as error:
        raise InvalidInput(f"the text isn't valid {encoding}: {error}") from None
    finally:
        if not stream.closed:
            text.detach()


def entry_texts(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each line with its place. An indented object, from its `{` to its `}` at the margin, comes as one."""
    held, start = io.StringIO(), 0
    for number, line in enumerate(lines, 1):
        if start and line.startswith("{"):  # the object before was cut off
            yield f"line {start}", "?"
            start = 0
        if not start and line.startswith("{") and not line[1:].strip():
            held, start = io.StringIO(), number
        if not start:
            if line.strip(AROUND_ENTRIES):
                yield f"line {number}", line
            continue
        if held.tell() < MAX_LOG_LINE_CHARS:
            held.write(line)
        if line.startswith("}"):
            yield f"line {start}", held.getvalue()
            start = 0
    if start:
        yield f"line {start}", "?"


def parse_entry(line: str | JsonObject) -> JsonObject | None:
    if isinstance(line, dict):
        return line
    try:
        entry = json.loads(line.strip(AROUND_ENTRIES))
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None


def _mend(line: str, warnings: list[str] | None) -> str:
    """Read a line that isn't UTF-8 again, as a writer on Windows left it."""
    try:
        line.encode()
    except UnicodeEncodeError:
        if warnings is not None and _GUESSED not in warnings:
            warnings.append(_GUESSED)
        raw = line.encode("utf-8", "surrogateescape")
        return raw.decode(encoding_of(raw), "replace")
    return line
