"""Who is calling."""

from typing import Annotated

from fastapi import Depends


async def _caller() -> str | None:
    return None


Caller = Annotated[str | None, Depends(_caller)]
"""The name of the caller's key, or `None` when the server has no keys."""
