"""Adds to a run or gate what its calls are waiting for."""

from sluicegate.backend import Backend
from sluicegate.resources import Gate
from sluicegate.waits import read_waits
from sluicegate_api.long_polls import Shown


async def with_waits(backend: Backend, shown: Shown) -> Shown:
    if not shown.ended and shown.status != "queued":
        owners: list[str | None] = [shown.id]
        if isinstance(shown, Gate):
            owners += [shown.baseline_run_id, shown.candidate_run_id, *(part.gate_id for part in shown.parts)]
        shown.waiting_for = await read_waits(backend.queue.redis, [*filter(None, owners)])
    return shown
