"""Idempotency keys: a request that is sent twice takes effect once."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sqlalchemy.exc import IntegrityError

from sluicegate.core.errors import Conflict
from sluicegate.store.database import Database, Session
from sluicegate.store.tables import IdempotencyKeyRow

_TRIES = 10


@dataclass(frozen=True, slots=True)
class RequestKey:
    key: str
    request_digest: str


async def earlier_result(database: Database, request: RequestKey | None) -> str | None:
    """The id of what an earlier request with this key made."""
    if request is None:
        return None
    async with database.read() as session:
        row = await session.get(IdempotencyKeyRow, request.key)
    if row is not None and row.request_digest != request.request_digest:
        raise Conflict("this Idempotency-Key was used before, with a different request")
    return row.resource_id if row else None


async def write_once(
    database: Database, request: RequestKey | None, write: Callable[[Session], Awaitable[str]]
) -> str:
    """Commit `write` together with the key. One that loses a race for a unique key looks again."""
    for _ in range(_TRIES):
        if (earlier := await earlier_result(database, request)) is not None:
            return earlier
        try:
            async with database.write() as session:
                made = await write(session)
                if request is not None:
                    row = IdempotencyKeyRow(
                        key=request.key, request_digest=request.request_digest, resource_id=made
                    )
                    session.add(row)
        except IntegrityError:
            continue
        return made
    raise Conflict("other requests keep changing the same thing; try again")
