"""One attempt at an episode: play it unless that is done, score it, and say how it ended."""

import math
from dataclasses import dataclass, replace

from sluicegate.core.case import Case
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.trajectory import Step, StopReason, Trajectory
from sluicegate.queue import Job
from sluicegate.store.batch import Begun, Ending
from sluicegate.store.database import Database
from sluicegate.store.ids import counterpart_id
from sluicegate.store.turns import Turn, plays_of, read_turns
from sluicegate.store.writer import GroupWriter
from sluicegate.telemetry.spans import scorer_span
from sluicegate_worker.assignments import Assignment, Assignments, once_available
from sluicegate_worker.calls import Calls
from sluicegate_worker.journal import Journal, reply_of
from sluicegate_worker.models.gateway import Models
from sluicegate_worker.rollout import Rollout
from sluicegate_worker.scoring.episode import score_episode
from sluicegate_worker.sessions.factory import Sessions
from sluicegate_worker.slots import Slot


@dataclass(frozen=True, slots=True)
class Equipment:
    """What all of a worker's episodes share."""

    database: Database
    writer: GroupWriter
    assignments: Assignments
    models: Models
    sessions: Sessions

    async def stored_turns(self, episode_id: str) -> list[Turn]:
        async def read() -> list[Turn]:
            async with self.database.read() as session:
                return (await read_turns(session, [episode_id]))[episode_id]

        return await once_available(read)


class Attempt:
    def __init__(
        self,
        equipment: Equipment,
        assignment: Assignment,
        job: Job,
        begun: Begun,
        journal: Journal,
        slot: Slot,
    ) -> None:
        self._equipment = equipment
        self._assignment = assignment
        self._job = job
        self._begun = begun
        self._journal = journal
        self._slot = slot
        self._case = Case.model_validate(begun.case)
        self._calls = Calls(equipment.models, equipment.assignments, assignment, slot, journal)
        self.rollout = Rollout(assignment, self._case, journal, self._calls, slot)

    async def finish(self) -> tuple[Ending, Unusable | None]:
        """How it ended, and a judge's failure that must stop the whole run."""
        trajectory = self._trajectory(await self._play())
        scorers = self._assignment.spec.scorers
        if scorers:
            await self._journal.save()
        if "task" in trajectory.scores:
            with scorer_span("task") as span:
                span.scored(trajectory.scores["task"])
        scoring = await score_episode(
            trajectory,
            scorers,
            kept=self._begun.kept_scores,
            calls=self._calls,
            run_python=self._equipment.sessions.run_scorer,
        )
        error = "; ".join(f"scorer {name}: {failure}" for name, failure in scoring.failures.items())
        ending = Ending(
            status="errored" if error else "scored",
            error=error or None,
            stop_reason=str(trajectory.stop_reason),
            scores=scoring.scores,
            reasons=self._begun.kept_reasons | scoring.reasons,
            total_reward=round(math.fsum(step.reward for step in trajectory.steps), 10),
        )
        fatal = any(isinstance(failure, Unusable) for failure in scoring.failures.values())
        return ending, Unusable(error) if fatal else None

    async def _play(self) -> list[Step] | None:
        run, play = self._assignment.run, self._journal.play
        if play is not None and play.outcome is not None:
            return None
        if run.source_run_id is not None:
            await self._copy_from(counterpart_id(self._job.episode_id, run.source_run_id))
            return None
        sessions = self._equipment.sessions
        return await self.rollout.play(
            lambda: sessions.open(run.environment, self._assignment.options, self._slot)
        )

    async def _copy_from(self, source_id: str) -> None:
        """A rescoring gets its own copy of the trajectory, so that it outlives its source."""
        plays = plays_of(await self._equipment.stored_turns(source_id))
        if not plays or plays[-1].outcome is None:
            raise EpisodeError("the source run has no finished trajectory for it")
        for turn in (plays[-1].opening, *plays[-1].replies, plays[-1].outcome):
            self._journal.add(
                replace(turn, input_tokens=None, output_tokens=None, cost_usd=None, latency_ms=None)
            )

    def _trajectory(self, steps: list[Step] | None) -> Trajectory:
        play = self._journal.play
        assert play is not None and play.outcome is not None
        return Trajectory(
            case=self._case,
            messages=play.messages,
            steps=play.steps if steps is None else steps,
            answer=reply_of(play.replies[-1]).text if play.replies else "",
            stop_reason=StopReason(play.outcome.detail("stop_reason")),
            scores=play.outcome.detail("scores"),
        )
