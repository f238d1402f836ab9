"""The agent's own usage in an episode, read from its turns.

An episode's stored totals won't do: they also hold plays that were given up.
"""

from collections.abc import Collection

from sluicegate.core.episode.pricing import Tokens
from sluicegate.core.scoring.pair_costs import PaidCall, total_cost
from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS
from sluicegate.core.values import JsonObject
from sluicegate.store.database import Session
from sluicegate.store.plays.app_usage import APP_LATENCY
from sluicegate.store.plays.turns import Play, plays_of, read_turns, usage_of


def agent_usage(play: Play) -> dict[str, float]:
    """A figure that any of its calls didn't report is left out."""
    calls, tokens = paid_calls(play), agent_tokens(play)
    has_tokens = tokens.input_tokens is not None and tokens.output_tokens is not None
    figures = {
        COST: total_cost([call.cost_usd for call in calls]),
        TOKENS: float((tokens.input_tokens or 0) + (tokens.output_tokens or 0)) if has_tokens else None,
        LATENCY: _latency(play),
    }
    return {name: value for name, value in figures.items() if value is not None}


def agent_tokens(play: Play) -> Tokens:
    """Over all of its calls. A count that any of them didn't report is unknown."""
    by_kind = zip(*(call.tokens for call in paid_calls(play)), strict=True)
    return Tokens(*(None if None in counts else sum(counts) for counts in by_kind))


def paid_calls(play: Play) -> list[PaidCall]:
    """The calls that gave the agent's replies. For a logged reply, that is the one made in service."""
    if logged := _logged(play):
        return [_paid_call(logged)]
    paid = (turn for turn in (*play.counted_calls, *play.replies) if turn.latency_ms is not None)
    return [_paid_call(turn.spend) for turn in paid]


def _paid_call(spend: JsonObject) -> PaidCall:
    tokens = Tokens(*map(spend.get, Tokens._fields))
    return PaidCall(tokens, spend.get("cost_usd"), spend.get("priced_by"), spend.get("service_tier"))


def _latency(play: Play) -> float | None:
    if logged := _logged(play):
        return logged.get("latency_ms")
    used = usage_of([*play.replies, *play.counted_calls])
    return (
        round(used.get(APP_LATENCY, used["latency_ms"]), 3) if used["calls"] or APP_LATENCY in used else None
    )


def _logged(play: Play) -> JsonObject | None:
    return next((turn.detail("logged") for turn in play.replies), None)


async def read_last_plays(session: Session, episode_ids: Collection[str]) -> dict[str, Play]:
    """Without messages, and of those episodes that have begun."""
    turns = await read_turns(session, episode_ids, with_messages=False)
    return {episode_id: plays_of(stored)[-1] for episode_id, stored in turns.items()}
