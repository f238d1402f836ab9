"""A lane's limits on tokens and cost, checked against what the whole fleet has stored.

The parts of a gate are lanes that share one.
"""

import asyncio
from collections.abc import Collection

from sluicegate.core.causes import Cause, CauseCode, Failure
from sluicegate.specs.requests import SpendingLimits
from sluicegate.store.database import Database
from sluicegate.store.tallies import Tally, read_tallies


class Budget:
    def __init__(self, database: Database, lane_ids: Collection[str], limits: SpendingLimits) -> None:
        self.is_limited = limits.max_total_tokens is not None or limits.max_cost_usd is not None
        self._database = database
        self._lane_ids = lane_ids
        self._limits = limits
        self._next_reading: asyncio.Task[Tally] | None = None

    async def why_spent(self) -> Failure | None:
        """Why no further call may be made. Episodes that ask together share one query."""
        if self._next_reading is None:
            self._next_reading = asyncio.create_task(self._read())
        spent = await asyncio.shield(self._next_reading)
        tokens, cost = self._limits.max_total_tokens, self._limits.max_cost_usd
        if spent["calls_without_tokens"] or (cost is not None and spent["calls_without_cost"]):
            message = "a model doesn't report what it uses, so the limit can't be enforced; retry without it"
            return Failure(message, Cause(code=CauseCode.USAGE_UNKNOWN, path="limits"))
        if tokens is not None and spent["input_tokens"] + spent["output_tokens"] >= tokens:
            return _spent("max_total_tokens", tokens)
        if cost is not None and spent["cost_usd"] >= cost:
            return _spent("max_cost_usd", cost)
        return None

    async def _read(self) -> Tally:
        # Whoever asks from now on may have stored something that this query doesn't see.
        self._next_reading = None
        async with self._database.read() as session:
            tallies = await read_tallies(session, self._lane_ids)
        spent = Tally()
        for tally in tallies.values():
            spent.add(tally)
        return spent


def _spent(limit: str, amount: float) -> Failure:
    cause = Cause.of(CauseCode.BUDGET_SPENT, limit=limit, amount=amount).at(f"limits.{limit}")
    return Failure(
        f"the budget is spent ({limit} is {amount:.15g}); retry with a higher limit to go on", cause
    )
