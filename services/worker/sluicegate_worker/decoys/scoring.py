"""Makes a decoy out of stored plays, and scores it as the real reply was scored."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass

from sluicegate.config import Config
from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ANSWER, REPLY, Action
from sluicegate.core.episode.trajectory import Score, Step, StopReason, Trajectory
from sluicegate.core.values import Message
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.envs.profile import Played
from sluicegate.gates.decoys.plan import TriedScore
from sluicegate.specs.agent import Agent
from sluicegate.store.plays.turns import Play
from sluicegate.store.plays.usage import agent_usage
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import RunRow
from sluicegate_worker.episode.journal import reply_of
from sluicegate_worker.models.types import ChatRequest, Reply
from sluicegate_worker.scoring.asking import JudgeCalls
from sluicegate_worker.scoring.episode import RunPython, score_episode

_SYLLABLES = ("bla", "dru", "fo", "gle", "ka", "mip", "nar", "ong", "pli", "quz", "sko", "tev", "vu", "zhe")


def swapped_in(case: Case, own: Play, other: Play) -> Trajectory:
    """The case as its own play was shown it, followed by what was done for another case."""
    assert other.outcome is not None
    return Trajectory(
        case=case,
        messages=[*own.opening.messages, *other.messages[len(other.opening.messages) :]],
        steps=other.steps,
        answer=reply_of(other.replies[-1]).text if other.replies else "",
        stop_reason=StopReason.DONE,
        scores=other.outcome.detail("scores"),
        usage=agent_usage(other),
        app_replies=other.app_replies,
        app_prompts=own.app_prompts,
    )


def nonsense_for(case: Case, own: Play) -> Trajectory:
    chance = random.Random(case.id)
    text = " ".join("".join(chance.choices(_SYLLABLES, k=chance.randint(1, 3))) for _ in range(12))
    reply: Message = {"role": "assistant", "content": text}
    said = Action(REPLY if own.opening.detail("as_text") else ANSWER, {"text": text})
    return Trajectory(
        case=case,
        messages=[*own.opening.messages, reply],
        steps=[Step(said, None, done=True)],
        answer=text,
        stop_reason=StopReason.DONE,
        scores={},
        app_prompts=own.app_prompts,
    )


@dataclass(frozen=True, slots=True)
class _CallsFor:
    """Keeps each decoy's stored replies apart, as all are in one episode."""

    decoy: str
    calls: JudgeCalls

    def stored(self, scorer_name: str) -> Sequence[Reply]:
        return self.calls.stored(f"{scorer_name}:{self.decoy}")

    async def ask(self, scorer_name: str, agent: Agent, request: ChatRequest) -> Reply:
        return await self.calls.ask(f"{scorer_name}:{self.decoy}", agent, request)


@dataclass(frozen=True, slots=True)
class DecoyScorer:
    run: RunRow
    tried: TriedScore
    calls: JudgeCalls
    run_python: RunPython
    config: Config

    async def score(self, decoy: str, trajectory: Trajectory) -> float:
        """A judge is paid once for each `decoy`, unless it is asked something else. Raises `EpisodeError`."""
        if self.tried.scorer is None:
            profile = BUILT_IN[self.run.environment]
            options = profile.read_options(self.run.record.environment.options)
            scores = await asyncio.to_thread(
                profile.score_played, options, trajectory.case, Played(trajectory.steps)
            )
            return scores.get(self.tried.signal.score, Score(0.0)).value
        judge = [self.tried.scorer.model_dump(mode="json"), self.run.score_sources[self.tried.signal.score]]
        shown = [trajectory.case.model_dump(mode="json"), trajectory.messages, trajectory.app_prompts]
        calls = _CallsFor(digest_of([decoy, judge, shown])[:32], self.calls)
        scoring = await score_episode(
            trajectory,
            [self.tried.scorer],
            kept={},
            calls=calls,
            run_python=self.run_python,
            config=self.config,
        )
        for failure in scoring.failures.values():
            raise failure
        return scoring.scores[self.tried.signal.score]
