"""Gives each episode of an app a player, and ends the processes of runs that have gone quiet."""

import asyncio

from sluicegate.agents.app_identity.notes import Notes
from sluicegate.agents.case_view import case_for_app
from sluicegate.agents.definitions import Definitions
from sluicegate.backend import Backend
from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.errors import InvalidInput, Unusable
from sluicegate.specs.agent import Agent
from sluicegate.specs.app import CodeApp
from sluicegate.store.hidden_urls import with_whole_urls
from sluicegate_worker.agents.apps.conversation import Conversation
from sluicegate_worker.agents.apps.edits import EditCheck
from sluicegate_worker.agents.apps.endpoint import Endpoint
from sluicegate_worker.agents.apps.pool import NOTE_SECONDS, Pool
from sluicegate_worker.agents.apps.proxy.server import Proxy
from sluicegate_worker.agents.apps.proxy.wires import WIRES
from sluicegate_worker.agents.apps.unwatched_keys import require_watched_keys
from sluicegate_worker.agents.driver import Driver
from sluicegate_worker.episode.active_runs import once_available
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.models.http import Http
from sluicegate_worker.models.types import ChatRequest, Reply

_IDLE_SECONDS = 20
_LONGER_THAN_ANY_TURN = 100_000


class AppDriver(Driver):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._definitions = Definitions(backend.settings, backend.config)
        self._proxy, self._http = Proxy(WIRES), Http(_LONGER_THAN_ANY_TURN)
        self._pools: dict[tuple[str, int], Pool] = {}
        self._playing: dict[Episode, tuple[Pool, Conversation]] = {}
        self._opening = asyncio.Lock()
        self._sweeping: asyncio.Task[None] | None = None

    @property
    def queued(self) -> int:
        """Episodes that wait for a process."""
        return sum(pool.queued for pool in self._pools.values())

    async def reply(self, episode: Episode, request: ChatRequest) -> Reply:
        if episode not in self._playing:
            pool = await self._pool_for(episode)
            case = case_for_app(await episode.case_with_images(), is_conversation=request.may_go_on)
            conversation = Conversation(episode, pool.app, await pool.take(), case)
            self._playing[episode] = pool, conversation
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

    async def _pool_for(self, episode: Episode) -> Pool:
        key = episode.run.row.id, episode.run.row.epoch
        if key not in self._pools:
            async with self._opening:
                if key not in self._pools:
                    await episode.slot.wait(0)  # The episode before it may have found the app changed.
                    self._pools[key] = await self._new_pool(episode.run.spec.agent)
                    self._sweeping = self._sweeping or asyncio.create_task(self._sweep())
        return self._pools[key]

    async def _new_pool(self, agent: Agent) -> Pool:
        assert agent.app is not None
        settings = self._backend.settings
        try:
            app = self._definitions.app(agent.app)
        except InvalidInput as error:
            raise Unusable(f"on the worker: {error}", Cause(code=CauseCode.APP_BROKEN)) from None
        edits = EditCheck(app, agent.app_identity, settings)
        await edits.require_unchanged()
        endpoint = None
        if not isinstance(app, CodeApp):
            url = await once_available(lambda: with_whole_urls(self._backend.database, app.url))
            endpoint = Endpoint(app, url, agent.model, self._http)
        elif agent.model:
            await asyncio.to_thread(require_watched_keys, app)
        return Pool(app, agent.model, self._proxy, endpoint, Notes(settings), edits)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(NOTE_SECONDS)
            for pool in self._pools.values():
                pool.note_running()
            idle = [key for key, pool in self._pools.items() if pool.idle_seconds > _IDLE_SECONDS]
            await asyncio.gather(*(self._pools.pop(key).close() for key in idle))
