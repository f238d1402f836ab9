"""Checks whatever a request would call or pay for. Every path that can start spending goes through here."""

import asyncio

from sluicegate.backend import Backend
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.providers import check_agent, check_provider, has_price, needs_provider_check
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import RunSpec
from sluicegate_api.urls import AllowedUrls
from sluicegate_api.webhooks.receivers import check_callers_webhook


async def check_callable(backend: Backend, agent: Agent, field: str) -> None:
    check_agent(agent, backend.config, field=field)
    if agent.api_key_env is not None and backend.settings.api_keys is not None:
        raise InvalidInput(
            "is refused on a server with API keys; use an endpoint from the operator's config",
            field=f"{field}.api_key_env",
        )
    if agent.base_url is not None:
        AllowedUrls(backend.settings).check(agent.base_url, f"{field}.base_url")
    if needs_provider_check(agent, backend.config):
        await asyncio.to_thread(check_provider, agent, field=field)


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
    check_callers_webhook(backend.settings, spec.webhook)
    if plays and spec.environment and isinstance(url := spec.environment.options.get("url"), str):
        AllowedUrls(backend.settings).check(url, "environment.options.url")
    agents = {field: spec.agent} if plays else {}
    agents |= {
        f"scorers.{n}.agent": scorer.agent for n, scorer in enumerate(spec.scorers) if scorer.type == "judge"
    }
    for where, agent in agents.items():
        await check_callable(backend, agent, where)
        if max_cost_usd is not None and not await asyncio.to_thread(has_price, agent, backend.config):
            raise InvalidInput(
                f"can't be enforced, as the price of {agent.model!r} is unknown; set {where}.price",
                field="limits.max_cost_usd",
            )
