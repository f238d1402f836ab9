"""Finds the header among a table's rows, and names each cell below it."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.limits import MAX_ROWS
from sluicegate.files.options import ImportReport
from sluicegate.files.records.columns import plain, split_prefix
from sluicegate.files.records.source import shown

HEADER_WITHIN_ROWS = 100

Row = tuple[str, list[str]]
"""A place such as `row 3`, and its cells."""
Record = tuple[str, JsonObject]
"""A place, and its values by column."""


class Header(NamedTuple):
    known: int
    """How many of its names were recognised."""
    filled: int
    position: int


def find_header(rows: Iterable[Row], names: Collection[str]) -> Header:
    """The row with the most of `names`; with none, the first that is wider than a title."""
    best = fallback = Header(0, 0, 0)
    filled_above = 0
    for position, (_, cells) in enumerate(islice(rows, HEADER_WITHIN_ROWS)):
        filled = [cell for cell in map(_tidy, cells) if cell]
        known = len({plain(cell) for cell in filled if _is_known(cell, names)})
        # One known word straight below a row that is as full is data, such as the label `question`.
        could_be_header = known > 1 or (known == 1 and len(filled) > filled_above)
        # A title or a row of group names may use the same words, but is narrower.
        wider = len(filled) > best.filled and (best.filled == 1 or known > 1)
        if could_be_header and (known > best.known or (known == best.known and wider)):
            best = Header(known, len(filled), position)
        if fallback.filled < min(len(filled), 2):
            fallback = Header(0, len(filled), position)
        filled_above = len(filled)
    return best if best.known else fallback


def table_records(
    rows: Iterable[Row], names: Collection[str], report: ImportReport, given: list[str] | None = None
) -> Iterator[Record]:
    """`given` is the header of a table that has none."""
    rows = iter(rows)
    if given:
        rows = _as_wide_as(given, rows, names, report)
        head, found = [("`columns`", given)], Header(len(given), len(given), 0)
    else:
        head = list(islice(rows, HEADER_WITHIN_ROWS))
        found = find_header(head, names)
    if not found.filled:
        return
    report.skip("rows above the header", sum(any(map(_tidy, cells)) for _, cells in head[: found.position]))
    header_place, header_cells = head[found.position]
    header = given or _without_blank_end(header_cells)
    columns = _column_names(header, header_place, is_recognised=bool(found.known))
    unnamed = [column for column, name in zip(columns, header, strict=True) if not name]
    uneven = []
    for count, (place, raw) in enumerate(chain(head[found.position + 1 :], rows)):
        if count >= MAX_ROWS:
            raise InvalidInput(f"the table has more than the limit of {MAX_ROWS:,} rows")
        cells = _without_blank_end(raw)
        if not cells:
            continue
        if cells == header:
            report.skip("repeats of the header")
            continue
        if len(cells) > len(header):
            raise InvalidInput(
                f"{place} has {len(cells)} cells, but the header ({header_place}) has {len(header)}; "
                f"name every column, and put quotes around a cell that holds the separator"
            )
        if not len(header) <= len(raw) <= len(header_cells):
            uneven.append(place)
        record = dict(zip(columns, cells + [""] * (len(raw) - len(cells)), strict=False))
        yield (
            place,
            {key: cell for key, cell in record.items() if cell or key not in unnamed} if unnamed else record,
        )
    if uneven:
        report.warnings.append(
            f"Rows with more or fewer separators than the header: {len(uneven):,}, starting at {uneven[0]}."
        )


def _as_wide_as(
    header: list[str], rows: Iterator[Row], names: Collection[str], report: ImportReport
) -> Iterator[Row]:
    """The rows, refusing one that the given names wouldn't line up with."""
    is_first = True
    for place, raw in rows:
        cells = _without_blank_end(raw)
        if is_first and len(header) > 2 and sum(map(bool, cells)) == 1:
            report.skip("title rows")
            continue
        if cells and len(raw) < len(header):
            raise InvalidInput(f"{place} has {len(raw)} cells, but `columns` names {len(header)}")
        if cells and is_first:
            is_first = False
            if list(map(plain, cells)) == list(map(plain, header)):
                report.skip("repeats of the header")
                continue
            if sum(_is_known(cell, names) for cell in cells) > 1 and _is_known(cells[0], names):
                raise InvalidInput(f"{place} looks like a header; delete it, or leave out `columns`")
        yield place, raw


def _is_known(cell: str, names: Collection[str]) -> bool:
    prefix, rest = split_prefix(cell)
    return plain(cell) in names or (bool(rest) and prefix in ("params", "scores"))


def _column_names(header: list[str], place: str, *, is_recognised: bool) -> list[str]:
    columns = [name or f"column {number}" for number, name in enumerate(header, 1)]
    [(name, count)] = Counter(columns).most_common(1)
    if count > 1:
        missing = (
            "" if is_recognised else ", or if the header is missing, add it or, for cases, set `columns`"
        )
        raise InvalidInput(
            f"{place}: the header has {count} columns named {shown(name)}; rename one{missing}"
        )
    return columns


def _without_blank_end(raw: list[str]) -> list[str]:
    cells = [_tidy(cell) for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _tidy(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).lstrip("\ufeff")
    stripped = cell.strip()
    # In a cell of several lines, such as code, the outer white space may matter.
    return cell if stripped and "\n" in cell else stripped
