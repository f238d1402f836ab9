"""A gate's sides, whatever their kind, in one shape."""

import asyncio
from dataclasses import dataclass

from sluicegate.core.errors import InvalidInput, NotFound
from sluicegate.core.gate import ResultSet
from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import DeploymentSide, ResultsSide, RunSide, Side, agent_json
from sluicegate.store.database import Session
from sluicegate.store.deployments import current_change
from sluicegate.store.lifecycle import fetch
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import DeploymentChangeRow, RunRow, SuiteRow
from sluicegate_api.planning.old_matches import Rematch


@dataclass(frozen=True, slots=True)
class GateSide:
    """Exactly one of `player`, `run` and `results` is set."""

    role: str
    name: str
    spec: JsonObject
    player: Agent | None = None
    deployment: DeploymentChangeRow | None = None
    run: RunRow | None = None
    suite: SuiteRow | None = None
    rematch: Rematch | None = None
    """Set if the stored run's matches are out of date."""
    results: ResultSet | None = None

    @property
    def agent(self) -> JsonObject | None:
        return agent_json(self.player) if self.player else self.run.spec["agent"] if self.run else None

    def identity(self) -> str:
        return digest_of(self.results.repeats if self.results else self.agent)


async def resolve_side(session: Session, role: str, side: Side) -> GateSide:
    try:
        if isinstance(side, RunSide):
            run = await fetch(session, RunRow, side.run)
            suite = await session.get_one(SuiteRow, run.suite_id)
            return GateSide(role, run.model, side.model_dump(), run=run, suite=suite)
        if isinstance(side, DeploymentSide):
            change = await current_change(session, side.deployment)
            agent = Agent.model_validate(change.agent)
            return GateSide(role, agent.model, side.model_dump(), player=agent, deployment=change)
    except NotFound as error:
        raise InvalidInput(str(error), field=f"{role}.{next(iter(side.model_fields_set))}") from None
    if isinstance(side, ResultsSide):
        results = await asyncio.to_thread(ResultSet, side.results, role)
        return GateSide(role, side.name, {"results": None, "name": side.name}, results=results)
    return GateSide(role, side.model, agent_json(side), player=side)
