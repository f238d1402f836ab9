"""Built-in environments, played in the worker's own process: they are quick, and their output is clean."""

from collections.abc import Mapping
from functools import partial

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, Transition
from sluicegate.core.values import Spec
from sluicegate.envs.profile import Profile
from sluicegate_worker.environments.types import Opening, Session
from sluicegate_worker.runtime.threads import is_slow, run_match


class InProcessSession(Session):
    def __init__(self, profile: Profile, options: Spec) -> None:
        self._environment = profile.environment(options)
        self._match = profile.task_match(options)
        self.steps_slowly = self._match is not None and is_slow(*self._match)

    @property
    def replayable(self) -> bool:
        return self._environment.replayable

    async def reset(self, case: Case) -> Opening:
        environment = self._environment
        return Opening(environment.reset(case), environment.actions, environment.instructions)

    async def step(self, action: Action) -> Transition:
        if self._match:
            return await run_match(*self._match, partial(self._environment.step, action))
        return self._environment.step(action)

    async def reject(self, reason: str) -> Transition:
        return self._environment.reject(reason)

    async def scores(self) -> Mapping[str, float]:
        return self._environment.scores()

    async def score_reasons(self) -> Mapping[str, str]:
        return self._environment.score_reasons()

    async def close(self) -> None:
        self._environment.close()
