"""The face that every kind of agent shows to the turn loop."""

from abc import ABC, abstractmethod

from sluicegate.backend import Backend
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.models.types import ChatRequest, Reply


class Driver(ABC):
    """One for each kind of agent in a worker."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @abstractmethod
    async def reply(self, episode: Episode, request: ChatRequest) -> Reply:
        """The agent's next reply, which the loop stores. Paid calls go through `episode`."""

    async def release(self, episode: Episode) -> None:  # noqa: B027
        """Play has ended, in whichever way."""

    async def close(self) -> None:  # noqa: B027
        """The worker is shutting down."""


class ModelDriver(Driver):
    async def reply(self, episode: Episode, request: ChatRequest) -> Reply:
        return await episode.call(episode.run.spec.agent, request)
