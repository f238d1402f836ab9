"""Users' environments and scorers as the worker sees them."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import structlog

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, ActionSpec, Environment, Transition
from sluicegate.core.episode.trajectory import Score, Scorer, Trajectory
from sluicegate.core.errors import EpisodeError
from sluicegate.core.values import JsonObject, Spec
from sluicegate_worker.environments.plugins.launcher import Channel, Launcher
from sluicegate_worker.environments.types import Opening, Session, SessionLost
from sluicegate_worker.runtime.slots import Waiter

MAX_ENVIRONMENTS = 400
MAX_SCORERS = 64  # for each scorer, so that neither open environments nor a hung scorer hold up another
_SCORER_ATTEMPTS = 3
_CLOSE_SECONDS = 10

log = structlog.get_logger()


class ProcessLimit:
    """Bounds the environments' processes. An episode that waits for one gives up its worker slot."""

    def __init__(self, most: int | None = None) -> None:
        self._free = most or MAX_ENVIRONMENTS

    async def take(self, waiter: Waiter) -> None:
        while not self._free:
            await waiter.wait(random.uniform(0.1, 0.5))
        self._free -= 1

    def give_back(self) -> None:
        self._free += 1


class PluginSession(Session):
    steps_slowly = True

    def __init__(
        self,
        launcher: Launcher,
        processes: ProcessLimit,
        cls: type[Environment],
        options: Spec,
        waiter: Waiter,
    ) -> None:
        self._launcher = launcher
        self._processes = processes
        self._cls = cls
        self._options = options
        self._waiter = waiter
        self._who = f"environment {cls.name!r}"
        self._counted = False
        self._channel: Channel | None = None

    @property
    def replayable(self) -> bool:
        return self._cls.replayable

    async def reset(self, case: Case) -> Opening:
        await self.close()
        await self._processes.take(self._waiter)
        self._counted = True
        self._channel = await self._launcher.launch(self._who)
        # The state and not the object, since a class that a function made can't be pickled.
        await self._call("__init__", self._cls.name, self._cls.version, self._options.__getstate__())
        opening = await self._call("reset", case)
        actions = [ActionSpec(**action) for action in opening["actions"]]
        return Opening(
            opening["observation"], actions, opening["instructions"], takes_replies=self._cls.takes_replies
        )

    async def step(self, action: Action) -> Transition:
        return Transition(**await self._call("step", action))

    async def reject(self, reason: str) -> Transition:
        return Transition(**await self._call("reject", reason))

    async def scores(self) -> Mapping[str, float]:
        return dict(await self._call("scores"))

    async def score_reasons(self) -> Mapping[str, str]:
        gives_reasons = self._cls.score_reasons is not Environment.score_reasons
        return dict(await self._call("score_reasons")) if gives_reasons else {}

    async def close(self) -> None:
        channel, self._channel = self._channel, None
        try:
            if channel and not channel.closed:
                await channel.call(self._who, "close", timeout=min(self._launcher.timeout, _CLOSE_SECONDS))
        except EpisodeError as error:
            log.warning("an environment failed to close", error=str(error))
        finally:
            if channel:
                channel.close()
            if self._counted:
                self._counted = False
                self._processes.give_back()

    async def _call(self, method: str, *arguments: object) -> Any:
        if self._channel is None:
            raise EpisodeError(f"{self._who}: {method} was called outside an episode")
        return await self._channel.call(self._who, method, *arguments, timeout=self._launcher.timeout)


class PluginScorers:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._running: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(MAX_SCORERS))

    async def score(
        self, cls: type[Scorer], options: JsonObject, trajectory: Trajectory
    ) -> Score | Mapping[str, Score]:
        who = f"scorer {cls.name!r}"
        request = (cls.name, cls.version, options, replace(trajectory, scores=dict(trajectory.scores)))
        async with self._running[cls.name]:
            for _ in range(_SCORER_ATTEMPTS):
                try:
                    return await self._attempt(who, request)
                except SessionLost as error:
                    cause = str(error)
        raise EpisodeError(f"{cause} (tried {_SCORER_ATTEMPTS} times)")

    async def _attempt(self, who: str, request: tuple[object, ...]) -> Score | Mapping[str, Score]:
        channel = await self._launcher.launch(who)
        try:
            given = await channel.call(who, "score", *request, timeout=self._launcher.timeout)
        finally:
            channel.close()
        if "named" in given:
            return {name: Score(**score) for name, score in given["named"].items()}
        return Score(**given)
