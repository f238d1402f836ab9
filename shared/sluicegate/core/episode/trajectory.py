"""What happened in an episode, and what a scorer is. Subclass `Scorer` to write your own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Literal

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


REFUSALS = (StopReason.REFUSAL, StopReason.CONTENT_FILTER)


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
    """The case that was played, with its target."""
    messages: Sequence[Message]
    """The whole conversation, in OpenAI's chat format."""
    steps: Sequence[Step]
    """Each `action` that the agent took, with its `observation`, `reward` and `error`."""
    answer: str
    """The text of the last reply, without its reasoning."""
    stop_reason: StopReason
    """Why play ended: `done`, or the way in which the agent failed."""
    scores: Mapping[str, float]
    """The environment's scores and the trajectory metrics."""
    usage: Mapping[str, float] = field(default_factory=dict)
    """The agent's own `usage.cost` in dollars, `usage.tokens` and `usage.latency` in ms, where known."""
    app_replies: Sequence[Any] = ()
    """If an app played: its whole reply in each turn, as text or JSON data."""
    app_prompts: Sequence[Message] = ()
    """What a swapped model was shown by its app, such as retrieved context: each message once, in order."""


@dataclass(frozen=True, slots=True)
class Score:
    """A value in [0, 1]. Higher is better, unless its scorer says otherwise."""

    value: float
    reason: str | None = None


class Scorer(ABC):
    """Scores a finished trajectory. Raising marks the episode `errored`; it never counts as 0."""

    name: ClassVar[str]
    """The name that requests use. It is required."""
    version: ClassVar[str] = "1"
    """Change it when scores stop being comparable with earlier ones."""
    Options: ClassVar[type[Spec]] = Spec
    """A subclass of `sluicegate.Options`, the pydantic model of what an instance finds in `self.options`."""
    score_names: ClassVar[Sequence[str]] = ()
    """For several scores: the keys of the mapping that `score` returns. Each is reported as `NAME.KEY`, and
    `NAME` is their mean."""
    better: ClassVar[Literal["higher", "lower"] | None] = None
    """`higher` or `lower`. By default higher is better, but a name such as `error_rate` must say."""

    def __init__(self, options: Any = None) -> None:
        self.options: Any = self.Options() if options is None else options

    @abstractmethod
    def score(self, trajectory: Trajectory) -> Score | float | Mapping[str, Score | float]:
        """Returns a number from 0 to 1, or a `Score(value, reason)`."""
