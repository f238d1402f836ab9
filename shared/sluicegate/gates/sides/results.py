"""Scores from another tool. They are stored with the gate's cases."""

import asyncio

from sluicegate.gates.sides.protocol import GateSide, Place
from sluicegate.specs.requests import ResultsSide
from sluicegate.stats import ResultSet
from sluicegate.store.database import Session


async def look_up(session: Session, given: ResultsSide, place: Place) -> GateSide:
    results = await asyncio.to_thread(ResultSet, given.results, place.role)
    return GateSide(place.role, given.name, {"results": None, "name": given.name}, results=results)
