"""Queues a run's episodes, in order."""

from sluicegate.lanes.lifecycle import APP_NEVER_CALLED, halt_run
from sluicegate.lanes.scheduler import WINDOW, Progress, Scheduler
from sluicegate.lanes.state import episodes_with_status, run_states
from sluicegate.queue.job import Job
from sluicegate.store.plays.app_usage import FIRST_EPISODES, never_called
from sluicegate.store.tallies import read_tallies


class RunScheduler(Scheduler):
    _epoch: int | None = None
    _offered = -1

    async def advance(self, *, requeue_lost: bool) -> Progress:
        async with self._database.read() as session:
            run = (await run_states(session, [self.lane_id])).get(self.lane_id)
            if run is None or not run.is_driven_by(self.lane_id):
                return Progress.ENDED
            if run.epoch != self._epoch:
                self._epoch, self._offered, requeue_lost = run.epoch, -1, True
            tallies = await read_tallies(session, [run.id])
        await self._keep_books([run], tallies)
        if not tallies[run.id].unfinished:
            return Progress.MORE
        if never_called(tallies[run.id]) and await self._has_played_its_first():
            async with self._database.write() as session:
                await halt_run(session, run.id, "failed", APP_NEVER_CALLED, epoch=run.epoch)
            return Progress.MORE
        depth = await self._look_at_queue([run], tallies, requeue_lost=requeue_lost)
        if requeue_lost and not depth.ready:
            self._offered = -1
        if depth.ready <= WINDOW // 2 and self._offered < run.episode_count:
            await self._offer(WINDOW - depth.ready, run.episode_count)
        await self._rest(WINDOW // 2 if self._offered < run.episode_count else None)
        return Progress.WAITING

    async def _has_played_its_first(self) -> bool:
        """And none of them has called the model. The tally is read last, as a call may be on its way."""
        async with self._database.read() as session:
            for status in ("pending", "running"):
                waiting = await episodes_with_status(session, self.lane_id, status, limit=1)
                if any(position < FIRST_EPISODES for position, _ in waiting):
                    return False
            return never_called((await read_tallies(session, [self.lane_id]))[self.lane_id])

    async def _offer(self, room: int, episode_count: int) -> None:
        async with self._database.read() as session:
            pending = await episodes_with_status(
                session, self.lane_id, "pending", after=self._offered, limit=room
            )
        jobs = ((position, Job(self.lane_id, self.lane_id, episode_id)) for position, episode_id in pending)
        await self._queue.offer(self.lane_id, self._concurrency, jobs)
        self._offered = pending[-1][0] if len(pending) == room else episode_count
