"""The agent's own usage in an episode, read from its turns.

An episode's stored totals won't do: they hold plays that were given up, and those of 0.1.0 don't tell the
agent's calls from a judge's.
"""

from collections.abc import Collection

from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS
from sluicegate.core.values import JsonObject
from sluicegate.store.app_usage import APP_LATENCY
from sluicegate.store.database import Session
from sluicegate.store.turns import Play, plays_of, read_turns, usage_of


def agent_usage(play: Play) -> dict[str, float]:
    """A figure that any of its calls didn't report is left out."""
    if logged := next((turn.detail("logged") for turn in play.replies), None):
        return _in_service(logged)
    used = usage_of([*play.replies, *play.app_calls])
    figures = {}
    if used["calls"] and not used["calls_without_cost"]:
        figures[COST] = round(used["cost_usd"], 12)
    if used["calls"] and not used["calls_without_tokens"]:
        figures[TOKENS] = float(used["input_tokens"] + used["output_tokens"])
    if used["calls"] or APP_LATENCY in used:
        figures[LATENCY] = round(used.get(APP_LATENCY, used["latency_ms"]), 3)
    return figures


def _in_service(logged: JsonObject) -> dict[str, float]:
    tokens = logged.get("input_tokens"), logged.get("output_tokens")
    figures = {
        COST: logged.get("cost_usd"),
        TOKENS: None if None in tokens else float(sum(filter(None, tokens))),
        LATENCY: logged.get("latency_ms"),
    }
    return {name: value for name, value in figures.items() if value is not None}


async def read_agent_usage(session: Session, episode_ids: Collection[str]) -> dict[str, dict[str, float]]:
    """Of those episodes that have begun."""
    turns = await read_turns(session, episode_ids, with_messages=False)
    return {episode_id: agent_usage(plays_of(stored)[-1]) for episode_id, stored in turns.items()}
