"""Adds to a run or gate what its calls are waiting for."""

import asyncio

from sluicegate.backend import Backend
from sluicegate.resources import Gate
from sluicegate_api.long_polls import Shown


async def with_waits(backend: Backend, shown: Shown) -> Shown:
    if not shown.ended and shown.status != "queued":
        from sluicegate.queue.waits import is_an_app_starting, read_waits  # It imports Redis's client.

        owners: list[str | None] = [shown.id]
        if isinstance(shown, Gate):
            owners += [shown.baseline_run_id, shown.candidate_run_id, *(part.gate_id for part in shown.parts)]
        redis, owner_ids = backend.queue.redis, [*filter(None, owners)]
        shown.waiting_for, shown.apps_starting = await asyncio.gather(
            read_waits(redis, owner_ids), is_an_app_starting(redis, owner_ids)
        )
    return shown
