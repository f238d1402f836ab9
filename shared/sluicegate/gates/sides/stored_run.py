"""A stored run, whose episodes are reused."""

from sluicegate.gates.own_runs import fetch_callers_run
from sluicegate.gates.sides.protocol import GateSide, Place
from sluicegate.specs.requests import RunSide
from sluicegate.store.database import Session


async def look_up(session: Session, given: RunSide, place: Place) -> GateSide:
    with place.naming("run"):
        run = await fetch_callers_run(session, given.run)
    return GateSide(place.role, run.model, given.model_dump(), run=run)
