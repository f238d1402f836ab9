"""arq's worker, with leased claims.

Stock arq leaves running jobs in its queue and scans them on every poll, gives a dead worker's jobs back only
after their whole timeout, and exits when Redis restarts. This subclass replaces its polling.
"""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from typing import Any

import structlog
from arq.worker import Worker, func

from sluicegate.core.errors import Unavailable
from sluicegate.queue import Job, Queue
from sluicegate.scheduling.pace import Pace
from sluicegate.store.ids import new_id
from sluicegate_worker.runtime.slots import Slot

log = structlog.get_logger(__name__)

_MOST_HELD = 16
"""Times the concurrency: the bound on memory when many lanes only wait."""
_HAND_BACK_SECONDS = 5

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
        self._playing: set[asyncio.Task[None]] = set()
        self._claiming = False
        self._wake = asyncio.Event()
        self._pace = Pace()

    async def main(self) -> None:
        try:
            while True:
                await self._poll_iteration()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(self._pace.seconds(), self._lease_seconds / 8)):
                        await self._wake.wait()
                self._wake.clear()
        finally:
            # No episode goes on once nobody renews its lease.
            await cancel_all(self._playing)

    async def drain(self, seconds: float) -> None:
        """While `main` runs: claim no more, let the calls in flight finish, and hand everything back."""
        self.allow_pick_jobs = False
        for slot in self.slots.values():
            slot.drain()
        await self._until(lambda: not self.slots, seconds)
        self.abort()
        await self._until(lambda: not (self.slots or self._finished or self._claiming), _HAND_BACK_SECONDS)

    def abort(self) -> None:
        """Give up the calls in flight."""
        for slot in self.slots.values():
            slot.abort()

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
                    slot.abort()
        self._renewed_at = self.polled_at

    async def _exchange(self) -> None:
        finished = dict(self._finished)
        wanted, at_most = self._room()
        self._claiming = wanted > 0
        claimed = await self._queue.exchange(
            self.name,
            self._lease_seconds,
            done=[job for job, again in finished.items() if not again],
            handed_back=[job for job, again in finished.items() if again],
            wanted=wanted,
            at_most=at_most,
        )
        if finished or claimed:
            self._pace.quicken()
        for job in finished:
            del self._finished[job]
        for job in claimed:
            if job in self.slots:
                continue  # Its lease ran out while this worker was held up, and came straight back.
            if self.allow_pick_jobs:
                slot = self.slots[job] = Slot()
                task = self.loop.create_task(self._run(job, slot))
                self._playing.add(task)
                task.add_done_callback(self._playing.discard)
            else:
                self._finished[job] = True

    def _room(self) -> tuple[int, dict[str, int]]:
        """Episodes that only wait lend their slots. A lane that lends may borrow only up to an even share."""
        held = len(self.slots)
        if not self.allow_pick_jobs:
            return 0, {}
        if held < self.max_jobs:
            return self.max_jobs - held, {}
        waiting = [job.lane_id for job, slot in self.slots.items() if slot.only_waits(self.polled_at)]
        wanted = min(self.max_jobs - held + len(waiting), self.max_jobs * _MOST_HELD - held)
        if wanted <= 0:
            return 0, {}
        by_lane = Counter(job.lane_id for job in self.slots)
        share = self.max_jobs // len(by_lane)
        return wanted, {lane_id: max(0, share - by_lane[lane_id]) for lane_id in set(waiting)}

    async def _run(self, job: Job, slot: Slot) -> None:
        try:
            self._finished[job] = await self.functions["play_episode"].coroutine(self.ctx, job, slot)
        except Exception:
            # Its lease runs out, which counts as a crash, so this can't go on for ever.
            log.exception("an episode could not be ended", episode_id=job.episode_id)
        finally:
            del self.slots[job]
            self._wake.set()


async def cancel_all(tasks: Collection[asyncio.Task[None]]) -> None:
    """Returns once they have ended. One that swallows its cancellation, or hangs in cleanup, gets another."""
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=1)
