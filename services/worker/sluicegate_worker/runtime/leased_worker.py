"""arq's worker, with what it lacks: leases, fair shares, claims in batches, and patience with Redis.

arq polls its queue, runs each job, and retries or finishes it. Of those steps only the claim is replaced.
"""

import asyncio
import contextlib
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from datetime import UTC, datetime, timedelta
from typing import Any

import arq.worker
import structlog
from arq import Retry, Worker, cron, func
from arq.utils import timestamp_ms

from sluicegate.coordinator.pace import Pace
from sluicegate.core.errors import Unavailable
from sluicegate.queue.grouping import GroupingRedis
from sluicegate.queue.jobs import PLAY_EPISODE, Job, Queue, Room
from sluicegate.store.ids import new_id
from sluicegate_worker.runtime.slots import Slot

log = structlog.get_logger(__name__)

_MOST_HELD = 16
"""Times the concurrency: the bound on memory when many lanes only wait."""
_HAND_BACK_SECONDS = 5
_RETRY_SECONDS = 0.2
_OUTRUN_SECONDS = 0.01
"""The pause after another worker took the jobs that were due for this one."""
_HEALTH_SECONDS = 5
_SWEEP = "cron:sweep"
_SWEEP_SECONDS = 2
_CLOCK_JUMP = timedelta(seconds=3 * _SWEEP_SECONDS)

JobFunction = Callable[[Job, Slot], Awaitable[bool]]
"""Returns whether the job should be queued again."""


async def _skip_banner(*_arguments: object) -> None:
    """arq's first log line needs INFO, which the in-process Redis lacks and providers' ACLs often deny."""


vars(arq.worker)["log_redis_info"] = _skip_banner


class LeasedWorker(Worker):
    def __init__(self, queue: Queue, play: JobFunction, *, concurrency: int, lease_seconds: float) -> None:
        # SQL counts an episode's crashes, and each of its calls has a timeout.
        episodes = func(self._play_episode, name=PLAY_EPISODE, max_tries=sys.maxsize, timeout=timedelta(3650))
        # While its result is kept, a worker whose clock is behind doesn't queue the same sweep again.
        sweeps = cron(self._sweep, name=_SWEEP, second=set(range(0, 60, _SWEEP_SECONDS)), keep_result=61)
        super().__init__(
            [episodes],
            cron_jobs=[sweeps],
            redis_pool=GroupingRedis(queue.redis),
            job_serializer=queue.redis.job_serializer,
            job_deserializer=queue.redis.job_deserializer,
            keep_result=0,
            poll_delay=0,  # `_poll_iteration` pauses, and ends its pause when a slot is free.
            queue_read_limit=-1,  # Only jobs that were admitted for a free slot are due.
            health_check_interval=_HEALTH_SECONDS,
            handle_signals=False,
            timezone=UTC,
        )
        self.name = new_id("worker")
        self.concurrency = concurrency
        self.slots: dict[str, Slot] = {}
        """By job id, from the claim until the episode has been played."""
        self.polled_at = time.monotonic()
        self.redis_problem: str | None = None
        self._queue = queue
        self._play = play
        self._lease_seconds = lease_seconds
        self._playing: dict[str, Job] = {}
        self._leased_at: dict[str, float] = {}
        """By job id, from the claim until arq is through with it."""
        self._ended: set[str] = set()
        """Jobs that arq is through with, whose lanes have yet to hear of it."""
        self._renewing = asyncio.Lock()
        self._renewed_at = 0.0
        self._room = Room(0)
        self._due = 0
        self._is_polling = False
        self._wake = asyncio.Event()
        self._pace = Pace()

    async def main(self) -> None:
        self._is_polling = True
        try:
            await super().main()
        finally:
            # No episode goes on once nobody renews its lease.
            self._is_polling = False
            await cancel_all([*self.tasks.values(), *self.job_tasks.values()])
            for by_job in (self.tasks, self.slots, self._leased_at):
                by_job.clear()

    async def drain(self, seconds: float) -> None:
        """While `main` runs: claim no more, let the calls in flight finish, and hand everything back."""
        self.allow_pick_jobs = False
        for slot in self.slots.values():
            slot.drain()
        await _until(lambda: not self.slots, seconds)
        self.abort()
        await _until(lambda: not (self._leased_at or self._ended or self._due), _HAND_BACK_SECONDS)

    def abort(self) -> None:
        """Give up the calls in flight."""
        for slot in self.slots.values():
            slot.abort()

    async def _poll_iteration(self) -> None:
        self.polled_at = time.monotonic()
        pause = min(self._pace.seconds(), self._lease_seconds / 8)
        try:
            if self.polled_at - self._renewed_at > self._lease_seconds / 4:
                await self._renew()
            await self._admit()
            async with self._queue.reaching_redis():
                await super()._poll_iteration()
        except Unavailable as error:
            if self.redis_problem is None:
                log.warning("playing on without the queue", cause=str(error))
            self.redis_problem = str(error)
        else:
            self.redis_problem = None
            pause = _OUTRUN_SECONDS if self._due > 0 else pause
        self._due = 0
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await self._wake.wait()
        self._wake.clear()

    async def start_jobs(self, job_ids: list[bytes]) -> None:
        """arq's own claim takes five round trips a job, and loses a slot for good if one of them fails."""
        found = [
            id_ for id_ in map(bytes.decode, job_ids) if id_ not in self.tasks and id_ not in self._ended
        ]
        if self._due and found:
            asked_at = time.monotonic()
            for job_id in await self._queue.claim(self.name, self._lease_seconds, self._room, found):
                self._due -= 1
                self.slots[job_id], self._leased_at[job_id] = Slot(), asked_at
                self._start(job_id)
        for job_id in filter(_is_sweep, found):
            if await self._queue.claim_timed(self.name, self._lease_seconds, job_id):
                self._start(job_id)

    async def run_job(self, job_id: str, score: int) -> None:
        try:
            with contextlib.suppress(Unavailable):  # It goes back to its lane, or SQL refills the queue.
                async with self._queue.reaching_redis():
                    await super().run_job(job_id, score)
        finally:
            if self._leased_at.pop(job_id, None) is not None:
                self.slots.pop(job_id, None)
                self._ended.add(job_id)
                if len(self._leased_at) == len(self.slots):  # Jobs that end together are replaced together.
                    self._wake.set()

    async def finish_job(self, job_id: str, *outcome: Any, **options: Any) -> None:
        """Waits for a Redis that is away, and leaves alone a job that another worker has taken over."""
        async with self._renewing:  # A renewal that arrived later would bring the job back.
            is_ours = time.monotonic() - self._leased_at.get(job_id, 0) < self._lease_seconds / 2
        while self._is_polling:
            with contextlib.suppress(Unavailable):
                if is_ours or _is_sweep(job_id) or await self._queue.holder(job_id) in (None, self.name):
                    async with self._queue.reaching_redis():
                        await super().finish_job(job_id, *outcome, **options)
                return
            is_ours = False
            await asyncio.sleep(_RETRY_SECONDS)

    async def run_cron(self, n: datetime, delay: float, num_windows: int = 2) -> None:
        """After the host has slept or its clock was set, arq would make up for every sweep, or wait."""
        for job in self.cron_jobs:
            if job.next_run is not None and abs(job.next_run - n) > _CLOCK_JUMP:
                job.next_run = n
        await super().run_cron(n, delay, num_windows)

    def _start(self, job_id: str) -> None:
        self.tasks[job_id] = self.loop.create_task(self.run_job(job_id, timestamp_ms()))

    async def _play_episode(self, ctx: dict[Any, Any], *arguments: Any, **_options: Any) -> None:
        job = Job(*arguments)
        self._playing[job.episode_id] = job
        try:
            if not self.allow_pick_jobs or await self._play(job, self.slots[job.episode_id]):
                raise Retry
        finally:
            del self._playing[job.episode_id], self.slots[job.episode_id]

    async def _sweep(self, ctx: dict[Any, Any], *_arguments: Any, **_options: Any) -> None:
        with contextlib.suppress(Unavailable):
            await self._queue.sweep()

    async def _renew(self) -> None:
        async with self._renewing:
            if jobs := list(self._playing.values()):
                lost = set(await self._queue.renew(self.name, self._lease_seconds, jobs))
                for job_id in self._leased_at.keys() & {job.episode_id for job in jobs}:
                    self._leased_at[job_id] = -self._lease_seconds if job_id in lost else self.polled_at
                for job_id in self.slots.keys() & lost:
                    self.slots[job_id].abort()
        self._renewed_at = self.polled_at

    async def _admit(self) -> None:
        ended, self._room = list(self._ended), self._free_room()
        self._due = await self._queue.admit(self.name, self._lease_seconds, self._room, ended)
        self._ended.difference_update(ended)
        if ended or self._due:
            self._pace.quicken()

    def _free_room(self) -> Room:
        """Episodes that only wait lend their slots. A lane that lends may borrow only up to an even share."""
        held = len(self._leased_at)
        if not self.allow_pick_jobs:
            return Room(0)
        if held < self.concurrency:
            return Room(self.concurrency - held)
        waiting = [
            job.lane_id for id_, job in self._playing.items() if self.slots[id_].only_waits(self.polled_at)
        ]
        wanted = min(self.concurrency - held + len(waiting), self.concurrency * _MOST_HELD - held)
        if wanted <= 0:
            return Room(0)
        by_lane = Counter(job.lane_id for job in self._playing.values())
        share = self.concurrency // len(by_lane)
        return Room(wanted, {lane_id: max(0, share - by_lane[lane_id]) for lane_id in set(waiting)})


def _is_sweep(job_id: str) -> bool:
    return job_id.startswith(_SWEEP)


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.02)


async def cancel_all(tasks: Collection[asyncio.Task[None]]) -> None:
    """Returns once they have ended. One that swallows its cancellation, or hangs in cleanup, gets another."""
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=1)
