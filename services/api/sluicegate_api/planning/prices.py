"""Settles the rates by which a gate prices its sides, and refuses sides that can't be priced alike."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sluicegate.agents.providers import has_price, states_its_cost, tariff_of
from sluicegate.backend import Backend
from sluicegate.core.case import Case
from sluicegate.core.episode.pricing import Tariff
from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.pair_costs import GatePrices
from sluicegate.core.scoring.usage import COST
from sluicegate.gates.playing.prices import share_a_cache
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import GateSpec, Workload
from sluicegate.store.plays.turns import STATED_COSTS
from sluicegate.store.tables import RunRow
from sluicegate.store.tallies import read_tally
from sluicegate_api.planning.logged import logged_price, logged_tariff, states_costs


class _Priced(NamedTuple):
    agent: Agent
    tariff: Tariff | None
    states_costs: bool


async def plan_prices(
    backend: Backend,
    spec: GateSpec,
    agents: Mapping[str, Agent],
    runs: Mapping[str, RunRow],
    cases: Sequence[Case],
    workload: Workload | None,
) -> GatePrices | None:
    """`agents` have yet to play, and `runs` are stored; both are by role."""
    signals = [signal for signal in spec.policy.signals or () if signal.score == COST]
    scorers = [scorer.name for scorer in workload.scorers] if workload else []
    if not signals or COST in scorers or any(COST in run.score_sources for run in runs.values()):
        return None
    sides = {role: await _of_run(backend, run, cases) for role, run in runs.items()}
    for role, agent in agents.items():
        sides[role] = await asyncio.to_thread(_of_agent, backend, agent, cases)
    if not all(signal.advisory for signal in signals):
        _require_one_method(sides, runs)
        await require_prices(backend, agents, cases)
    tariffs = {role: side.tariff for role, side in sides.items()}
    begin_alike = not spec.baseline_options.keys() - {"user"}
    is_shared = begin_alike and share_a_cache([side.agent for side in sides.values()])
    return GatePrices(**tariffs, share_a_cache=is_shared)


async def require_prices(backend: Backend, agents: Mapping[str, Agent], cases: Sequence[Case]) -> None:
    """`agents` are by field. A logged one without a price or stated costs gets that of its log's model."""
    for field, agent in agents.items():
        if agent.logged and agent.price is None and cases:
            if states_costs(cases):
                continue
            agent.price = await asyncio.to_thread(logged_price, cases)
        if not await asyncio.to_thread(has_price, agent, backend.config):
            raise _unknown_price(agent, field)


def _of_agent(backend: Backend, agent: Agent, cases: Sequence[Case]) -> _Priced:
    """May import litellm, which takes seconds."""
    if agent.logged and agent.price is None and cases:
        return _Priced(agent, logged_tariff(cases), states_costs(cases))
    return _Priced(agent, tariff_of(agent, backend.config), states_its_cost(agent, backend.config))


async def _of_run(backend: Backend, run: RunRow, cases: Sequence[Case]) -> _Priced:
    agent = run.record.agent
    if agent.endpoint is None or agent.endpoint in backend.config.endpoints:
        side = await asyncio.to_thread(_of_agent, backend, agent, cases)
    else:  # The endpoint has left the config, and its prices with it.
        side = _Priced(agent, Tariff(agent.price.rates) if agent.price else None, states_costs=False)
    async with backend.database.read() as session:
        tally = await read_tally(session, run.source_run_id or run.id)
    return side._replace(states_costs=side.states_costs or tally[STATED_COSTS] > 0)


def _require_one_method(sides: Mapping[str, _Priced], runs: Mapping[str, RunRow]) -> None:
    if all(side.states_costs for side in sides.values()):
        return
    for role, side in sorted(sides.items(), key=lambda item: (item[1].states_costs, item[0])):
        if side.tariff is not None:
            continue
        if side.states_costs:
            remedy = "play it again with a price" if role in runs else "set its price"
            raise InvalidInput(
                f"{COST} must price both sides alike, but only {side.agent.name!r} has its costs stated by "
                f"its provider, and its rates are unknown; {remedy}, or go by usage.tokens",
                field=f"{role}.run" if role in runs else f"{role}.price",
            )
        if role in runs:
            raise InvalidInput(
                f"{COST} can't be measured, as this run's price is unknown; go by usage.tokens",
                field=f"{role}.run",
            )
        raise _unknown_price(side.agent, role)


def _unknown_price(agent: Agent, field: str) -> InvalidInput:
    return InvalidInput(
        f"{COST} can't be measured, as the price of {agent.name!r} is unknown; set it, or go by tokens",
        field=f"{field}.price",
    )
