"""What an agent's own calls used in one episode, as signals, scorers and exports name it."""

from collections.abc import Callable, Mapping

from sluicegate.core.episode.trajectory import Score, StopReason
from sluicegate.core.errors import EpisodeError
from sluicegate.core.text.wording import dollars, duration, whole

COST, TOKENS, LATENCY = "usage.cost", "usage.tokens", "usage.latency"
USAGE: dict[str, Callable[[float | None, str], str]] = {COST: dollars, TOKENS: whole, LATENCY: duration}
"""Each figure, with how its units are written: US dollars, tokens and milliseconds."""
USAGE_VERSION = "1"


def check_within(usage: Mapping[str, float], limits: Mapping[str, float], stop_reason: StopReason) -> Score:
    """An episode without an answer fails, since saying nothing is always quick and cheap."""
    if stop_reason not in (StopReason.DONE, StopReason.TURN_LIMIT):
        return Score(0, f"the agent gave no answer ({stop_reason})")
    if unknown := [name for name in limits if name not in usage]:
        raise EpisodeError(f"the episode's {unknown[0]} is unknown, as its calls didn't report it")
    over = [_excess(name, usage[name], limit) for name, limit in limits.items() if usage[name] > limit]
    return Score(float(not over), "; ".join(over) or None)


def _excess(name: str, used: float, limit: float) -> str:
    shown, allowed = (USAGE[name](figure, "") for figure in (used, limit))
    return f"{name} is {'just' if shown == allowed else f'{shown},'} over the limit of {allowed}"
