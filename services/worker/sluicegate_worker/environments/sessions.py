"""Decides where an environment or a scorer runs: in the worker, on a server, or in a process of its own."""

from collections.abc import Mapping
from typing import Any

from sluicegate.agents.definitions import Definitions
from sluicegate.config import Config
from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.errors import InvalidInput, Unusable, unknown_name
from sluicegate.envs.catalog import profile_of
from sluicegate.registry import Registry
from sluicegate.settings import Settings
from sluicegate.specs.scorers import PythonScorerSpec
from sluicegate_worker.environments.chat.mcp_servers import McpServers
from sluicegate_worker.environments.chat.session import ChatSession
from sluicegate_worker.environments.in_process import InProcessSession
from sluicegate_worker.environments.openenv import OpenEnvClient
from sluicegate_worker.environments.plugins.launcher import Launcher
from sluicegate_worker.environments.plugins.remote import PluginScorers, PluginSession, ProcessLimit
from sluicegate_worker.environments.types import Session
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.runtime.slots import Waiter


class Sessions:
    """One for each worker. No process or connection is made until an episode needs it."""

    def __init__(self, settings: Settings, config: Config, registry: Registry) -> None:
        self._registry = registry
        self._openenv = OpenEnvClient(settings)
        self._mcp = McpServers(Definitions(settings, config), settings.step_timeout_seconds)
        self._launcher = Launcher(config.plugins, settings.step_timeout_seconds)
        self._processes = ProcessLimit()
        self._scorers = PluginScorers(self._launcher)

    def open(self, name: str, options: Any, waiter: Waiter, episode: Episode | None = None) -> Session:
        """`options` is an instance of that environment's `Options`. A conversation needs its `episode`."""
        try:
            cls = self._registry.environment(name)
        except InvalidInput as error:
            raise Unusable(f"this worker has an {error.message}") from None
        profile = profile_of(cls)
        match profile.session:
            case "conversation":
                assert episode is not None
                return ChatSession(options, self._mcp, episode)
            case "in_process":
                return InProcessSession(profile, options)
            case "plugin":
                return PluginSession(self._launcher, self._processes, cls, options, waiter)
            case "remote":
                return self._openenv.session(options, waiter)

    async def run_scorer(self, spec: PythonScorerSpec, trajectory: Trajectory) -> Score | Mapping[str, Score]:
        scorers = self._registry.scorers
        if spec.name not in scorers:
            raise Unusable(f"this worker has an {unknown_name('scorer', spec.name, scorers)}")
        return await self._scorers.score(scorers[spec.name], spec.options, trajectory)

    async def close(self) -> None:
        try:
            await self._mcp.close()
            await self._openenv.close()
        finally:
            await self._launcher.close()
