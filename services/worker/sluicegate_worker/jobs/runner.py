"""The job that a worker runs: take an episode over, make an attempt, and store whatever came of it."""

import structlog
from structlog.contextvars import bind_contextvars

from sluicegate.agents.places import located
from sluicegate.core.case import Case
from sluicegate.core.causes import Cause, Failure
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.values import clean_text
from sluicegate.queue.jobs import Job
from sluicegate.store.plays.batch import Begin, Begun, Ending, Standing
from sluicegate.telemetry.metrics import EPISODES
from sluicegate.telemetry.spans import Timed, current_trace_id, episode_span
from sluicegate_worker.episode.active_runs import ActiveRun
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.episode.journal import Journal
from sluicegate_worker.jobs.attempt import Attempt, WorkerServices
from sluicegate_worker.runtime.slots import Interrupted, Slot

log = structlog.get_logger(__name__)

_LONGEST_ERROR = 2000


class JobRunner:
    def __init__(self, services: WorkerServices) -> None:
        self._services = services
        self._suspect: Job | None = None
        """The one episode here that may have killed earlier workers."""

    async def play(self, job: Job, slot: Slot) -> bool:
        """Returns whether the episode is pending again."""
        active = await self._services.active_runs.of(job)
        if active is None:
            return False
        active.slots.add(slot)
        try:
            with episode_span(
                active.row.model,
                active.traceparent,
                own_trace=active.has_own_traces,
                run_id=job.run_id,
                episode_id=job.episode_id,
            ) as span:
                trace_id = current_trace_id()
                bind_contextvars(run_id=job.run_id, episode_id=job.episode_id, trace_id=trace_id)
                begun = await self._begin(job, slot, trace_id)
                if not isinstance(begun, Begun):
                    return False
                return await self._attempt(active, job, slot, begun, span) == "pending"
        except Interrupted:
            return True
        finally:
            active.slots.discard(slot)
            self._stop_suspecting(job)

    async def _begin(self, job: Job, slot: Slot, trace_id: str | None) -> Begun | Standing:
        writer = self._services.writer
        begun = await writer.begin(Begin(job.episode_id, job.lane_id, trace_id))
        if begun == "pending":
            while self._suspect is not None:
                await slot.wait(0.1)
            self._suspect = job
            begun = await writer.begin(Begin(job.episode_id, job.lane_id, trace_id, apart=True))
        if begun == "errored":
            log.error("gave up on an episode that its workers don't survive")
            EPISODES.labels("errored", "").inc()
        return begun

    def _stop_suspecting(self, job: Job) -> None:
        if self._suspect == job:
            self._suspect = None

    async def _attempt(self, active: ActiveRun, job: Job, slot: Slot, begun: Begun, span: Timed) -> Standing:
        services = self._services
        stored = await services.stored_turns(job.episode_id) if begun.attempt > 1 else []
        journal = Journal(services.writer, job, begun.attempt, stored)
        fatal: Unusable | None = None
        try:
            case = Case.model_validate(begun.case)
            episode = Episode(
                job.episode_id,
                case,
                begun.repeat,
                active,
                journal,
                slot,
                services.models,
                services.active_runs,
            )
            attempt = Attempt(services, episode, begun)
            if begun.crashes:
                attempt.loop.on_new_turn = lambda: self._got_further(job, attempt, journal)
            with slot.abortable():
                ending, fatal = await attempt.finish()
        except Interrupted:
            ending = Ending("pending")
        except Unusable as error:
            ending, fatal = Ending("pending"), error
        except EpisodeError as error:
            ending = Ending("errored", str(error), cause=error.cause)
        except Exception as error:
            log.exception("an episode failed unexpectedly")
            ending = Ending("errored", f"unexpected {type(error).__name__}; see the worker's log")
        if fatal is not None:
            # Errored and halted in one transaction, so that no gate reads it as one more errored pair.
            ending.status, ending.error, ending.cause = "pending", str(fatal), fatal.cause
        if ending.cause is not None:
            ending.cause = located(ending.cause, active.row.spec)
        standing = await self._end(journal, ending, span)
        if fatal is not None and standing == "pending":
            failure = Failure(str(fatal), ending.cause or Cause())
            await services.active_runs.halt(active, failure, culprit_id=job.episode_id)
        return standing

    def _got_further(self, job: Job, attempt: Attempt, journal: Journal) -> None:
        # Turns after starting over prove nothing: it may be on its way to the same crash.
        if not attempt.loop.started_over:
            journal.clears_crashes = True
            self._stop_suspecting(job)

    async def _end(self, journal: Journal, ending: Ending, span: Timed) -> Standing:
        if ending.error is not None:
            ending.error = clean_text(ending.error)[:_LONGEST_ERROR]
            span.failed(EpisodeError(ending.error))
            log.warning("an episode failed", cause=ending.error)
        try:
            standing = await journal.end(ending)
        except EpisodeError as error:
            standing = await journal.end(Ending("errored", str(error)))
        if standing in ("scored", "errored"):
            EPISODES.labels(standing, ending.stop_reason or "").inc()
        return standing
