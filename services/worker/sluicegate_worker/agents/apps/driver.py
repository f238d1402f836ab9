"""Gives each episode of an app a player, and ends the processes of runs that have gone quiet."""

import asyncio

from sluicegate.app_identity import identity_of
from sluicegate.backend import Backend
from sluicegate.core.errors import InvalidInput, Unusable
from sluicegate.definitions import Definitions
from sluicegate_worker.agents.apps.case_view import case_for_app
from sluicegate_worker.agents.apps.conversation import Conversation
from sluicegate_worker.agents.apps.pool import Pool
from sluicegate_worker.agents.apps.proxy.server import Proxy
from sluicegate_worker.agents.driver import Driver
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.models.http import Http
from sluicegate_worker.models.types import ChatRequest, Reply

_IDLE_SECONDS = 20
_LONGER_THAN_ANY_TURN = 100_000


class AppDriver(Driver):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._definitions = Definitions(backend.settings, backend.config)
        self._proxy, self._http = Proxy(), Http(_LONGER_THAN_ANY_TURN)
        self._pools: dict[tuple[str, int], Pool] = {}
        self._playing: dict[Episode, tuple[Pool, Conversation]] = {}
        self._sweeping: asyncio.Task[None] | None = None

    @property
    def queued(self) -> int:
        """Episodes that wait for a process."""
        return sum(pool.queued for pool in self._pools.values())

    async def reply(self, episode: Episode, request: ChatRequest) -> Reply:
        if episode not in self._playing:
            pool = self._pool_for(episode)
            case = case_for_app(episode.case, is_conversation=request.may_go_on)
            conversation = Conversation(episode, pool.app, await pool.take(), case)
            self._playing[episode] = pool, conversation
            await conversation.catch_up()
        return await self._playing[episode][1].reply(request.messages)

    async def release(self, episode: Episode) -> None:
        if episode in self._playing:
            pool, conversation = self._playing.pop(episode)
            try:
                await conversation.close()
            finally:
                pool.give_back(conversation.seat)

    async def close(self) -> None:
        if self._sweeping is not None:
            self._sweeping.cancel()
        await asyncio.gather(*(pool.close() for pool in self._pools.values()))
        await self._proxy.close()
        await self._http.close()

    def _pool_for(self, episode: Episode) -> Pool:
        key, agent = (episode.run.row.id, episode.run.row.epoch), episode.run.spec.agent
        if key not in self._pools:
            assert agent.app is not None
            try:
                app = self._definitions.app(agent.app)
                identity_of(app, agent.app_identity)
            except InvalidInput as error:
                raise Unusable(f"on the worker: {error}") from None
            self._pools[key] = Pool(app, agent.model, self._proxy, self._http)
            self._sweeping = self._sweeping or asyncio.create_task(self._sweep())
        return self._pools[key]

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_IDLE_SECONDS / 4)
            idle = [key for key, pool in self._pools.items() if pool.idle_seconds > _IDLE_SECONDS]
            await asyncio.gather(*(self._pools.pop(key).close() for key in idle))
