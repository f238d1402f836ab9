"""Built-in environments, played in the worker's own process: they are quick, and their output is clean."""

from collections.abc import Mapping
from functools import partial

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, Environment, Transition
from sluicegate.envs.answer import AnswerEnvironment
from sluicegate_worker.environments.types import Opening
from sluicegate_worker.scoring.matching import run_match


class InProcessSession:
    __slots__ = ("_environment",)

    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    @property
    def replayable(self) -> bool:
        return self._environment.replayable

    async def reset(self, case: Case) -> Opening:
        environment = self._environment
        return Opening(environment.reset(case), environment.actions, environment.instructions)

    async def step(self, action: Action) -> Transition:
        if isinstance(self._environment, AnswerEnvironment):
            options = self._environment.options
            return await run_match(options.match, options, partial(self._environment.step, action))
        return self._environment.step(action)

    async def reject(self, reason: str) -> Transition:
        return self._environment.reject(reason)

    async def scores(self) -> Mapping[str, float]:
        return self._environment.scores()

    async def close(self) -> None:
        self._environment.close()
