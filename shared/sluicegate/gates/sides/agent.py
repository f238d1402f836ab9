"""A side that the gate plays: a model, an app, or the replies of a log."""

from sluicegate.gates.sides.protocol import GateSide, Place
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import agent_json
from sluicegate.store.database import Session


async def look_up(session: Session, given: Agent, place: Place) -> GateSide:
    return GateSide(place.role, given.name, agent_json(given), to_play=given)
