"""Checks whatever a request would call or pay for. Every path that can start spending goes through here."""

import asyncio
from collections.abc import Mapping

from sluicegate.agents.providers import check_agent, check_provider, has_price, needs_provider_check
from sluicegate.backend import Backend
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import profile_of
from sluicegate.specs.agent import Agent
from sluicegate.specs.records import RunRecord
from sluicegate.specs.requests import Workload
from sluicegate_api.planning.apps import check_app
from sluicegate_api.planning.variables import check_variables
from sluicegate_api.urls import AllowedUrls
from sluicegate_api.webhooks.receivers import check_callers_webhook

_ONLY_UNDER_TEST = "can be the agent under test, but no other part; name a model"


async def check_callable(backend: Backend, agent: Agent, field: str) -> None:
    if agent.logged:
        raise InvalidInput("logged replies can't serve new requests; name a model or an app", field=field)
    await check_app(backend, agent, field)
    check_agent(agent, backend.config, field=field)
    if agent.api_key_env is not None:
        check_variables(backend.settings, [agent.api_key_env], f"{field}.api_key_env")
    if agent.base_url is not None:
        AllowedUrls(backend.settings).check(agent.base_url, f"{field}.base_url")
    if needs_provider_check(agent, backend.config):
        await asyncio.to_thread(check_provider, agent, field=field)


async def check_spending(
    backend: Backend,
    workload: Workload,
    environment: JsonObject,
    agents: Mapping[str, Agent],
    max_cost_usd: float | None,
) -> None:
    """`agents` are those that play, by field. A rescoring has none, so only its judges are called."""
    check_callers_webhook(backend.settings, workload.webhook)
    if agents:
        profile = profile_of(backend.registry.environment(environment["name"]))
        if profile.has_actions and not profile.environment.takes_replies:
            _refuse_apps(
                agents,
                f"can't play {environment['name']}, which hands out actions; apps play answer and chat",
            )
        for option, url in profile.urls(environment["options"]).items():
            AllowedUrls(backend.settings).check(url, f"environment.options.{option}")
        options = await asyncio.to_thread(profile.read_options, environment["options"])
        for option, names in profile.variables(options).items():
            check_variables(backend.settings, names, f"environment.options.{option}")
        its_own = profile.agents(options)
        others = {f"environment.options.{name}": agent for name, agent in its_own.items()}
        _require_models(others)
        agents = {**agents, **others}
    judges = {
        f"scorers.{position}.{field}": agent
        for position, scorer in enumerate(workload.scorers)
        for field, agent in scorer.agents.items()
    }
    _require_models(judges)
    for field, agent in {**agents, **judges}.items():
        if agent.logged:
            continue
        await check_callable(backend, agent, field)
        if max_cost_usd is not None and not await asyncio.to_thread(has_price, agent, backend.config):
            raise InvalidInput(
                f"can't be enforced, as the price of {agent.name!r} is unknown; set {field}.price",
                field="limits.max_cost_usd",
            )


async def check_stored_run(
    backend: Backend, record: RunRecord, max_cost_usd: float | None, field: str | None
) -> None:
    """`field` names its agent, if that is to play."""
    spec = record.request()
    agents = {field: spec.agent} if field else {}
    await check_spending(backend, spec, record.environment.model_dump(), agents, max_cost_usd)


def _require_models(agents: Mapping[str, Agent]) -> None:
    _refuse_apps(agents, _ONLY_UNDER_TEST)
    for field, agent in agents.items():
        if agent.logged:
            raise InvalidInput(f"a log {_ONLY_UNDER_TEST}", field=f"{field}.logged")


def _refuse_apps(agents: Mapping[str, Agent], why: str) -> None:
    for field, agent in agents.items():
        if agent.app is not None:
            raise InvalidInput(f"an app {why}", field=f"{field}.app")
