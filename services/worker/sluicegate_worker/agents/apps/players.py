"""The face that every kind of app shows to its driver."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.values import JsonObject, Message
from sluicegate_worker.agents.apps.clock import AppClock
from sluicegate_worker.runtime.slots import Waiter


class AppFailed(Exception):
    """The app's own failure, which is scored."""

    def __init__(self, cause: str, output: str = "") -> None:
        super().__init__(cause)
        self.output = output


@dataclass(frozen=True, slots=True)
class Question:
    """What an app may know in one turn."""

    messages: list[Message]
    conversation_id: str
    case: Case
    """Without what it is scored against."""

    @property
    def input(self) -> Any:
        return next((m.get("content") for m in reversed(self.messages) if m.get("role") == "user"), None)

    def fields(self) -> JsonObject:
        return {
            "input": self.input,
            "messages": self.messages,
            "conversation_id": self.conversation_id,
            "params": self.case.params,
            "metadata": self.case.metadata,
        }


class Player(ABC):
    """Plays one episode at a time. Faults that aren't the app's are `EpisodeError`s."""

    @property
    def is_ready(self) -> bool:
        return True

    async def prepare(self) -> None:  # noqa: B027
        """Before a turn that it isn't ready for, and not part of its time."""

    @abstractmethod
    async def ask(self, question: Question, clock: AppClock, waiter: Waiter) -> Any:
        """The app's whole reply, as text or JSON data. Raises `AppFailed`."""

    async def require_same_app(self) -> None:  # noqa: B027
        """After a turn. Raises `Unusable` if it may have been played by an edited app."""

    def last_output(self) -> str:
        return ""

    async def close(self) -> None:  # noqa: B027
        """Ends whatever runs. It may be used again afterwards."""
