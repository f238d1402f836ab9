"""Webhook deliveries. Any number of processes may call these at once."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, delete, exists, update
from sqlmodel import col, select

from sluicegate.store.clock import NOW, time_at
from sluicegate.store.database import Database, among
from sluicegate.store.ids import first_id_at
from sluicegate.store.tables import DeliveryRow, EventRow

_EVENTS_AT_ONCE = 200


async def waiting(database: Database) -> tuple[bool, bool]:
    """Whether there are events, and whether a delivery is due. This is all that an idle server asks."""
    query = select(exists(select(EventRow.id)), exists().where(col(DeliveryRow.due_at) <= NOW))
    async with database.read() as session:
        has_events, has_due = (await session.exec(query)).one()
    return has_events, has_due


async def fan_out(
    database: Database, deliveries_of: Callable[[EventRow], list[DeliveryRow]]
) -> Sequence[EventRow]:
    """Replace the oldest events with their deliveries. Returns those events."""
    oldest = select(EventRow).order_by(col(EventRow.id)).limit(_EVENTS_AT_ONCE)
    async with database.write() as session:
        events = (await session.exec(oldest.with_for_update(skip_locked=True))).all()
        session.add_all([delivery for event in events for delivery in deliveries_of(event)])
        await session.exec(delete(EventRow).where(among(session, EventRow.id, [e.id for e in events])))
    return events


async def due(
    database: Database, not_to_urls: Sequence[str], not_to_servers: Sequence[str], *, limit: int
) -> Sequence[DeliveryRow]:
    """The longest overdue first."""
    url, due_at = col(DeliveryRow.url), col(DeliveryRow.due_at)
    query = select(DeliveryRow).where(
        due_at <= NOW,
        url.not_in([*not_to_urls, *not_to_servers]),
        *(~url.startswith(server + mark, autoescape=True) for server in not_to_servers for mark in "/?"),
    )
    async with database.read() as session:
        return (await session.exec(query.order_by(due_at).limit(limit))).all()


async def claim(database: Database, delivery: DeliveryRow, *, lease: timedelta) -> bool:
    """Take the next attempt, unless another process did. If this one dies, it is due again after `lease`."""
    taken = {"attempts": delivery.attempts + 1, "due_at": await time_at(database) + lease}
    is_free = and_(_at_this_attempt(delivery), col(DeliveryRow.due_at) <= NOW)
    async with database.transaction() as connection:
        result = await connection.execute(update(DeliveryRow).where(is_free).values(taken))
    delivery.attempts += result.rowcount
    return result.rowcount == 1


async def delivered(database: Database, delivery: DeliveryRow) -> None:
    async with database.transaction() as connection:
        await connection.execute(delete(DeliveryRow).where(_same(delivery)))


async def failed(database: Database, delivery: DeliveryRow, cause: str, again_in: timedelta | None) -> None:
    again_at = None if again_in is None else await time_at(database) + again_in
    statement = update(DeliveryRow).where(_at_this_attempt(delivery))
    async with database.transaction() as connection:
        await connection.execute(statement.values(last_error=cause, due_at=again_at))


async def forget_given_up(database: Database, older_than: timedelta) -> None:
    is_old = col(DeliveryRow.event_id) < first_id_at("evt", await time_at(database) - older_than)
    async with database.transaction() as connection:
        await connection.execute(delete(DeliveryRow).where(col(DeliveryRow.due_at).is_(None), is_old))


def _same(delivery: DeliveryRow) -> ColumnElement[bool]:
    return and_(col(DeliveryRow.event_id) == delivery.event_id, col(DeliveryRow.url) == delivery.url)


def _at_this_attempt(delivery: DeliveryRow) -> ColumnElement[bool]:
    return and_(_same(delivery), col(DeliveryRow.attempts) == delivery.attempts)
