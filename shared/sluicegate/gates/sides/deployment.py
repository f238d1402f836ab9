"""The agent that a deployment names now."""

from sluicegate.agents.app_identity import require_known_files
from sluicegate.deployments.history import current_change
from sluicegate.gates.sides.protocol import GateSide, Place
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import DeploymentSide
from sluicegate.store.database import Session


async def look_up(session: Session, given: DeploymentSide, place: Place) -> GateSide:
    with place.naming("deployment"):
        change = await current_change(session, given.deployment)
    agent = Agent.model_validate(change.agent)
    require_known_files(agent.app_identity, field=f"{place.role}.deployment")
    return GateSide(place.role, agent.name, given.model_dump(), to_play=agent, deployment=change)
