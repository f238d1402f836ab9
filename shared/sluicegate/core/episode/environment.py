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
CHECK = "check."
"""Begins the name of a score that explains `task`. Only an episode tells which of them there are."""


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
    written: str | None = field(default=None, compare=False, repr=False)
    """While an episode is played: what the model wrote, if no action could be read from it."""

    @property
    def is_reply(self) -> bool:
        """Whether it is a reply in words, `arguments["text"]`, to an environment that takes replies."""
        return self.name == REPLY


@dataclass(frozen=True, slots=True)
class Transition:
    """The environment's response to an action. `error` is set when the action was the agent's mistake."""

    observation: Any
    """What the agent sees next, as JSON data."""
    reward: float = 0.0
    """The reward for this step."""
    done: bool = False
    """Ends the episode at once."""
    error: str | None = None
    """What the agent did wrong. Report its mistakes here, and don't raise."""
    closing: bool = False
    """Ends the episode once the other actions of the same reply have been taken."""


class Environment(ABC):
    """One episode of a task. A new instance is made for each episode."""

    name: ClassVar[str]
    """The name that requests use. It is required, and holds letters, digits, `_`, `.` and `-`."""
    version: ClassVar[str] = "1"
    """Change it when scores stop being comparable with earlier ones."""
    Options: ClassVar[type[Spec]] = Spec
    """A subclass of `sluicegate.Options`, the pydantic model of what an instance finds in `self.options`."""
    actions: ClassVar[Sequence[ActionSpec]] = ()
    """An `ActionSpec(name, description, parameters)` for each thing that the agent may do. With none, a reply
    arrives as `Action("answer", {"text": …})`."""
    takes_replies: ClassVar[bool] = False
    """Whether it holds a conversation, in which a reply in words reaches `step`."""
    instructions: ClassVar[str] = ""
    """The system prompt, unless the agent brings its own."""
    replayable: ClassVar[bool] = True
    """Set it to false if the same actions may give other observations, or have effects outside. An
    interrupted episode then starts over."""

    def __init__(self, options: Any = None) -> None:
        self.options: Any = self.Options() if options is None else options

    @classmethod
    def cases(cls, options: Any) -> Sequence[Case]:
        """Returns the cases to play when a request names none."""
        return ()

    @classmethod  # noqa: B027
    def check_cases(cls, options: Any, cases: Sequence[Case]) -> None:
        """Raises `InvalidInput` for cases that can't be played, before anything is spent."""

    @classmethod
    def case_warnings(cls, options: Any, cases: Sequence[Case]) -> Sequence[str]:
        """Returns sentences about cases that can be played, but probably not as their author meant."""
        return ()

    @abstractmethod
    def reset(self, case: Case) -> Any:
        """Returns the first observation. It may set `self.actions` and `self.instructions`."""

    @abstractmethod
    def step(self, action: Action) -> Transition:
        """Takes an action that fits its schema, and returns a `Transition`."""

    def reject(self, reason: str) -> Transition:
        """Is called in place of `step` for an unusable action. By default it shows the agent the reason."""
        return Transition({"error": reason}, error=reason)

    @abstractmethod
    def scores(self) -> Mapping[str, float]:
        """Returns `task` and any `check.NAME`, each from 0 to 1, even if the agent stopped early."""

    def score_reasons(self) -> Mapping[str, str]:
        """Returns text that explains the scores, by their names. It is called after `scores`."""
        return {}

    def state(self) -> JsonObject:
        """Returns what an OpenEnv client gets when it asks for the state."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Releases what the episode holds. It is skipped if the process had to be killed."""
