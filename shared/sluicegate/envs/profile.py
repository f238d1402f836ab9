"""What the rest of sluicegate needs to know about an environment, so that nothing asks which one it is."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Literal

from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Environment
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.problems import invalid_input
from sluicegate.core.scoring.matching.matches import Extraction, Match
from sluicegate.core.values import JsonObject, Spec
from sluicegate.specs.agent import Agent


class Profile:
    """These answers hold for any plugin. A built-in environment has a subclass."""

    session: ClassVar[Literal["plugin", "in_process", "conversation", "remote"]] = "plugin"
    """Where its episodes run."""
    one_reply: ClassVar[bool] = False
    """An episode is one reply, whose `task` can be scored again from the stored text."""
    has_own_episodes: ClassVar[bool] = True
    """It can be played with no case from outside."""
    resets_by_params: ClassVar[bool] = False
    """A reset's params say which episode it is, so none of its own cases is needed."""
    checks_actions: ClassVar[bool] = False
    """Its `step` takes malformed actions too."""
    url_options: ClassVar[Sequence[str]] = ("url",)
    file_options: ClassVar[Sequence[str]] = ()
    """Lists, for which a spec may name a file."""
    param_variables: ClassVar[Mapping[str, str]] = {}
    """When it is served or played by hand: the variable that gives a param's default."""

    def __init__(self, environment: type[Environment]) -> None:
        self.environment = environment

    @property
    def has_actions(self) -> bool:
        return bool(self.environment.actions)

    def action_names(self, options: Any, cases: Sequence[Case]) -> Collection[str]:
        """Empty if they aren't all known before play."""
        return {action.name for action in self.environment.actions}

    def is_implied_by(self, cases: Sequence[Case], given: JsonObject) -> bool:
        """Whether a request that names no environment means this one."""
        return False

    def read_options(self, given: JsonObject, *, under: str = "environment.options") -> Spec:
        try:
            return self.environment.Options.model_validate(given)
        except ValidationError as error:
            raise invalid_input(error, under=under, model=self.environment.Options) from None

    def options_for_gate(self, given: JsonObject) -> JsonObject:
        """For a gate that plays the environment's own cases."""
        return given

    def options_without_targets(self, given: JsonObject) -> JsonObject:
        """For cases that have none, when a judge is to score them."""
        return given

    def urls(self, options: JsonObject) -> dict[str, str]:
        """What playing it would contact, by option."""
        return {name: url for name in self.url_options if isinstance(url := options.get(name), str)}

    def agents(self, options: Any) -> dict[str, Agent]:
        """The models that it calls itself, at most once a turn each, by option."""
        return {}

    def check_play(self, options: Any, cases: Sequence[Case], agent: Agent, max_turns: int) -> None:
        """Raise `InvalidInput` for cases that this agent would fail, or pass, whatever it did."""

    def most_turns(self, options: Any, case: Case) -> int | None:
        return 1 if self.one_reply else None

    def task_settings(self, options: Any, cases: Sequence[Case]) -> JsonObject | None:
        """The options that can change `task` on these cases. `None` if there is no such score."""
        return settings_of(options)

    def play_settings(self, options: Any, cases: Sequence[Case]) -> JsonObject:
        """The options that change what an agent meets, and with that every score."""
        return {}

    def task_match(self, options: Any) -> tuple[Match, Extraction] | None:
        """How `task` compares a reply with the target, if it does."""
        return None

    def why_missed(self, options: JsonObject, case: Case, steps: Sequence[Step]) -> str | None:
        """For a failed `task` that was stored without its reason."""
        return None

    def call_pairs(
        self, options: JsonObject, case: Case, steps: Sequence[Step], scores: Collection[str]
    ) -> list[JsonObject] | None:
        """The expected calls beside the actual ones, if the episode's `scores` rest on them."""
        return None

    def reset_defaults(self, defaults: JsonObject, given: JsonObject) -> JsonObject:
        """The server's default params that still hold beside a reset's own."""
        return defaults


def settings_of(spec: Spec) -> JsonObject:
    # Leaving out what is unset keeps stored runs comparable when an optional field is added.
    return spec.model_dump(mode="json", exclude_none=True)
