"""Checks whatever a request would call or pay for. Every path that can start spending goes through here."""

import asyncio

from sluicegate.backend import Backend
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.providers import check_agent, has_price
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import RunSpec


def check_callable(backend: Backend, agent: Agent, field: str) -> None:
    check_agent(agent, backend.config, field=field)


async def check_spending(
    backend: Backend,
    run_spec: JsonObject,
    *,
    max_cost_usd: float | None,
    field: str = "agent",
    plays: bool = True,
) -> None:
    """For a run's stored spec. A rescoring `plays` nothing, so only its judges are called."""
    spec = RunSpec.model_validate(run_spec)
    agents = {field: spec.agent} if plays else {}
    agents |= {
        f"scorers.{n}.agent": scorer.agent for n, scorer in enumerate(spec.scorers) if scorer.type == "judge"
    }
    for where, agent in agents.items():
        check_callable(backend, agent, where)
        if max_cost_usd is not None and not await asyncio.to_thread(has_price, agent, backend.config):
            raise InvalidInput(
                f"can't be enforced, as the price of {agent.model!r} is unknown; set {where}.price",
                field="limits.max_cost_usd",
            )
