"""The face that every environment shows to the turn loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, ActionSpec, Transition
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.errors import EpisodeError


@dataclass(frozen=True, slots=True)
class Opening:
    """How an episode begins."""

    observation: Any
    """With no actions, text or a list of chat messages goes to the model as it is."""
    actions: Sequence[ActionSpec]
    instructions: str = ""
    bare: bool = False
    """There is one action, and a JSON reply is its arguments, with no `action_type` added."""
    done: bool = False
    served_tools: Mapping[str, str] = field(default_factory=dict)
    """On an OpenEnv tool server: each action's name, by the server's own name for it."""
    takes_replies: bool = False


class SessionLost(EpisodeError):
    """The environment went away in mid-episode. A fresh session may do better."""


class Session(Protocol):
    """One episode's environment. Data comes back clean; failures are `EpisodeError`s; no call hangs."""

    steps_slowly: bool
    """A step may take long enough for its worker to die in it."""

    @property
    def replayable(self) -> bool: ...

    async def reset(self, case: Case) -> Opening: ...

    async def step(self, action: Action) -> Transition: ...

    async def reject(self, reason: str) -> Transition: ...

    def witness(self, step: Step) -> None:
        """Learn of a call that the agent made by itself, before the reply that followed it."""
        return

    async def scores(self) -> Mapping[str, float]: ...

    async def score_reasons(self) -> Mapping[str, str]:
        """Asked after `scores`."""
        return {}

    async def close(self) -> None:
        """Always called, also after a failure or a cancellation. Never raises."""
