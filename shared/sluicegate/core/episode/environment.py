"""What an environment is. Subclass `Environment` to write your own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from sluicegate.core.case import Case
from sluicegate.core.values import JsonObject, Spec

ANSWER = "answer"
"""In an environment without actions, the reply arrives as `Action(ANSWER, {"text": …})`."""
REPLY = "(reply)"
"""The same in an environment that takes replies, where a tool may be named `answer`."""


@dataclass(frozen=True, slots=True)
class ActionSpec:
    """One thing that the agent may do. `parameters` is the JSON Schema of its arguments."""

    name: str
    description: str = ""
    parameters: JsonObject = field(default_factory=lambda: {"type": "object", "properties": {}})


def as_tool(action: ActionSpec) -> JsonObject:
    """As a function tool, in OpenAI's format."""
    function = {"name": action.name, "description": action.description, "parameters": action.parameters}
    return {"type": "function", "function": function}


@dataclass(frozen=True, slots=True)
class Action:
    """What the agent did."""

    name: str
    arguments: JsonObject = field(default_factory=dict)

    @property
    def is_reply(self) -> bool:
        """Whether it is a reply in words, `arguments["text"]`, to an environment that takes replies."""
        return self.name == REPLY


@dataclass(frozen=True, slots=True)
class Transition:
    """The environment's response to an action. `error` is set when the action was the agent's mistake."""

    observation: Any
    reward: float = 0.0
    done: bool = False
    error: str | None = None
    closing: bool = False
    """The episode ends once the other actions of the same reply are taken. `done` ends it before them."""


class Environment(ABC):
    """One episode of a task. A new instance is made for each episode."""

    name: ClassVar[str]
    version: ClassVar[str] = "1"
    """Raise it when scores stop being comparable with earlier ones."""
    Options: ClassVar[type[Spec]] = Spec
    """The model of `environment.options`."""
    actions: ClassVar[Sequence[ActionSpec]] = ()
    takes_replies: ClassVar[bool] = False
    """It holds a conversation: a reply in words reaches `step`, and text or chat messages go out as such."""
    instructions: ClassVar[str] = ""
    """The system prompt, unless the agent brings its own."""
    replayable: ClassVar[bool] = True
    """Whether the same actions give the same observations, with no effect outside the episode."""

    def __init__(self, options: Any = None) -> None:
        self.options: Any = self.Options() if options is None else options

    @classmethod
    def cases(cls, options: Any) -> Sequence[Case]:
        """The cases to play when a request names none."""
        return ()

    @classmethod  # noqa: B027
    def check_cases(cls, options: Any, cases: Sequence[Case]) -> None:
        """Raise `InvalidInput` for cases that can't be played, before anything is spent."""

    @classmethod
    def case_warnings(cls, options: Any, cases: Sequence[Case]) -> Sequence[str]:
        """Sentences about cases that can be played, but probably not as their author meant."""
        return ()

    @abstractmethod
    def reset(self, case: Case) -> Any:
        """Begin the episode and return the first observation, as JSON data."""

    @abstractmethod
    def step(self, action: Action) -> Transition: ...

    def reject(self, reason: str) -> Transition:
        """Respond to a reply that held no usable action."""
        return Transition({"error": reason}, error=reason)

    @abstractmethod
    def scores(self) -> Mapping[str, float]:
        """`task` in [0, 1], and any `check.NAME` that explains it. Also called if the agent stops early."""

    def score_reasons(self) -> Mapping[str, str]:
        """Why scores are what they are, by their names. Called after `scores`."""
        return {}

    def state(self) -> JsonObject:
        """What an OpenEnv client gets when it asks for the state."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release whatever the episode holds."""
