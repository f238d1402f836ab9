"""What a worker knows about the runs whose episodes it holds, and how it learns that one has stopped."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import TypeVar

import structlog
from pydantic import ValidationError

from sluicegate.agents.providers import check_agent
from sluicegate.config import Config
from sluicegate.core.causes import Failure
from sluicegate.core.errors import InvalidInput, NotFound, Unavailable, Unusable
from sluicegate.core.problems import invalid_input
from sluicegate.envs.catalog import profile_of
from sluicegate.gates.parts.rows import was_cancelled
from sluicegate.lanes.lifecycle import fetch, halt_run
from sluicegate.lanes.state import RunState, run_states
from sluicegate.matching.matches import Extraction, Match
from sluicegate.queue.jobs import Job, Queue
from sluicegate.registry import Registry
from sluicegate.runs.rescoring.catching_up import REVISED, catch_up
from sluicegate.runs.rescoring.plan import scores_to_catch_up
from sluicegate.scorers.directions import declared_directions
from sluicegate.scorers.plan import judge_agents
from sluicegate.scorers.versions import free_scores, outdated_scores
from sluicegate.specs.requests import SpendingLimits
from sluicegate.store.database import Database, Session
from sluicegate.store.hidden_urls import with_whole_urls
from sluicegate.store.ids import is_gate
from sluicegate.store.tables import ACTIVE, GateRow, RunRow
from sluicegate.store.tallies import read_tally
from sluicegate.telemetry.spans import ONE_TRACE_EPISODES
from sluicegate_worker.episode.budget import Budget
from sluicegate_worker.runtime.slots import Slot

log = structlog.get_logger(__name__)

Result = TypeVar("Result")

_WATCH_SECONDS = 0.5
_CANCEL_GRACE_SECONDS = 3.0
"""How long the calls in flight of a cancelled run may take, so that most paid replies are kept."""


async def once_available(action: Callable[[], Awaitable[Result]]) -> Result:
    """Wait out a database that is down."""
    while True:
        with contextlib.suppress(Unavailable):
            return await action()
        await asyncio.sleep(0.5)


async def _was_cancelled(session: Session, run: RunState) -> bool:
    """On request, that is. A gate that decides or fails lets the calls in flight finish, for later use."""
    if run.status != "cancelled":
        return False
    return not run.stopped_by_gate or await was_cancelled(session, run.lane_id)


class ActiveRun:
    """A run, as played for one lane."""

    def __init__(
        self,
        run: RunRow,
        driver: RunRow | GateRow,
        revised: Collection[str],
        database: Database,
        registry: Registry,
        config: Config,
    ) -> None:
        """`revised` are the scores whose version has changed since the run began."""
        self.row = run
        self.database = database
        self.config = config
        self.spec = run.record.request()
        self.profile = profile = profile_of(registry.environment(run.environment))
        options = profile.read_options(run.record.environment.options)
        self.options = profile.options_for_agent(options, self.spec.agent)
        self.matches: dict[str, tuple[Match, Extraction]] = {
            scorer.name: scorer.comparison for scorer in self.spec.scorers if scorer.comparison
        }
        if profile.one_reply and (task_match := profile.task_match(self.options)):
            self.matches["task"] = task_match
        for agent in (
            self.spec.agent,
            *judge_agents(self.spec.scorers),
            *profile.agents(self.options).values(),
        ):
            check_agent(agent, config, field="agent")
        self.directions = declared_directions(self.spec.scorers, registry.scorers)
        self._outdated = outdated_scores(run.score_sources, self.spec.scorers, registry)
        self.revised = revised
        self.uninstalled = {s.name for s in self.spec.scorers if not s.installed_version(registry.scorers)}
        listed = {name for scorer in self.spec.scorers for name in scorer.score_names}
        self.outcome_scores = free_scores(run.score_sources, run.record) - listed
        """The free scores that are stored with a play's outcome."""
        gate = driver.record if isinstance(driver, GateRow) else None
        spenders = [*{driver.id, *(gate.part_ids if gate else ())}]
        limits = SpendingLimits(**driver.record.limits.model_dump(include=set(SpendingLimits.model_fields)))
        self.budget = Budget(database, spenders, limits)
        self.verifies_model = bool(driver.record.reuse or (gate and gate.sides_share_address))
        self.traceparent = driver.traceparent
        self.has_own_traces = run.episode_count * (2 if driver is not run else 1) > ONE_TRACE_EPISODES
        self.slots: set[Slot] = set()
        self.stopped = False

    def require_same_versions(self, score_names: Iterable[str]) -> None:
        """Raises `Unusable` if this worker would make one of these scores unlike the run's others."""
        for name in filter(self._outdated.__contains__, score_names):
            raise Unusable(
                f"its score {name!r} is by version {self.row.score_sources[name]['version']!r} and this "
                f"worker has version {self._outdated[name]!r}, which can't be mixed in one run; "
                "put that version back and retry, or start a new run"
            )


class ActiveRuns:
    def __init__(self, database: Database, queue: Queue, registry: Registry, config: Config) -> None:
        self._database = database
        self._queue = queue
        self._registry = registry
        self._config = config
        self._current: dict[tuple[str, str], ActiveRun] = {}
        self._cancelled: dict[ActiveRun, float] = {}
        """With the time at which their calls in flight are given up."""
        self._caught_up: set[str] = set()
        """The runs that this worker has brought to its own versions of their scorers."""
        self._loading = asyncio.Lock()
        self._halting = asyncio.Lock()

    async def of(self, job: Job) -> ActiveRun | None:
        """`None` if the job's lane no longer plays its run."""
        key = job.lane_id, job.run_id
        if key not in self._current:
            async with self._loading:
                if key not in self._current:
                    if (loaded := await once_available(lambda: self._load(job))) is None:
                        return None
                    self._current[key] = loaded
        return self._current[key]

    async def halt(self, active: ActiveRun, failure: Failure, *, culprit_id: str | None = None) -> None:
        """Fail the run, and the gate that drives it."""
        async with self._halting:
            if not active.stopped:
                await once_available(lambda: self._fail(active.row, failure, culprit_id))
                self._stop(active)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if held := [*self._current.values(), *self._cancelled]:
                with contextlib.suppress(Unavailable):
                    await self._check(held)

    async def _check(self, held: list[ActiveRun]) -> None:
        async with self._database.read() as session:
            states = await run_states(session, {active.row.id for active in held})
            spared = {state.id for state in states.values() if not await _was_cancelled(session, state)}
        for active in held:
            state = states.get(active.row.id)
            if state is None or state.status not in ACTIVE or state.epoch != active.row.epoch:
                self._stop(active)
                self._end_grace(active, is_cancelled=active.row.id not in spared)
            elif not active.slots:
                self._forget(active)

    def _stop(self, active: ActiveRun) -> None:
        active.stopped = True
        self._forget(active)
        for slot in active.slots:
            slot.interrupt()

    def _end_grace(self, active: ActiveRun, *, is_cancelled: bool) -> None:
        """A run that is retried in time keeps its calls in flight."""
        now = time.monotonic()
        deadline = self._cancelled.pop(active, now + _CANCEL_GRACE_SECONDS)
        if is_cancelled and now >= deadline:
            for slot in active.slots:
                slot.abort()
        elif is_cancelled and active.slots:
            self._cancelled[active] = deadline

    def _forget(self, active: ActiveRun) -> None:
        key = active.row.lane_id, active.row.id
        if self._current.get(key) is active:
            del self._current[key]

    async def _load(self, job: Job) -> ActiveRun | None:
        try:
            async with self._database.read() as session:
                run = await fetch(session, RunRow, job.run_id)
                driver = await fetch(session, GateRow, job.lane_id) if is_gate(job.lane_id) else run
                revised = (await read_tally(session, run.id)).under(REVISED).keys()
        except NotFound:
            return None
        if run.status not in ACTIVE or run.lane_id != job.lane_id:
            if driver.status not in ACTIVE:
                await self._queue.drop(job.lane_id)
            return None
        try:
            active = ActiveRun(run, driver, revised, self._database, self._registry, self._config)
            outdated = scores_to_catch_up(self._registry, run)
        except (InvalidInput, ValidationError) as error:
            cause = invalid_input(error) if isinstance(error, ValidationError) else error
            problem = f"a worker isn't set up as the API is: {cause}"
        except Exception as error:
            # No episode has begun, so no count of crashes would ever end the run.
            log.exception("a run can't be played", run_id=run.id)
            problem = f"unexpected {type(error).__name__}; see the worker's log"
        else:
            if not outdated:
                active.options = await with_whole_urls(self._database, active.options)
                active.spec.scorers = await with_whole_urls(self._database, active.spec.scorers)
                return active
            if (refusal := await self._catch_up(run, outdated)) is None:
                return await self._load(job)
            problem = refusal
        await self._fail(run, Failure(problem), None)
        return None

    async def _catch_up(self, run: RunRow, outdated: list[str]) -> str | None:
        """Returns why the run can't go on with this worker's scorers, if it can't."""
        if run.id in self._caught_up:  # Two workers would take turns at it for ever.
            self._caught_up.remove(run.id)
            return f"its workers have different versions of the scorer of {outdated[0]!r}; give all the same"
        try:
            async with self._database.write() as session:
                await catch_up(session, self._registry, run.lane_id)
        except (InvalidInput, NotFound) as error:
            return str(error)
        self._caught_up.add(run.id)
        return None

    async def _fail(self, run: RunRow, failure: Failure, culprit_id: str | None) -> None:
        with contextlib.suppress(NotFound):
            async with self._database.write() as session:
                await halt_run(session, run.id, "failed", failure, epoch=run.epoch, culprit_id=culprit_id)
