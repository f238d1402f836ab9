"""What happened in an episode, and what a scorer is. Subclass `Scorer` to write your own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action
from sluicegate.core.values import Message, Spec


class StopReason(StrEnum):
    """Why play ended. All but `done` are the agent's failure, and are scored."""

    DONE = "done"
    TURN_LIMIT = "turn_limit"
    TRUNCATED = "truncated"
    EMPTY_REPLY = "empty_reply"
    REFUSAL = "refusal"
    CONTENT_FILTER = "content_filter"
    CONTEXT_OVERFLOW = "context_overflow"
    APP_ERROR = "app_error"


@dataclass(frozen=True, slots=True)
class Step:
    """An action and what came of it. A reply that held no readable action has the name ''."""

    action: Action
    observation: Any
    reward: float = 0.0
    done: bool = False
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Trajectory:
    """A finished episode, as scorers see it."""

    case: Case
    messages: Sequence[Message]
    steps: Sequence[Step]
    answer: str
    """The text of the last reply, without its reasoning."""
    stop_reason: StopReason
    scores: Mapping[str, float]
    """The environment's scores and the trajectory metrics."""
    usage: Mapping[str, float] = field(default_factory=dict)
    """The agent's own `usage.cost` in dollars, `usage.tokens` and `usage.latency` in ms, where known."""
    app_replies: Sequence[Any] = ()
    """If an app played: its whole reply in each turn, as text or JSON data."""


@dataclass(frozen=True, slots=True)
class Score:
    """A value in [0, 1], where higher is better."""

    value: float
    reason: str | None = None


class Scorer(ABC):
    """Scores a finished trajectory. Raising marks the episode `errored`; it never counts as 0."""

    name: ClassVar[str]
    version: ClassVar[str] = "1"
    """Raise it when scores stop being comparable with earlier ones."""
    Options: ClassVar[type[Spec]] = Spec
    """The model of the scorer's `options`."""

    def __init__(self, options: Any = None) -> None:
        self.options: Any = self.Options() if options is None else options

    @abstractmethod
    def score(self, trajectory: Trajectory) -> Score | float: ...
