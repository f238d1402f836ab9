"""What a judge is asked, and how its reply is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent

Answer = TypeVar("Answer")


@dataclass(frozen=True, slots=True)
class Question(Generic[Answer]):
    name: str
    """Its replies are stored under this."""
    agent: Agent
    instructions: str
    schema: JsonObject
    material: Callable[[int], str]
    """What is judged, cut to half its length that many times."""
    read: Callable[[str], Answer]
    """Raises `UnreadableGrades`, and the judge is then asked again."""
    wanted: str = "grades"
    images: Sequence[str] = ()
    """The URLs of those that the material numbers."""
