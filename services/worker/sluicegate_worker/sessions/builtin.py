"""Built-in environments, played in the worker's own process: they are quick, and their output is clean."""

import asyncio
from collections.abc import Mapping

from sluicegate.core.case import Case
from sluicegate.core.environment import Action, Environment, Transition
from sluicegate_worker.sessions.types import Opening


class BuiltinSession:
    __slots__ = ("_environment", "_step_in_thread")

    def __init__(self, environment: Environment, *, step_in_thread: bool = False) -> None:
        self._environment = environment
        self._step_in_thread = step_in_thread

    @property
    def replayable(self) -> bool:
        return self._environment.replayable

    async def reset(self, case: Case) -> Opening:
        environment = self._environment
        return Opening(environment.reset(case), environment.actions, environment.instructions)

    async def step(self, action: Action) -> Transition:
        if self._step_in_thread:
            return await asyncio.to_thread(self._environment.step, action)
        return self._environment.step(action)

    async def reject(self, reason: str) -> Transition:
        return self._environment.reject(reason)

    async def scores(self) -> Mapping[str, float]:
        return self._environment.scores()

    async def close(self) -> None:
        self._environment.close()
