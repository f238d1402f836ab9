"""All output goes through here, so that text from a model or a user can't act on the terminal."""

import codecs
import io
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import TextIO, TypeAlias, cast

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from sluicegate.wording.command_line import with_flags
from sluicegate_cli.output.pipes import reader_has_left

Part: TypeAlias = str | tuple[str, str]
"""Text, or text and its style."""

# Control characters, and those that reorder or break a line.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_BREAK = re.compile(r"\s*\n\s*|\t")


def inert(text: str) -> str:
    """With whatever a terminal would act on spelt out. Line breaks and tabs stay."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def _one_line(parts: Iterable[Part]) -> Text:
    line = Text()
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        line.append(inert(_LINE_BREAK.sub(" ", text)), style)
    return line


class Screen:
    def __init__(self, *, stderr: bool) -> None:
        self.console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
        if isinstance(self.console.file, io.TextIOWrapper):
            self.console.file.reconfigure(errors="backslashreplace")

    def line(self, *parts: Part) -> None:
        """Never broken, so that it can be copied or searched for."""
        self.console.print(_one_line(parts), soft_wrap=True)

    def prose(self, *parts: Part) -> None:
        """Broken between words on a terminal."""
        text = _one_line(parts)
        fits = all(cell_len(word) <= self.console.width for word in text.plain.split())
        self.console.print(text, soft_wrap=not (fits and self.console.is_terminal))

    def heading(self, title: str) -> None:
        self.line()
        self.line((title, "bold"))

    def block(self, text: str, style: str = "", *, indent: int = 2) -> None:
        """Several lines, indented so that none can pass for one of ours."""
        lines = inert(text).strip("\n")
        if self.console.is_terminal:
            self.console.print(Padding.indent(Text(lines, style), indent))
        else:
            self.console.print(Text(re.sub("(?m)^", " " * indent, lines), style), soft_wrap=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Part]], *, indent: int = 0) -> None:
        """Cells are never cut or folded: an id or a number is of use only whole."""
        titles: list[Sequence[Part]] = [[(title, "bold") for title in header]] if header else []
        grid = [[_one_line([cell]) for cell in row] for row in (*titles, *rows)]
        widths = [max(cell.cell_len for cell in column) for column in zip_longest(*grid, fillvalue=Text())]
        for row in grid:
            line = Text(" " * indent)
            for cell, width in zip(row, widths, strict=False):
                line.append_text(cell).append(" " * (width - cell.cell_len + 2))
            line.rstrip()
            self.console.print(line, soft_wrap=True)

    def facts(self, facts: Mapping[str, str | None], *, indent: int = 0) -> None:
        """Names and values, without the empty ones."""
        self.table((), (((name, "dim"), value) for name, value in facts.items() if value), indent=indent)

    def message(self, text: str) -> None:
        """One of ours, with the flag for each setting that it names."""
        self.prose(with_flags(text))

    def warning(self, message: str) -> None:
        self.prose(("warning: ", "bold yellow"), with_flags(message))

    def error(self, message: str) -> None:
        self.line(("error: ", "bold red"), with_flags(message))


out = Screen(stderr=False)
"""Results."""
err = Screen(stderr=True)
"""Progress, warnings and errors."""


def reserve_stdout() -> None:
    """Send what users' plugins print to stderr, where it can't spoil JSON or an export."""
    out.console.file, sys.stdout = sys.stdout, sys.stderr


def print_json(value: object) -> None:
    print_data([json.dumps(value, indent=2).encode(), b"\n"])


def print_data(chunks: Iterable[bytes]) -> None:
    """To stdout, byte for byte unless a terminal is reading."""
    stdout = cast(TextIO, out.console.file)
    if stdout.isatty():
        chunks = (inert(text).encode() for text in codecs.iterdecode(chunks, "utf-8", "replace"))
    for chunk in chunks:
        stdout.buffer.write(chunk)
        if reader_has_left(stdout):
            break
    stdout.buffer.flush()
