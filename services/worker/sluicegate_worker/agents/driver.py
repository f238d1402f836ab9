"""The face that every kind of agent shows to the turn loop."""

from abc import ABC, abstractmethod
from hashlib import sha256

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
        agent, seed = episode.run.spec.agent, episode.run.spec.paired_seed
        if seed is not None:
            agent = agent.model_copy(update={"params": agent.params | {"seed": _seed_of_call(seed, episode)}})
        return await episode.call(agent, request)


def _seed_of_call(seed: int, episode: Episode) -> int:
    """The same for any agent's call at this point, and within the 31 bits that every server takes."""
    turn = len(episode.journal.play.replies) if episode.journal.play else 0
    digest = sha256(f"{seed}:{episode.repeat}:{turn}:{episode.case.id}".encode()).digest()
    return int.from_bytes(digest[:4]) >> 1
