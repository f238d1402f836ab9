"""Streams a log's lines, which may be damaged, without holding the file."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import BinaryIO

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.limits import MAX_LOG_LINE_CHARS
from sluicegate.files.records.text import encoding_of, is_utf8

RECOGNISED_WITHIN_LINES = 1000
# Zero bytes, as a crash leaves, and the punctuation of an array with one entry to a line.
AROUND_ENTRIES = "\x00[], \t\n"
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_MOST_SAMPLES, _LONGEST_SAMPLE = 100, 100_000
_GUESSED = "Some lines aren't UTF-8, and their code page was guessed. If they look wrong, set `encoding`."


def log_lines(stream: BinaryIO, encoding: str | None, warnings: list[str] | None = None) -> Iterator[str]:
    """The lines from the stream's start. One that is too long comes as `?`."""
    stream.seek(0)
    head = stream.read(4)  # Rotating a log can leave zeros there, which would pass for UTF-32.
    encoding = encoding or json.detect_encoding(head if any(head[:2]) else b"").removesuffix("-sig")
    other_lines = _OtherLines(stream, [] if warnings is None else warnings)
    stream.seek(0)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    text = io.TextIOWrapper(stream, encoding, errors)
    try:
        while line := text.readline(MAX_LOG_LINE_CHARS):
            if len(line) < MAX_LOG_LINE_CHARS or line.endswith("\n"):
                yield line if line.isascii() else other_lines.read_again(line.lstrip("\ufeff"))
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


class _OtherLines:
    """A log's lines that aren't UTF-8, as a writer on Windows leaves. They share one code page."""

    def __init__(self, stream: BinaryIO, warnings: list[str]) -> None:
        self._stream, self._warnings = stream, warnings

    def read_again(self, line: str) -> str:
        """`?`, as for any damaged line, where the code page can't be told."""
        if not _ESCAPED_BYTE.search(line):
            return line
        saved = line.encode("utf-8", "surrogateescape")
        return saved.decode(self._code_page, "replace") if self._code_page else "?"

    @cached_property
    def _code_page(self) -> str | None:
        position = self._stream.tell()
        self._stream.seek(0)
        pieces = iter(partial(self._stream.readline, _LONGEST_SAMPLE), b"")
        sample = b"".join(islice((piece for piece in pieces if not is_utf8(piece)), _MOST_SAMPLES))
        self._stream.seek(position)
        try:
            found, warning = encoding_of(sample), _GUESSED
        except InvalidInput as doubt:
            found, warning = None, f"Some lines were left out: {doubt}."
        if warning not in self._warnings:
            self._warnings.append(warning)
        return found
