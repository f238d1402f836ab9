"""What scheduling a run and a gate have in common.

A scheduler remembers only how far it has got. A new one finds that out from SQL, and two at once do no harm.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from sluicegate.lanes.lifecycle import mark_running, settle_run
from sluicegate.lanes.state import RunState, episodes_with_status, lane_concurrency
from sluicegate.queue.jobs import Depth, Job, Queue
from sluicegate.store.database import Database
from sluicegate.store.tallies import Tally, fold_tally

WINDOW = 1000
"""The most episodes of one lane that wait in Redis."""
_FOLD_FROM_ROWS = 20
_REST_SECONDS = 1.0


class Progress(Enum):
    WAITING = auto()
    MORE = auto()
    """There is more to do right away, after the other lanes have had their turn."""
    HANDED_ON = auto()
    """The lane has come to a step that another kind of scheduler takes."""
    ENDED = auto()


class Scheduler(ABC):
    def __init__(self, lane_id: str, database: Database, queue: Queue, orphan_seconds: float) -> None:
        """Running episodes that Redis has forgotten are left to their workers for `orphan_seconds`."""
        self.lane_id = lane_id
        self._database = database
        self._queue = queue
        self._orphan_seconds = orphan_seconds
        self._concurrency: int | None = None
        self.rests_until = 0.0
        self._enough_ready = self._enough_left = 0

    @abstractmethod
    async def advance(self, *, requeue_lost: bool) -> Progress:
        """With `requeue_lost`, it also puts back whatever Redis has lost."""

    async def can_wait(self) -> bool:
        """Whether the lane's workers lose nothing if its news is left until `rests_until`."""
        if time.monotonic() >= self.rests_until:
            return False
        depth = await self._queue.depth(self.lane_id)
        return depth.ready > self._enough_ready or depth.ready + depth.leased > self._enough_left

    async def _rest(self, enough_ready: int | None) -> None:
        """While more than `enough_ready` jobs wait, or nearly all that were offered are still to end.

        `None` says that there is no more to offer, so that only the last to end is urgent.
        """
        self._enough_ready = self._enough_left = 0
        if enough_ready is not None:
            depth = await self._queue.depth(self.lane_id)
            self._enough_ready, self._enough_left = enough_ready, (depth.ready + depth.leased) * 7 // 8
        self.rests_until = time.monotonic() + _REST_SECONDS

    async def _keep_books(self, runs: Sequence[RunState], tallies: Mapping[str, Tally]) -> None:
        """End the runs that are through, and keep the tallies short."""
        through = [run.id for run in runs if not tallies[run.id].unfinished]
        long = [owner_id for owner_id, tally in tallies.items() if tally.rows >= _FOLD_FROM_ROWS]
        for run_id in through:
            async with self._database.write() as session:
                await settle_run(session, run_id)
        for owner_id in long:
            async with self._database.write() as session:
                await fold_tally(session, owner_id)

    async def _read_concurrency(self) -> int | None:
        async with self._database.read() as session:
            return await lane_concurrency(session, self.lane_id)

    async def _look_at_queue(
        self, runs: Sequence[RunState], tallies: Mapping[str, Tally], *, requeue_lost: bool
    ) -> Depth:
        depth = await self._queue.depth(self.lane_id)
        if depth.leased and any(run.status == "queued" for run in runs):
            async with self._database.write() as session:
                await mark_running(session, self.lane_id)
        # After Redis has lost the lane, what is still running must count before anything more is offered.
        check = requeue_lost or depth.cap < 0
        if check and sum(tallies[run.id]["running"] for run in runs) > depth.leased:
            async with self._database.read() as session:
                running = [
                    Job(self.lane_id, run.id, episode_id)
                    for run in runs
                    for _, episode_id in await episodes_with_status(session, run.id, "running")
                ]
            await self._queue.hold_for_owners(self._orphan_seconds, running)
        if check:
            self._concurrency = await self._read_concurrency()
            if depth.cap != (self._concurrency or 0):
                await self._queue.offer(self.lane_id, self._concurrency, ())
        return depth
