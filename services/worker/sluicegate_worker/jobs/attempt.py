"""One attempt at an episode: play it unless that is done, score it, and say how it ended."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sluicegate.core.episode.trajectory import Step, StopReason, Trajectory
from sluicegate.core.errors import Unusable
from sluicegate.store.batch import Begun, Ending
from sluicegate.store.database import Database
from sluicegate.store.ids import is_gate
from sluicegate.store.rescorings import SourceEpisode, source_episode
from sluicegate.store.runs import PASSES_AS_TEXT
from sluicegate.store.turns import Turn, read_turns
from sluicegate.store.usage import agent_usage
from sluicegate.store.writer import GroupWriter
from sluicegate.telemetry.spans import scorer_span
from sluicegate_worker.agents.driver import Driver
from sluicegate_worker.agents.turn_loop import TurnLoop, scores_and_reasons
from sluicegate_worker.environments.sessions import Sessions
from sluicegate_worker.environments.types import Session
from sluicegate_worker.episode.active_runs import ActiveRuns, once_available
from sluicegate_worker.episode.episode import Episode, RoleCalls
from sluicegate_worker.episode.journal import reply_of
from sluicegate_worker.jobs.judging import judge_pair
from sluicegate_worker.models.gateway import Models
from sluicegate_worker.scoring.episode import score_episode
from sluicegate_worker.scoring.matching import near_misses


@dataclass(frozen=True, slots=True)
class WorkerParts:
    """What all of a worker's episodes share."""

    database: Database
    writer: GroupWriter
    active_runs: ActiveRuns
    models: Models
    sessions: Sessions
    drivers: Mapping[str, Driver]

    async def stored_turns(self, episode_id: str) -> list[Turn]:
        async def read() -> list[Turn]:
            async with self.database.read() as session:
                return (await read_turns(session, [episode_id]))[episode_id]

        return await once_available(read)

    async def source_of(self, episode_id: str, source_run_id: str) -> SourceEpisode | None:
        async def read() -> SourceEpisode | None:
            async with self.database.read() as session:
                return await source_episode(session, episode_id, source_run_id)

        return await once_available(read)


class Attempt:
    def __init__(self, parts: WorkerParts, episode: Episode, begun: Begun) -> None:
        self._parts = parts
        self._episode = episode
        self._active, self._journal, self._case = episode.run, episode.journal, episode.case
        self._kept_scores, self._kept_reasons = begun.kept_scores, begun.kept_reasons
        self.loop = TurnLoop(episode, parts.drivers[episode.run.spec.agent.kind])

    async def finish(self) -> tuple[Ending, Unusable | None]:
        """How it ended, and a judge's failure that must stop the whole run."""
        run, scorers = self._active.row, self._active.spec.scorers
        if run.judging:
            return await judge_pair(self._parts.database, self._episode), None
        if run.source_run_id is not None:
            await self._take_from_source(run.source_run_id)
            if not (self._has_outcome or is_gate(run.lane_id)):
                return Ending("cancelled"), None  # Whoever asks for a rescoring expects no call to its agent.
        for name in self._active.free_matches:
            self._kept_scores.pop(name, None)
            self._kept_reasons.pop(name, None)
        self._active.require_same_versions(s.name for s in scorers if s.name not in self._kept_scores)
        trajectory = self._trajectory(await self._play())
        if scorers:
            await self._journal.save()
        if "task" in trajectory.scores:
            with scorer_span("task") as span:
                span.scored(trajectory.scores["task"])
        zeros = self._zeros() if trajectory.stop_reason is StopReason.APP_ERROR else {}
        scoring = await score_episode(
            trajectory,
            scorers,
            kept=self._kept_scores | zeros,
            calls=RoleCalls(self._episode, "judge"),
            run_python=self._parts.sessions.run_scorer,
        )
        error = "; ".join(f"scorer {name}: {failure}" for name, failure in scoring.failures.items())
        ending = Ending(
            status="errored" if error else "scored",
            error=error or None,
            stop_reason=str(trajectory.stop_reason),
            scores=scoring.scores | zeros,
            reasons=self._kept_reasons | self._own_reasons | scoring.reasons,
            total_reward=round(math.fsum(step.reward for step in trajectory.steps), 10),
        )
        if not error:  # An errored episode ends again after its retry, and would count twice.
            missed = await near_misses(trajectory, self._active.matches, scoring.scores)
            self._journal.notes |= {f"{PASSES_AS_TEXT}{name}": 1 for name in missed}
        fatal = any(isinstance(failure, Unusable) for failure in scoring.failures.values())
        return ending, Unusable(error) if fatal else None

    def _zeros(self) -> dict[str, float]:
        """A crash breaks no rule and wastes no step, which must not count in its favour."""
        return {name: 0.0 for name, source in self._active.row.score_sources.items() if source["gateable"]}

    @property
    def _has_outcome(self) -> bool:
        return self._journal.play is not None and self._journal.play.outcome is not None

    @property
    def _own_reasons(self) -> dict[str, str]:
        """The environment's."""
        play = self._journal.play
        assert play is not None and play.outcome is not None
        return play.outcome.detail("reasons") or {}

    async def _play(self) -> list[Step] | None:
        """The steps, if they were played just now."""
        if self._has_outcome and "task" not in self._active.free_matches:
            return None
        self._active.require_same_versions(["task"])
        if self._has_outcome:
            await self._match_again()
            return None
        return await self.loop.play(self._open_session)

    def _open_session(self) -> Session:
        active, episode = self._active, self._episode
        return self._parts.sessions.open(active.row.environment, active.options, episode.slot, episode)

    async def _take_from_source(self, source_run_id: str) -> None:
        """A rescoring gets its own copy of the trajectory, so that it outlives its source."""
        # One that a gate made wasn't asked for, so it takes over every score that may cost something.
        keeps_scores = self._active.row.gate_id is not None
        source = await self._parts.source_of(self._episode.id, source_run_id)
        if source is None:
            return
        if self._journal.play is None and (source.play.outcome or is_gate(self._active.row.lane_id)):
            for turn in source.copied_turns(with_judges=keeps_scores):
                self._journal.add(turn)
        outcome = self._journal.play and self._journal.play.outcome
        if keeps_scores and outcome and outcome.detail("copied"):
            self._kept_scores = source.scores | self._kept_scores
            self._kept_reasons = source.reasons | self._kept_reasons

    async def _match_again(self) -> None:
        """The stored outcome may be the work of an earlier matcher."""
        play = self._journal.play
        assert play is not None and play.outcome is not None
        if not (play.replies and play.replies[-1].steps):
            return
        session = self._open_session()
        try:
            await session.reset(self._case)
            reward = (await session.step(play.steps[-1].action)).reward
            scored = await scores_and_reasons(session)
        finally:
            await session.close()
        scored["scores"] = play.outcome.detail("scores") | scored["scores"]  # An app has metrics too.
        if scored != {"scores": play.outcome.detail("scores"), "reasons": self._own_reasons}:
            details = {**(play.outcome.details or {}), **scored, "last_reward": reward}
            self._journal.add(Turn("outcome", [], details=details))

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
            usage=agent_usage(play) if self._active.spec.scorers else {},
            app_replies=play.app_replies,
        )
