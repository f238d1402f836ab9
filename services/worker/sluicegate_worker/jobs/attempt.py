"""One attempt at an episode: play it unless that is done, score it, and say how it ended."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sluicegate.core.episode.trajectory import Step, StopReason, Trajectory
from sluicegate.core.errors import Unusable
from sluicegate.runs.rescoring.sources import SourceEpisode, source_episode
from sluicegate.runs.rows import PASSES_AS_TEXT, REUSED
from sluicegate.store.database import Database
from sluicegate.store.ids import is_gate
from sluicegate.store.plays.batch import Begun, Ending
from sluicegate.store.plays.turns import Turn, read_turns
from sluicegate.store.plays.usage import agent_usage
from sluicegate.store.plays.writer import GroupWriter
from sluicegate.telemetry.spans import scorer_span
from sluicegate_worker.agents.driver import Driver
from sluicegate_worker.agents.turn_loop import TurnLoop
from sluicegate_worker.decoys.episode import DecoyCheck
from sluicegate_worker.environments.sessions import Sessions
from sluicegate_worker.environments.types import Session
from sluicegate_worker.episode.active_runs import ActiveRuns, once_available
from sluicegate_worker.episode.episode import Episode, RoleCalls
from sluicegate_worker.episode.journal import reply_of
from sluicegate_worker.models.gateway import Models
from sluicegate_worker.pairwise.episode import judge_pair
from sluicegate_worker.scoring.episode import score_episode
from sluicegate_worker.scoring.kept import Kept, outcome_holds, unchanged_scorers
from sluicegate_worker.scoring.matching import near_misses
from sluicegate_worker.scoring.stored_plays import revised_outcome


@dataclass(frozen=True, slots=True)
class WorkerServices:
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

    async def source_of(self, episode_id: str) -> SourceEpisode | None:
        async def read() -> SourceEpisode | None:
            async with self.database.read() as session:
                return await source_episode(session, episode_id)

        return await once_available(read)


class Attempt:
    def __init__(self, services: WorkerServices, episode: Episode, begun: Begun) -> None:
        self._services = services
        self._episode = episode
        self._active, self._journal, self._case = episode.run, episode.journal, episode.case
        self._begun = begun
        self.loop = TurnLoop(episode, services.drivers[episode.run.spec.agent.kind])

    async def finish(self) -> tuple[Ending, Unusable | None]:
        """How it ended, and a judge's failure that must stop the whole run."""
        run, scorers = self._active.row, self._active.spec.scorers
        source = await self._services.source_of(self._episode.id) if self._begun.has_source else None
        if run.judging == "decoys":
            check = DecoyCheck(self._services.database, self._episode, self._services.sessions.run_scorer)
            return await check.finish(source), None
        if run.judging:
            return await judge_pair(self._services.database, self._episode, source), None
        if source is not None and self._journal.play is None:
            self._copy_play(source)
        steps, kept = None, Kept()
        if self._has_outcome:
            kept = await self._revise(source)
        elif self._only_rescores:
            return Ending("cancelled"), None  # Whoever asks for a rescoring expects no call to its agent.
        self._active.require_same_versions(s.name for s in scorers if s.name not in kept.scores)
        if not self._has_outcome:
            self._active.require_same_versions(["task"])
            steps = await self.loop.play(self._open_session)
        trajectory = self._trajectory(steps)
        if scorers:
            await self._journal.save()
        if "task" in trajectory.scores:
            with scorer_span("task") as span:
                span.scored(trajectory.scores["task"])
        worst = self._worst_scores() if trajectory.stop_reason is StopReason.APP_ERROR else {}
        scoring = await score_episode(
            trajectory,
            scorers,
            kept=kept.scores | worst,
            calls=RoleCalls(self._episode, "judge"),
            run_python=self._services.sessions.run_scorer,
            config=self._active.config,
        )
        error = "; ".join(f"scorer {name}: {failure}" for name, failure in scoring.failures.items())
        worst_first = sorted(scoring.failures.values(), key=lambda failure: not isinstance(failure, Unusable))
        cause = worst_first[0].cause if worst_first else None
        ending = Ending(
            status="errored" if error else "scored",
            error=error or None,
            cause=cause,
            stop_reason=str(trajectory.stop_reason),
            scores=scoring.scores | worst,
            reasons=kept.reasons | self._own_reasons | scoring.reasons,
            total_reward=round(math.fsum(step.reward for step in trajectory.steps), 10),
        )
        if not error:  # An errored episode ends again after its retry, and would count twice.
            missed = await near_misses(trajectory, self._active.matches, scoring.scores)
            self._journal.notes |= {f"{PASSES_AS_TEXT}{name}": 1 for name in missed}
            if source is not None and self._is_copy:
                self._journal.notes[REUSED] = 1
        fatal = any(isinstance(failure, Unusable) for failure in scoring.failures.values())
        return ending, Unusable(error, cause) if fatal else None

    def _worst_scores(self) -> dict[str, float]:
        """A crash breaks no rule and wastes no step, which must not count in its favour."""
        sources, directions = self._active.row.score_sources, self._active.directions
        return {
            name: float(directions.get(name) == "lower")
            for name, source in sources.items()
            if source["gateable"]
        }

    @property
    def _has_outcome(self) -> bool:
        return self._journal.play is not None and self._journal.play.outcome is not None

    @property
    def _is_copy(self) -> bool:
        play = self._journal.play
        return bool(play and play.outcome and play.outcome.detail("copied"))

    @property
    def _own_reasons(self) -> dict[str, str]:
        """The environment's."""
        play = self._journal.play
        assert play is not None and play.outcome is not None
        return play.outcome.detail("reasons") or {}

    def _open_session(self) -> Session:
        active, episode = self._active, self._episode
        return self._services.sessions.open(active.row.environment, active.options, episode.slot, episode)

    @property
    def _only_rescores(self) -> bool:
        run = self._active.row
        return run.source_run_id is not None and not is_gate(run.lane_id)

    def _copy_play(self, source: SourceEpisode) -> None:
        """An episode gets its own copy of the play, so that it outlives its source."""
        if source.play.outcome or not self._only_rescores:
            judges = [scorer.name for scorer in unchanged_scorers(self._active, self._case, source)]
            self._journal.copied_from = source.played_at
            for turn in source.copied_turns(judges):
                self._journal.add(turn)

    async def _revise(self, source: SourceEpisode | None) -> Kept:
        """Bring a stored outcome up to date, and say which scorers needn't run again."""
        active, case, play = self._active, self._case, self._journal.play
        assert play is not None
        is_copy = self._is_copy
        holds = not active.revised and (not is_copy or outcome_holds(active, case, source))
        if not holds and (outcome := await revised_outcome(active, case, play)):
            self._journal.add(outcome)
        # A free scorer may read the outcome's scores.
        keepable = [
            scorer
            for scorer in active.spec.scorers
            if holds
            or scorer.name in active.uninstalled
            or not (scorer.is_free or scorer.name in active.revised)
        ]
        kept = Kept()
        if is_copy and source:
            unchanged = [scorer for scorer in unchanged_scorers(active, case, source) if scorer in keepable]
            if active.spec.reuse:  # A plugin may have been edited under the same version.
                unchanged = [scorer for scorer in unchanged if not scorer.is_free]
            kept.take(unchanged, source.scores, source.reasons)
        kept.take(keepable, self._begun.kept_scores, self._begun.kept_reasons)
        return kept

    def _trajectory(self, steps: list[Step] | None) -> Trajectory:
        """`steps` are given if they were played just now."""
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
            app_prompts=play.app_prompts,
        )
