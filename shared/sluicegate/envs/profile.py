"""What the rest of sluicegate needs to know about an environment, so that nothing asks which one it is."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.copies import telling_columns
from sluicegate.core.episode.environment import ActionSpec, Environment
from sluicegate.core.episode.trajectory import Score, Step
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import JsonObject, Spec
from sluicegate.matching.matches import Extraction, Match
from sluicegate.specs.agent import Agent


class Played(NamedTuple):
    """What a stored play tells its environment."""

    steps: Sequence[Step]
    tools: Sequence[ActionSpec] = ()
    """Those that were offered as tools."""
    user_replies: int = 0
    """How many messages a simulated user gave."""


class Profile:
    """These answers hold for any plugin. A built-in environment has a subclass."""

    session: ClassVar[Literal["plugin", "in_process", "conversation", "remote"]] = "plugin"
    """Where its episodes run."""
    one_reply: ClassVar[bool] = False
    """An episode is one reply, whose reward is its `task`."""
    scores_any_steps: ClassVar[bool] = False
    """It has `score_played`, so its scores are free."""
    answer_score: ClassVar[str] = "task"
    """The score that `task_match` gives."""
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

    def offers_actions(self, options: Any, cases: Sequence[Case]) -> bool:
        """With these options, on these cases."""
        return self.has_actions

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

    def options_beside(self, stored: JsonObject, given: JsonObject) -> JsonObject:
        """For a side that is compared with a stored run, which was played with the options `stored`."""
        return given

    def check_alike(self, baseline: JsonObject, candidate: JsonObject) -> None:
        """Raise `InvalidInput` if two models' options, as stored, showed them different things."""

    def settle(self, options: Any, cases: Sequence[Case], *, has_scorer: bool) -> Spec:
        """With what depends on the whole suite pinned. `has_scorer`: something else scores the replies."""
        settled: Spec = options
        return settled

    def without_auto_match(self, options: Any) -> Spec:
        """For a request whose scorers take the place of a text match, unless it names one."""
        same: Spec = options
        return same

    def options_for_agent(self, options: Any, agent: Agent) -> Spec:
        """As this agent plays them."""
        own: Spec = options
        return own

    def urls(self, options: JsonObject) -> dict[str, str]:
        """What playing it would contact, by option."""
        return {name: url for name in self.url_options if isinstance(url := options.get(name), str)}

    def variables(self, options: Any) -> dict[str, list[str]]:
        """The worker's variables whose values playing it would send somewhere, by option."""
        return {}

    def agents(self, options: Any) -> dict[str, Agent]:
        """The models that it calls itself, at most once a turn each, by option."""
        return {}

    def check_play(self, options: Any, cases: Sequence[Case], agent: Agent, max_turns: int) -> None:
        """Raise `InvalidInput` for cases that this agent would fail, or pass, whatever it did."""

    def unfit_cases(self, options: Any, cases: Sequence[Case]) -> dict[str, str]:
        """By id: why an agent that keeps to what these options tell it would fail the case."""
        return {}

    def most_turns(self, options: Any, case: Case) -> int | None:
        return 1 if self.one_reply else None

    def task_settings(self, options: Any, cases: Sequence[Case]) -> JsonObject | None:
        """The options that can change `task` on these cases. `None` if there is no such score."""
        return settings_of(options)

    def further_scores(self, options: Any, cases: Sequence[Case]) -> Sequence[str]:
        """The scores that it gives every case beside `task`, under the same settings, and that can decide."""
        return ()

    def play_settings(self, options: Any, cases: Sequence[Case]) -> JsonObject:
        """The options that change what an agent meets, and with that every score."""
        return {}

    def task_match(self, options: Any) -> tuple[Match, Extraction] | None:
        """How `task` compares a reply with the target, if it does."""
        return None

    def expected(self, case: Case) -> Any:
        """All that says what is right for the case. `None` if nothing does."""
        return case.target

    def shown(self, options: Any, case: Case) -> Any:
        """As JSON, all that an agent could notice of the case and the options, and all that play acts on."""
        return [settings_of(options), case.model_dump(exclude={"tags"})]

    def columns_read(self, options: Any, case: Case) -> Collection[str]:
        """The keys of the case's metadata that can change its play or its `task`."""
        return telling_columns(case)

    def filled_template(self, options: JsonObject, case: Case) -> str:
        """The prompt that a stored run's template made of the case. Empty without one."""
        return ""

    def score_played(self, options: Any, case: Case, played: Played) -> Mapping[str, Score]:
        """What this play would score on the case, whichever it was made for. It carries no step out."""
        raise NotImplementedError

    def call_pairs(
        self, options: JsonObject, case: Case, steps: Sequence[Step], scores: Collection[str]
    ) -> list[JsonObject] | None:
        """The expected calls beside the actual ones, if the episode's `scores` rest on them."""
        return None

    def reset_defaults(self, defaults: JsonObject, given: JsonObject) -> JsonObject:
        """The server's default params that still hold beside a reset's own."""
        return defaults


def scores_with_reasons(environment: Environment) -> dict[str, Score]:
    scores, reasons = environment.scores(), environment.score_reasons()
    return {name: Score(value, reasons.get(name)) for name, value in scores.items()}


def settings_of(spec: Spec) -> JsonObject:
    # Leaving out what is unset keeps stored runs comparable when an optional field is added.
    return spec.model_dump(mode="json", exclude_none=True)
