"""Checks an agent that is an app, and records which app it is."""

import asyncio
from collections.abc import Iterable

from sluicegate.agents.app_identity import identity_of
from sluicegate.agents.app_identity.ignored import ignored_digest
from sluicegate.agents.app_identity.notes import Notes
from sluicegate.agents.definitions import Definitions
from sluicegate.backend import Backend
from sluicegate.core.episode.body_templates import body_fields
from sluicegate.core.errors import InvalidInput
from sluicegate.specs.agent import MODEL_SETTINGS, Agent
from sluicegate.specs.app import CodeApp, UrlApp
from sluicegate.specs.requests import SpendingLimits
from sluicegate_api.planning.variables import check_variables
from sluicegate_api.urls import AllowedUrls


async def check_app(backend: Backend, agent: Agent, field: str) -> None:
    """Sets `agent.app_identity`. A setting without effect is refused: sides would differ only on paper."""
    if agent.app is None:
        return
    app = Definitions(backend.settings, backend.config).app(agent.app, field=f"{field}.app")
    if isinstance(agent.app, UrlApp):
        AllowedUrls(backend.settings).check(agent.app.url, f"{field}.app.url")
        check_variables(backend.settings, agent.app.variables, f"{field}.app.headers")
    if isinstance(app, CodeApp):
        if app.replaces and not agent.model:
            raise InvalidInput(
                f"is missing; the app `replaces` {app.replaces!r} with it", field=f"{field}.model"
            )
    else:
        _check_endpoint(app, agent, field)
    agent.app_identity = await asyncio.to_thread(
        identity_of, app, agent.app_identity, backend.settings, field=f"{field}.app"
    )
    if isinstance(app, CodeApp) and app.checkout is None:  # A checkout's are in its definition.
        digest = await asyncio.to_thread(ignored_digest, app, app.root, Notes(backend.settings))
        agent.app_identity.ignored_files = digest


def uncounted_call_warnings(agents: Iterable[Agent], limits: SpendingLimits) -> list[str]:
    """For an estimate, whose "at most" doesn't hold for an app."""
    has_budget = limits.max_total_tokens or limits.max_cost_usd
    if has_budget or not any(agent.app is not None and agent.model for agent in agents):
        return []
    return [
        "The estimate counts one model call a turn, and an app may make many. "
        "To bound its spending, set `max_total_tokens` or `max_cost_usd`."
    ]


def _check_endpoint(app: UrlApp, agent: Agent, field: str) -> None:
    takes_model = "model" in body_fields(app.body)
    if takes_model and not agent.model:
        raise InvalidInput("is missing, and the app's body names {model}", field=f"{field}.model")
    if agent.model and not takes_model:
        raise InvalidInput(
            "would never reach the app, whose body doesn't name {model}; add that, or leave the model out "
            "(on the command line, write the side as app:URL)",
            field=f"{field}.model",
        )
    if unused := [name for name in MODEL_SETTINGS if getattr(agent, name)]:
        raise InvalidInput(
            "has no effect on an app at a URL, which calls its model itself", field=f"{field}.{unused[0]}"
        )
