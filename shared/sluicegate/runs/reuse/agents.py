"""Which stored runs were played by the same agent, or by the same model."""

from datetime import datetime
from typing import Any

from sqlmodel import col, select

from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent
from sluicegate.specs.deployments import CHECK_FOR_DRIFT, WATCH_LABEL
from sluicegate.store.database import Session
from sluicegate.store.tables import RunRow

_ROUTE = ("model", "base_url", "endpoint", "via")


def has_known_code(agent: Agent) -> bool:
    """It is an app whose files were read, so no other code can pass for it."""
    known = agent.app_identity
    return known is not None and known.runs_on_worker and known.files is not None


def can_be_recognised(agent: Agent) -> bool:
    """Code whose files nobody read needs a `version`. A log costs nothing to play again."""
    known = agent.app_identity
    if known is not None and known.runs_on_worker:
        return known.files is not None or known.version is not None
    return not agent.logged


def essence_of(agent: JsonObject) -> JsonObject:
    """Equal for the same agent. Code is known by its files, whatever its folder and its name."""
    return agent | {"app": None} if agent.get("app_identity", {}).get("files") else agent


def route_of(agent: JsonObject) -> tuple[object, ...]:
    """Agents with the same route have their calls answered by the same model."""
    return tuple(agent.get(name) for name in _ROUTE)


async def runs_of_agent(session: Session, agent: JsonObject, since: datetime) -> list[RunRow]:
    """Those that may have played since then, the newest first.

    A check for drift is left out: it may have met a bad spell, which would flatter any candidate.
    """
    is_no_check = col(RunRow.labels)[WATCH_LABEL].as_string().is_distinct_from(CHECK_FOR_DRIFT)
    query = select(RunRow).where(*asking_same_model(agent, since), is_no_check)
    if files := agent.get("app_identity", {}).get("files"):
        query = query.where(col(RunRow.spec)[("agent", "app_identity", "files")].as_string() == files)
    runs, essence = await session.exec(query.order_by(col(RunRow.id).desc())), essence_of(agent)
    return [run for run in runs if essence_of(run.record.agent_json) == essence]


def asking_same_model(agent: JsonObject, since: datetime) -> list[Any]:
    """Conditions on runs."""
    ended, stored = col(RunRow.finished_at), col(RunRow.spec)
    same_route = (stored[("agent", name)].as_string() == agent.get(name) for name in _ROUTE)
    return [col(RunRow.judging).is_(None), ended.is_(None) | (ended >= since), *same_route]
