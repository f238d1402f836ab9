"""Settles the rates of a gate on cost that was stored without them, so that it prices both sides alike."""

import asyncio
from collections.abc import Sequence

from sluicegate.agents.providers import tariff_of
from sluicegate.config import Config
from sluicegate.core.episode.pricing import Tariff
from sluicegate.core.scoring.pair_costs import GatePrices
from sluicegate.core.scoring.usage import COST
from sluicegate.lanes.lifecycle import fetch
from sluicegate.specs.agent import Agent
from sluicegate.store.database import Database
from sluicegate.store.tables import GateRow, RunRow

_NO_PART_OF_THE_PROMPT = {"params", "price", "api_key_env"}


def lacks_prices(gate: GateRow) -> bool:
    """Its column is read, as every gate is asked and few have such a signal."""
    has_cost = any(signal["score"] == COST for signal in gate.policy.get("signals") or ())
    return has_cost and not gate.spec.get("prices")


async def settle_prices(database: Database, config: Config, gate: GateRow) -> None:
    """No migration can, as rates come from the operator's config and from litellm."""
    run_ids = {"baseline": gate.baseline_run_id, "candidate": gate.candidate_run_id}
    async with database.read() as session:
        runs = {role: await fetch(session, RunRow, id_) for role, id_ in run_ids.items() if id_}
    if any(COST in run.score_sources for run in runs.values()):  # A scorer gives it.
        return
    agents = {role: run.record.agent for role, run in runs.items()}
    tariffs = {role: await asyncio.to_thread(_tariff_of, agent, config) for role, agent in agents.items()}
    prices = GatePrices(**tariffs, share_a_cache=share_a_cache([*agents.values()]))
    async with database.write() as session:
        locked = await fetch(session, GateRow, gate.id, lock=True)
        if lacks_prices(locked):
            locked.spec = locked.record.replacing(prices=prices).stored()


def share_a_cache(agents: Sequence[Agent]) -> bool:
    if len(agents) < 2 or any(agent.logged for agent in agents):
        return False
    first, second = (agent.model_dump(exclude=_NO_PART_OF_THE_PROMPT) for agent in agents)
    return first == second


def _tariff_of(agent: Agent, config: Config) -> Tariff | None:
    if agent.endpoint is None or agent.endpoint in config.endpoints:
        return tariff_of(agent, config)
    return Tariff(agent.price.rates) if agent.price else None
