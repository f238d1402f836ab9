"""What a gate on cost or speed needs of its sides."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence

from sluicegate.backend import Backend
from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.signals import checks_answers, signals_of
from sluicegate.core.scoring.usage import COST, LATENCY, USAGE, USAGE_VERSION
from sluicegate.core.values import JsonObject
from sluicegate.providers import has_price
from sluicegate.specs.agent import Agent
from sluicegate.store.tables import RunRow
from sluicegate.store.tallies import read_tally
from sluicegate_api.planning.logged import logged_price

USAGE_SOURCE: JsonObject = {"scorer": "usage", "version": USAGE_VERSION, "settings": {}, "gateable": True}


def with_usage(sources: Mapping[str, JsonObject]) -> dict[str, JsonObject]:
    """A run's score sources, and the usage that any run has."""
    return {**dict.fromkeys(USAGE, USAGE_SOURCE), **sources}


async def require_prices(backend: Backend, agents: Mapping[str, Agent], cases: Sequence[Case]) -> None:
    """`agents` are by field. A logged one without a price gets that of its log's model."""
    for field, agent in agents.items():
        if agent.logged and agent.price is None and cases:
            agent.price = await asyncio.to_thread(logged_price, cases)
        if not await asyncio.to_thread(has_price, agent, backend.config):
            raise InvalidInput(
                f"{COST} can't be measured, as the price of {agent.name!r} is unknown; "
                "set it, or go by tokens",
                field=f"{field}.price",
            )


async def require_costs(backend: Backend, runs: Mapping[str, RunRow]) -> None:
    """Refuse a stored run that was played without a price."""
    for role, run in runs.items():
        async with backend.database.read() as session:
            tally = await read_tally(session, run.id)
        if COST not in run.score_sources and 0 < tally["calls"] == tally["calls_without_cost"]:
            raise InvalidInput(
                f"{COST} can't be measured, as this run's price was unknown; go by usage.tokens",
                field=f"{role}.run",
            )


def usage_warnings(policy: Policy, earlier: Sequence[str]) -> Iterator[str]:
    """`earlier` are the roles of the sides that aren't played now."""
    usage = [signal for signal in signals_of(policy) if signal.is_usage]
    if earlier and any(signal.score == LATENCY for signal in usage):
        yield (
            f"The {earlier[0]}'s latency was measured at another time, so a change in it may come from "
            "load or hardware. Play both sides in one gate to compare it."
        )
    if any(not signal.advisory for signal in usage) and not checks_answers(policy):
        yield (
            "No signal checks the answers on every case, so a candidate that is cheaper or quicker because "
            "it answers worse would be approved. Add one, such as --signal task."
        )
