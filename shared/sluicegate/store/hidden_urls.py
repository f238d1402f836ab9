"""A stored URL that held a key stands as `…?hidden=MARK` everywhere. Only what calls it gets it whole."""

import re
from typing import TypeVar, cast

from pydantic import BaseModel

from sluicegate.store.database import Database
from sluicegate.store.tables import HiddenUrlRow

Value = TypeVar("Value")
_MARK = re.compile(r"\?hidden=[0-9a-f]{16}\Z")


async def with_whole_urls(database: Database, value: Value) -> Value:
    """`value` is a URL, or options that hold some. A mark on another address opens nothing."""
    whole: object = value
    if isinstance(value, str) and _MARK.search(value):
        async with database.read() as session:
            row = await session.get(HiddenUrlRow, value)
        whole = row.url if row else value
    elif isinstance(value, list):
        whole = [await with_whole_urls(database, each) for each in value]
    elif isinstance(value, dict):
        whole = {name: await with_whole_urls(database, each) for name, each in value.items()}
    elif isinstance(value, BaseModel):
        whole = value.model_copy(update=await with_whole_urls(database, dict(value)))
    return value if whole == value else cast(Value, whole)
