"""arq's worker, with leased claims.

Stock arq leaves running jobs in its queue and scans them on every poll, gives a dead worker's jobs back only
after their whole timeout, and exits when Redis restarts. This subclass replaces its polling.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any

import structlog
from arq.worker import Worker, func

from sluicegate.core.errors import Unavailable
from sluicegate.queue import Job, Queue
from sluicegate.store.ids import new_id
from sluicegate_worker.slots import Slot

log = structlog.get_logger(__name__)

_MOST_HELD = 16
"""Times the concurrency: the bound on memory when many lanes only wait."""

JobFunction = Callable[[Job, Slot], Awaitable[bool]]
"""Returns whether the job should be queued again."""


class LeasedWorker(Worker):
    def __init__(self, queue: Queue, play: JobFunction, *, concurrency: int, lease_seconds: float) -> None:
        async def play_episode(ctx: dict[Any, Any], *arguments: Any, **_options: Any) -> bool:
            return await play(*arguments)

        super().__init__(
            [func(play_episode, name="play_episode")],
            redis_pool=queue.redis,
            max_jobs=concurrency,
            poll_delay=0.1,
            handle_signals=False,
        )
        self.name = new_id("worker")
        self.slots: dict[Job, Slot] = {}
        self.polled_at = time.monotonic()
        self.redis_problem: str | None = None
        self._queue = queue
        self._lease_seconds = lease_seconds
        self._renewed_at = 0.0
        self._finished: dict[Job, bool] = {}
        self._wake = asyncio.Event()

    async def main(self) -> None:
        while True:
            await self._poll_iteration()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.poll_delay_s):
                    await self._wake.wait()
            self._wake.clear()

    async def drain(self, seconds: float) -> None:
        """While `main` runs: claim no more, let the calls in flight finish, and hand everything back."""
        self.allow_pick_jobs = False
        for slot in self.slots.values():
            slot.drain()
        await self._until(lambda: not self.slots, seconds)
        for slot in self.slots.values():
            slot.abort()
        await self._until(lambda: not self.slots and not self._finished, 5)

    async def _until(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    async def _poll_iteration(self) -> None:
        self.polled_at = time.monotonic()
        try:
            if self.polled_at - self._renewed_at > self._lease_seconds / 4:
                await self._renew()
            await self._exchange()
        except Unavailable as error:
            if self.redis_problem is None:
                log.warning("playing on without the queue", cause=str(error))
            self.redis_problem = str(error)
        else:
            self.redis_problem = None

    async def _renew(self) -> None:
        if self.slots:
            for job in await self._queue.renew(self.name, self._lease_seconds, list(self.slots)):
                if slot := self.slots.get(job):
                    slot.lease_lost = True
                    slot.abort()
        self._renewed_at = self.polled_at

    async def _exchange(self) -> None:
        finished = dict(self._finished)
        wanted, waiting_lanes = self._room()
        claimed = await self._queue.exchange(
            self.name,
            self._lease_seconds,
            done=[job for job, again in finished.items() if not again],
            handed_back=[job for job, again in finished.items() if again],
            wanted=wanted,
            passing_over=waiting_lanes,
        )
        for job in finished:
            del self._finished[job]
        for job in claimed:
            if job in self.slots:
                continue  # Its lease ran out while this worker was held up, and came straight back.
            if self.allow_pick_jobs:
                slot = self.slots[job] = Slot()
                slot.task = self.loop.create_task(self._run(job, slot))
                slot.task.add_done_callback(lambda _, job=job: self._vacate(job))  # type: ignore[misc]
            else:
                self._finished[job] = True

    def _room(self) -> tuple[int, set[str]]:
        """Episodes that only wait lend their slots to other lanes."""
        held = len(self.slots)
        if not self.allow_pick_jobs:
            return 0, set()
        if held < self.max_jobs:
            return self.max_jobs - held, set()
        waiting = [job.lane_id for job, slot in self.slots.items() if slot.only_waits(self.polled_at)]
        return max(0, min(self.max_jobs - held + len(waiting), self.max_jobs * _MOST_HELD - held)), set(
            waiting
        )

    async def _run(self, job: Job, slot: Slot) -> None:
        try:
            self._finished[job] = await self.functions["play_episode"].coroutine(self.ctx, job, slot)
        except Exception:
            # Its lease runs out, which counts as a crash, so this can't go on for ever.
            log.exception("an episode could not be ended", episode_id=job.episode_id)

    def _vacate(self, job: Job) -> None:
        task = self.slots.pop(job).task
        if task is not None and task.cancelled():
            self._finished[job] = True
        self._wake.set()
