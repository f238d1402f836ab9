"""Events, recorded in the transaction that causes them."""

from sluicegate.config import EventType
from sluicegate.core.values import JsonObject
from sluicegate.store.database import Session
from sluicegate.store.ids import new_id
from sluicegate.store.tables import EventRow


def record_event(session: Session, kind: EventType, data: JsonObject, webhook: str | None = None) -> None:
    session.add(EventRow(id=new_id("evt"), type=kind, data=data, webhook=webhook))
