"""What the views share: colours, cells, and showing one thing or a list."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel

from sluicegate.core.text.json_text import as_text
from sluicegate.core.text.wording import count, dollars, shortened
from sluicegate.resources import Estimate, Usage
from sluicegate.wording.cases import action_text
from sluicegate_cli.output.terminal import Part, Screen, err, out, print_json

Item = TypeVar("Item", bound=BaseModel)

_COLOURS = {
    **dict.fromkeys(("approve", "completed", "scored", "better"), "green"),
    **dict.fromkeys(("block", "failed", "errored", "worse"), "red"),
    **dict.fromkeys(("inconclusive", "cancelled"), "yellow"),
}


def colour(state: str) -> str:
    return _COLOURS.get(state, "cyan")


def coloured(state: str) -> Part:
    return state, colour(state)


def errored(number: int) -> Part:
    return f"{number:,}", "red" if number else ""


def when(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def short(value: Any, most: int | None) -> str:
    return shortened(as_text(value), most)


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {number:,}" for name, number in counts.items())


def served(models: Mapping[str, int]) -> str:
    """With the number of replies, where there are several models."""
    return ", ".join(name if len(models) == 1 else f"{name} ({models[name]:,})" for name in models)


def agent_name(name: str, agent: Mapping[str, Any] | None = None) -> str:
    is_served = agent and (agent.get("base_url") or agent.get("endpoint"))
    return f"{name} (scripted, not a model)" if name.startswith("scripted/") and not is_served else name


def action(step_action: Mapping[str, Any], most: int | None) -> str:
    return short(action_text(step_action), most)


def spending(usage: Usage, none: str = "no calls") -> str:
    if not usage.calls:
        return none
    if usage.total_tokens == 0 and usage.cost_usd == 0:
        return f"{count(usage.calls, 'call')}, no tokens, no cost"
    tokens = "tokens unknown" if usage.total_tokens is None else count(usage.total_tokens, "token")
    parts = {
        "cached": usage.cached_tokens,
        "written to the cache": usage.cache_write_tokens,
        "reasoning": usage.reasoning_tokens,
    }
    if of_them := ", ".join(f"{number:,} {kind}" for kind, number in parts.items() if number):
        tokens += f" ({of_them})"
    cost = "cost unknown" if usage.cost_usd is None else dollars(usage.cost_usd)
    return f"{count(usage.calls, 'call')}, {tokens}, {cost}"


def show_estimate(screen: Screen, estimate: Estimate) -> None:
    most = f"at most {count(estimate.max_episodes, 'episode')} and {count(estimate.max_calls, 'call')}"
    screen.line(f"{count(estimate.cases, 'case')}: {most if estimate.max_episodes else 'nothing to play'}.")
    if estimate.match:
        screen.line(f"Match: {estimate.match}.")


def show_one(item: Item, show: Callable[[Item], object], *, as_json: bool) -> None:
    if as_json:
        print_json(item.model_dump(mode="json"))
    else:
        show(item)


def show_list(
    items: Iterable[Item],
    noun: str,
    header: Sequence[str],
    row: Callable[[Item], Sequence[Part]],
    *,
    limit: int,
    as_json: bool,
) -> None:
    found = list(islice(items, min(limit, 10**9) + 1))
    if as_json:
        print_json([item.model_dump(mode="json") for item in found[:limit]])
    elif found:
        out.table(header, map(row, found[:limit]))
    else:
        err.line(f"No {noun} found.")
    if len(found) > limit:
        err.line((f"These are the first {limit:,}; --limit shows more.", "dim"))
