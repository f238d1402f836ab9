"""A gate's open reviews as a spreadsheet. `gates.reviews.files` reads it back."""

from collections.abc import AsyncIterator

from sluicegate.core.text.json_text import as_text
from sluicegate.gates.reviews.answers import Reviewed, list_reviews
from sluicegate.gates.reviews.files import MARK_COLUMNS, WINNER_COLUMN
from sluicegate.store.database import Database
from sluicegate.store.paging import CHUNK
from sluicegate_api.exports.episodes import csv_text

_SHOWN = ("input", "context", "images", "target", "first", "second")
_NOT_ASKED = "(only the first reply needs a mark)"


async def sheet_rows(database: Database, reviewed: Reviewed) -> AsyncIterator[str]:
    to_fill = [*(MARK_COLUMNS if reviewed.review.mode == "each" else [WINNER_COLUMN]), "comment"]
    # Without the byte order mark, Excel misreads every letter outside ASCII.
    yield "\ufeff" + csv_text([["id", "question", *_SHOWN, *to_fill]])
    cursor = None
    while True:
        async with database.read() as session:
            page = await list_reviews(session, reviewed, state="open", cursor=cursor, limit=CHUNK)
        yield csv_text(
            [
                *(review.id, reviewed.review.question),
                *map(_cell, (review.input, review.context, _addresses(review.images), review.target)),
                *(review.first, _NOT_ASKED if review.second is None else review.second),
                *[""] * len(to_fill),
            ]
            for review in page.items
        )
        if (cursor := page.next_cursor) is None:
            return


def _cell(value: object) -> str:
    return "" if value is None else as_text(value)


def _addresses(images: list[str]) -> str:
    """A data URL stands in the input already."""
    return "\n".join(url for url in images if not url.startswith("data:"))
