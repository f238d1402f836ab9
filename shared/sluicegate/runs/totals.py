"""A tally, as the API shows it."""

from collections.abc import Mapping

from sluicegate.core.values import JsonObject
from sluicegate.lanes.lifecycle import STOPPED_SECONDS
from sluicegate.resources import Counts, Usage
from sluicegate.resources.common import Spending
from sluicegate.store.plays.turns import TOKEN_DETAILS
from sluicegate.store.tables import GateRow, RunRow
from sluicegate.store.tallies import Tally
from sluicegate.telemetry.spans import trace_id_of


def counts_of(tally: Tally) -> Counts:
    counts = {
        status: int(tally[status]) for status in ("pending", "running", "scored", "errored", "cancelled")
    }
    return Counts(total=sum(counts.values()), **counts)


def usage_from(amounts: Mapping[str, float]) -> Usage:
    tally = Tally(amounts)
    users = Spending(**_figures(Tally(tally.under("user:")))) if tally["user:calls"] else None
    return Usage(**_figures(tally), simulated_user=users)


def _figures(tally: Tally) -> JsonObject:
    known = not tally["calls_without_tokens"]
    return {
        "calls": int(tally["calls"]),
        "input_tokens": int(tally["input_tokens"]) if known else None,
        "output_tokens": int(tally["output_tokens"]) if known else None,
        "total_tokens": int(tally["input_tokens"] + tally["output_tokens"]) if known else None,
        **{
            name: int(tally[name]) if tally[calls_with_it] == tally["calls"] else None
            for name, calls_with_it in TOKEN_DETAILS.items()
        },
        "cost_usd": None if tally["calls_without_cost"] else round(tally["cost_usd"], 10),
        "mean_latency_ms": round(tally["latency_ms"] / tally["calls"], 1) if tally["calls"] else None,
    }


def submitted_fields(row: RunRow | GateRow, *, episodes: Tally, spent: Tally) -> JsonObject:
    """The fields that runs and gates share."""
    copied = ("id", "error", "cause", "warnings", "labels", "spec", "created_by", "created_at", "finished_at")
    return {
        **{name: getattr(row, name) for name in copied},
        "status": "running" if row.status == "queued" and episodes["running"] else row.status,
        "counts": counts_of(episodes),
        "usage": usage_from(spent),
        "stopped_seconds": round(spent[STOPPED_SECONDS], 3),
        "trace_id": trace_id_of(row.traceparent),
    }
