"""What the rest of sluicegate needs to know about a scorer, so that nothing asks which one it is."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Protocol, Self, TypeAlias

from pydantic import BaseModel

from sluicegate.config import Config
from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Score, Scorer, Trajectory
from sluicegate.core.values import JsonObject, Name, Spec
from sluicegate.matching.matches import Extraction, Match
from sluicegate.scorers.judging.question import Answer, Question
from sluicegate.specs.agent import Agent
from sluicegate.stats.policy import Better

Plugins: TypeAlias = Mapping[str, type[Scorer]]
"""The Python scorers that the operator installed, by name."""


class ScoreSource(BaseModel):
    """Where a score comes from. Two runs are comparable on a score when its sources are equal."""

    scorer: str
    version: str
    settings: JsonObject
    gateable: bool
    """The score lies in [0, 1], and higher is better."""


class TextMatch(IntEnum):
    """What an environment's `match: auto` does beside a scorer. Among several scorers, the highest holds."""

    NEEDED = 0
    """The scorer says nothing of the answer, so the targets must be matched."""
    NEEDED_FOR_TARGETS = 1
    """The same, but a suite without targets needs no match."""
    OPTIONAL = 2
    """Targets are matched where they can be."""
    REPLACED = 3
    """The scorer reads the targets in its own way, and a match of their text would be wrong."""


@dataclass(frozen=True, slots=True)
class Planning:
    """What a scorer may look at before anything is spent."""

    field: str
    """Its place in the request, such as `scorers.0`, for its refusals."""
    cases: Sequence[Case]
    no_calls: str | None
    """Why the episodes will show no actions or tool calls, if they won't."""
    action_names: Collection[str]
    """Empty if they aren't all known before play."""
    plugins: Plugins
    built_in_types: Sequence[str]
    config: Config
    shows_sources: bool = False
    """Whether the episodes will hold tool results, or what an app showed its model."""


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What a scorer's defaults may depend on."""

    cases: Sequence[Case]
    """Empty if the environment plays its own."""
    has_actions: bool
    plugins: Plugins


class Tools(Protocol):
    """What a worker does for a scorer, within one episode."""

    config: Config

    async def ask(self, question: Question[Answer]) -> tuple[Answer, int]:
        """A judge's answer, and how often the material was halved for it. A stored reply saves the call."""

    async def run_plugin(
        self, name: str, options: JsonObject, trajectory: Trajectory
    ) -> Score | Mapping[str, Score]:
        """In a process of its own."""

    async def run_match(self, match: str, extraction: Extraction, compare: Callable[[], Score]) -> Score:
        """Call `compare`, which makes this match, where it holds up nothing else."""


class ScorerKind(Spec):
    """A scorer as a request lists it. Its docstrings, and its fields', go into the OpenAPI document."""

    type: str
    name: Name

    version: ClassVar[str]
    """Raise it when scores stop being comparable with earlier ones."""
    reads_case: ClassVar[bool] = True
    """It should mark down another case's reply, so a gate tries it on decoys."""
    reads_any_column: ClassVar[bool] = False
    """Beyond those in `scorers/columns.py`, so cases that differ in another are no copies to it."""
    text_match: ClassVar[TextMatch] = TextMatch.OPTIONAL
    compares_sides: ClassVar[bool] = False
    """It scores a gate's pairs, and no episode by itself."""
    higher_is_better: ClassVar[bool] = True
    """Whatever its score is called. If not, a signal with a name such as `toxicity` must say which way is."""

    @property
    def score_names(self) -> list[str]:
        """Its own name first."""
        return [self.name]

    @property
    def deciding_scores(self) -> list[str]:
        """Those that decide a gate whose policy names no signals."""
        return [self.name]

    @property
    def doubts_of_direction(self) -> Mapping[str, str]:
        """Why a score may well rise with a fault, by its name. It then decides only with `better`."""
        return {}

    @property
    def means_of_opposites(self) -> Mapping[str, Sequence[str]]:
        """Those doubted scores that neither direction fits, each with the scores that it is the mean of."""
        return {}

    @property
    def met_by_refusal(self) -> list[str]:
        """Its scores for which a provider's refusal or filter is an answer."""
        return []

    @property
    def agents(self) -> Mapping[str, Agent]:
        """The models that it pays for, by field."""
        return {}

    @property
    def is_free(self) -> bool:
        """A free score is worked out again whenever that might change it. A paid one is kept."""
        return not self.agents

    @property
    def most_calls(self) -> int:
        """In one attempt at an episode."""
        return 0

    @property
    def needs_prices(self) -> bool:
        """It can't score an agent whose calls have no known cost."""
        return False

    @property
    def reads_latency(self) -> bool:
        """Its score depends on when the play was made."""
        return False

    @property
    def composite_scores(self) -> list[str]:
        """Those of its scores that go into `trajectory`."""
        return []

    @property
    def comparison(self) -> tuple[Match, Extraction] | None:
        """How it compares a reply with the target's text, if it does."""
        return None

    def gives(self, score: str) -> bool:
        """It may give checks, `check.*`, whose names only an episode tells."""
        return score in self.score_names

    def installed_version(self, plugins: Plugins) -> str | None:
        """`None` if it isn't installed."""
        return self.version

    def direction(self, plugins: Plugins) -> Better | None:
        """Which way it says that its scores improve, so that no signal may say otherwise."""
        return None

    def holds_for(self, case: Case, scored: Case) -> bool:
        """Whether what it gave a play on the case `scored` is what it would give that play on `case`."""
        return case == scored

    def with_defaults(self, surroundings: Surroundings, earlier: Self | None) -> Self:
        """Before the environment's options are settled, which may depend on what this chooses."""
        return self

    def settled(self, cases: Sequence[Case], earlier: Self | None) -> Self:
        """With what depends on the whole suite pinned. `earlier` is its namesake in the other side's run."""
        return self

    def check(self, planning: Planning) -> None:
        """Raise `InvalidInput` if it can't score these cases."""

    def settings(self, planning: Planning) -> JsonObject:
        """All that can change its scores."""
        # Leaving out what is unset keeps stored runs comparable when an optional field is added.
        return self.model_dump(mode="json", exclude_none=True, exclude={"type", "name"})

    def plan(self, planning: Planning) -> dict[str, ScoreSource]:
        """The scores that it will give every episode."""
        self.check(planning)
        version = self.installed_version(planning.plugins)
        source = ScoreSource(
            scorer=self.type, version=version, settings=self.settings(planning), gateable=True
        )
        return dict.fromkeys(self.score_names, source)

    @abstractmethod
    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        """By the names in `score_names`. Raising marks the episode `errored`; it never counts as 0."""
