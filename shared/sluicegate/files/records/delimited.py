"""Splits CSV and its relatives into rows."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from sluicegate.core.errors import InvalidInput
from sluicegate.files.limits import MAX_UPLOAD_BYTES
from sluicegate.files.records.tables import HEADER_WITHIN_ROWS, Header, Row, find_header

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\n" ])"?[,;\t]*\n', re.IGNORECASE)
_MARKDOWN_RULE = re.compile(r"^\|(?: *:?-+:? *\|)+ *$", re.MULTILINE)
_LINE = re.compile(r".*\n|.+")
_HEAD_CHARS = 200_000


def find_separator(text: str, names: Collection[str], preferred: str = ",") -> tuple[str, Header]:
    """The separator that gives the best header: cells may hold more commas than a row has semicolons."""
    declared = _SEPARATOR_LINE.match(text)
    headers = {
        separator: find_header(_head(text, separator), names)
        for separator in (declared[1] if declared else preferred + _SEPARATORS)
    }
    if any(header.known for header in headers.values()):
        return max(headers.items(), key=lambda item: (item[1].known, item[1].filled))
    # With no name to go by, the first row alone would mislead.
    return max(headers.items(), key=lambda item: (_evenness(text, item[0]), item[1].filled))


def separator_for(text: str, width: int, preferred: str) -> str:
    """The separator of a table that has no header, and `width` columns."""
    if declared := _SEPARATOR_LINE.match(text):
        return declared[1]
    return max(preferred + _SEPARATORS, key=lambda s: (_widths(text, s)[width], _evenness(text, s)))


def _widths(text: str, separator: str) -> Counter[int]:
    return Counter(len(cells) for _, cells in islice(_head(text, separator), HEADER_WITHIN_ROWS))


def _evenness(text: str, separator: str) -> int:
    """How many of the first rows the separator splits into the same number of cells."""
    return max((count for width, count in _widths(text, separator).items() if width > 1), default=0)


def delimited_rows(text: str, separator: str) -> Iterator[Row]:
    if separator == "|":
        text = _MARKDOWN_RULE.sub("", text, count=1)
    return _rows(text, separator, quoted=separator != "\t" or _quotes_pair_up(text), strict=True)


def _head(text: str, separator: str) -> Iterator[Row]:
    with suppress(InvalidInput):
        yield from _rows(text[:_HEAD_CHARS], separator, quoted=True, strict=False)


def _quotes_pair_up(text: str) -> bool:
    """Excel quotes tab-separated cells as in CSV. Scripts mostly don't, so there a quote is a character."""
    if '"' not in text:
        return False
    try:
        for _ in _rows(text, "\t", quoted=True, strict=True):
            pass
    except InvalidInput:
        # Unless every row is whole without quoting, it was meant, and its error is the one to show.
        return len({line.count("\t") for line in text.split("\n") if "\t" in line}) > 1 or '\t""' in text
    return True


def _rows(text: str, separator: str, *, quoted: bool, strict: bool) -> Iterator[Row]:
    # The csv module has one limit for the whole process. Ours is checked later, with the row's number.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_UPLOAD_BYTES))
    declared = _SEPARATOR_LINE.match(text)
    hidden = 1 if declared else 0
    reader = csv.reader(
        (line[0] for line in _LINE.finditer(text, declared.end() if declared else 0)),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    number, place = 1, "row 1"
    try:
        for cells in reader:
            yield place, cells
            number += 1
            line = reader.line_num + hidden + 1
            place = f"row {number}" if line == number else f"row {number} (line {line})"
    except csv.Error:
        raise InvalidInput(
            f"{place}: a cell opens with a quote that doesn't close at the cell's end; "
            'write a quote inside a quoted cell as ""'
        ) from None
