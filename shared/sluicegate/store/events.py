"""Events, recorded in the transaction that causes them."""

from sluicegate.config import EventType
from sluicegate.core.values import JsonObject
from sluicegate.store.clock import id_in
from sluicegate.store.database import Session
from sluicegate.store.tables import EventRow


async def record_event(
    session: Session, kind: EventType, data: JsonObject, webhook: str | None = None
) -> None:
    session.add(EventRow(id=await id_in(session, "evt"), type=kind, data=data, webhook=webhook))
