"""One episode of `chat`."""

from collections.abc import Mapping

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, Transition
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.errors import EpisodeError, Unusable, unknown_name
from sluicegate.envs.chat import ChatEnvironment, ChatOptions
from sluicegate.envs.chat.options import repeated
from sluicegate.envs.chat.profile import FROM_SERVERS
from sluicegate_worker.environments.chat.mcp_servers import McpServers, Toolbox
from sluicegate_worker.environments.chat.simulated_user import SimulatedUser
from sluicegate_worker.environments.types import Opening, Session, SessionLost
from sluicegate_worker.episode.episode import Episode, RoleCalls
from sluicegate_worker.runtime.threads import is_slow, run_match


class ChatSession(Session):
    def __init__(self, options: ChatOptions, servers: McpServers, episode: Episode) -> None:
        self._options = options
        self._episode = episode
        self._chat = ChatEnvironment(options)
        self._toolbox: Toolbox | None = servers.toolbox(options.mcp) if options.mcp else None
        self._user: SimulatedUser | None = None
        self.steps_slowly = bool(options.mcp) or is_slow(options.match, options)

    @property
    def replayable(self) -> bool:
        return self._toolbox is None or self._toolbox.replayable or self._options.replayable

    async def reset(self, case: Case) -> Opening:
        chat, user = self._chat, self._options.user
        opening = chat.reset(case)
        if user and (goal := chat.params.goal):
            self._user = SimulatedUser(RoleCalls(self._episode, "user"), user.agent, goal, opening)
            self.steps_slowly = True
        if self._toolbox:
            served = await self._toolbox.open(self._episode.slot)
            self._check_served([action.name for action in served])
            chat.offer(served)
        return Opening(opening, list(chat.offered.values()), takes_replies=True)

    async def step(self, action: Action) -> Transition:
        if self._user and action.is_reply:
            said = await self._user.answer(action.arguments["text"])
            if said is not None and self._user.has_left:
                return self._chat.part(action, said)
            return self._chat.answer_reply(action, said)
        if self._toolbox and self._chat.is_for_server(action):
            return self._chat.record(action, await self._call_server(self._toolbox, action))
        return self._chat.step(action)

    async def reject(self, reason: str) -> Transition:
        return self._chat.reject(reason)

    def witness(self, step: Step) -> None:
        self._chat.record(step.action, Transition(step.observation, error=step.error))

    async def scores(self) -> Mapping[str, float]:
        return await run_match(self._options.match, self._options, self._chat.scores)

    async def score_reasons(self) -> Mapping[str, str]:
        return self._chat.score_reasons()

    async def close(self) -> None:
        if self._toolbox:
            await self._toolbox.close()

    async def _call_server(self, toolbox: Toolbox, action: Action) -> Transition:
        try:
            return await toolbox.call(action)
        except SessionLost as lost:
            if self.replayable:
                raise
            # A fresh session would start the episode over, and so repeat whatever its tools did.
            raise EpisodeError(
                f"{lost}; the tool may have run, so it wasn't called again", lost.cause
            ) from None

    def _check_served(self, served: list[str]) -> None:
        if (name := repeated([*self._chat.offered, *served])) is not None:
            raise Unusable(f"two tools are named {name!r}; narrow an MCP server with `only`")
        # Those of every case, so that the run stops before its first call.
        wanted = self._episode.run.row.score_sources.get("task", {}).get("settings", {}).get(FROM_SERVERS, {})
        for name, case_id in wanted.items():
            if name not in served:
                problem = unknown_name("tool", name, served)
                raise Unusable(f"case {case_id!r}, params.expected_calls or params.results: {problem}")
