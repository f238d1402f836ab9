"""Keyset paging: a page costs the same wherever it is in the list."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from sluicegate.core.errors import InvalidInput

Row = TypeVar("Row")

CHUNK = 1000
"""Rows in one statement of a bulk read or write."""


def cut_page(
    rows: Sequence[Row], limit: int, cursor_of: Callable[[Row], object]
) -> tuple[list[Row], str | None]:
    """From up to `limit + 1` rows: the page, and the cursor of the next one."""
    return list(rows[:limit]), str(cursor_of(rows[limit - 1])) if len(rows) > limit else None


def bad_cursor() -> InvalidInput:
    return InvalidInput("isn't a `next_cursor` of this list", field="cursor")


def position_in(cursor: str | None) -> int:
    """The position after which a page begins."""
    if cursor is None:
        return -1
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise bad_cursor()
    return int(cursor)


def newest_first(query: Any, table: Any, *, labels: Mapping[str, str], cursor: str | None, limit: int) -> Any:
    for name, value in labels.items():
        query = query.where(table.labels[name].as_string() == value)
    if cursor is not None:
        if not cursor.startswith(table.__tablename__.removesuffix("s") + "_"):
            raise bad_cursor()
        query = query.where(table.id < cursor)
    return query.order_by(table.id.desc()).limit(limit + 1)
