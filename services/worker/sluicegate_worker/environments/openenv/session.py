"""One episode on an OpenEnv server."""

from collections.abc import Mapping

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, Transition
from sluicegate.core.errors import EpisodeError, unknown_name
from sluicegate.envs.openenv import CAN_STOP, OpenEnvOptions, Outcome, task_score
from sluicegate_worker.environments.openenv.actions import (
    Actions,
    discover_actions,
    for_model,
    read_step,
    read_tool_call,
)
from sluicegate_worker.environments.openenv.server import Place, Server
from sluicegate_worker.environments.openenv.wire import Observed, Refusal
from sluicegate_worker.environments.types import Opening, Session, SessionLost
from sluicegate_worker.runtime.slots import Waiter

_INSTRUCTIONS = "You act in an environment. Each observation is JSON; answer it with your next action."


class OpenEnvSession(Session):
    steps_slowly = True

    def __init__(self, server: Server, options: OpenEnvOptions, waiter: Waiter) -> None:
        self._server = server
        self._options = options
        self._waiter = waiter
        self._place: Place | None = None
        self._actions = Actions({}, {})
        self._outcome = Outcome()
        self._standing_exception: str | None = None
        """What the environment last raised, unless it has accepted an action since."""

    @property
    def replayable(self) -> bool:
        return self._options.replayable

    async def reset(self, case: Case) -> Opening:
        await self.close()
        place = self._place = await self._server.enter(case.params, self._waiter)
        self._actions = await discover_actions(place.connection, place.schemas["action"], self._server.url)
        first = place.first
        self._outcome, self._standing_exception = Outcome(first.observation), None
        if first.done:
            self._record(first, accepted=True)
        return Opening(
            for_model(first.observation),
            list(self._actions.specs.values()),
            _INSTRUCTIONS,
            bare=not self._actions.tool_names,
            done=first.done,
            served_tools={theirs: ours for ours, theirs in self._actions.tool_names.items()},
        )

    async def step(self, action: Action) -> Transition:
        connection = self._open_place().connection
        if action.name not in self._actions.specs:
            return await self.reject(unknown_name("action", action.name, self._actions.specs))
        try:
            reply = await connection.observe("step", self._actions.payload(action))
        except Refusal as refusal:
            if refusal.episode_lost or refusal.code not in ("VALIDATION_ERROR", "EXECUTION_ERROR"):
                raise
            if refusal.code == "EXECUTION_ERROR":
                self._standing_exception = refusal.reason
            return await self.reject(refusal.reason or "the action was refused")
        if self._actions.tool_names:
            shown, error = read_tool_call(reply.observation, self._server.url)
        else:
            shown, error = read_step(reply.observation)
        # A failed tool call says nothing of the environment, so the earlier observation stays the final one.
        self._record(reply, accepted=not (error and self._actions.tool_names) or reply.done)
        return Transition(shown, reply.reward or 0.0, reply.done, error)

    async def reject(self, reason: str) -> Transition:
        return Transition({"error": reason}, error=reason)

    async def scores(self) -> Mapping[str, float]:
        if self._standing_exception is not None and not self._options.errors_are_mistakes:
            # The protocol reports an illegal move and a crash alike, and a crash must never count as 0.
            raise EpisodeError(
                f"{self._server.url} raised {self._standing_exception!r} and accepted no action afterwards; "
                "if that is how it refuses actions, set environment.options.errors_are_mistakes"
            )
        if not self._outcome.done:
            await self._stop_early()
        return {"task": task_score(self._options, self._outcome)}

    async def close(self) -> None:
        place, self._place = self._place, None
        if place is not None:
            await self._server.leave(place)

    def _open_place(self) -> Place:
        if self._place is None:
            raise SessionLost(f"the connection to {self._server.url} is closed")
        return self._place

    def _record(self, reply: Observed, *, accepted: bool) -> None:
        if reply.reward is not None:
            self._outcome.rewards.append(reply.reward)
        if accepted:
            self._outcome.observation, self._outcome.done = reply.observation, reply.done
            self._outcome.acted = True
            self._standing_exception = None

    async def _stop_early(self) -> None:
        place = self._open_place()
        state = place.schemas.get("state")
        if isinstance(state, dict) and state.get(CAN_STOP):
            self._outcome.observation["score"] = (await place.connection.ask("stop")).get("score")
            self._outcome.done = True
