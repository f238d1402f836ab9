"""The scorer `python`, which runs a plugin."""

from collections.abc import Mapping
from statistics import fmean
from typing import Literal, Self

from pydantic import Field, ValidationError

from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.errors import EpisodeError, InvalidInput, unknown_name
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import JsonObject, Name
from sluicegate.scorers.kind import Planning, Plugins, ScorerKind, Surroundings, Tools
from sluicegate.stats.policy import Better


class PythonScorerSpec(ScorerKind):
    """A `Scorer` subclass that the operator installed. A plain string stands for its name."""

    type: Literal["python"] = "python"
    """The kind of scorer."""
    name: Name
    """The name of the score that it gives."""
    plugin: Name | None = None
    """The name under which the scorer is installed, if that differs from `name`."""
    scores: list[Name] | None = None
    """Filled in from the class's `score_names`. Each gives a score `NAME.score`, and `NAME` is their mean."""
    options: JsonObject = Field(default_factory=dict)
    """The scorer's own options."""

    higher_is_better = False
    reads_any_column = True

    @property
    def installed_name(self) -> str:
        return self.plugin or self.name

    @property
    def score_names(self) -> list[str]:
        return [self.name, *(f"{self.name}.{score}" for score in self.scores or ())]

    @property
    def deciding_scores(self) -> list[str]:
        # In the mean, one score's gain could hide another's drop.
        return self.score_names[1:] or [self.name]

    def installed_version(self, plugins: Plugins) -> str | None:
        return plugins[self.installed_name].version if self.installed_name in plugins else None

    def direction(self, plugins: Plugins) -> Better | None:
        return plugins[self.installed_name].better if self.installed_name in plugins else None

    def with_defaults(self, surroundings: Surroundings, earlier: Self | None) -> Self:
        plugin = surroundings.plugins.get(self.installed_name)
        return self.model_copy(update={"scores": [*plugin.score_names] or None}) if plugin else self

    def check(self, planning: Planning) -> None:
        if self.installed_name not in planning.plugins:
            problem = unknown_name("Python scorer", self.installed_name, planning.plugins)
            *types, last = sorted(set(planning.built_in_types) - {self.type})
            raise InvalidInput(
                f"{problem}; built-in scorers take a type: {', '.join(types)} or {last}",
                field=f"{planning.field}.{'plugin' if self.plugin else 'name'}",
            )

    def settings(self, planning: Planning) -> JsonObject:
        try:
            options = planning.plugins[self.installed_name].Options.model_validate(self.options)
        except ValidationError as error:
            raise invalid_input(error, under=f"{planning.field}.options") from None
        # Or two plugins under one name would seem comparable. No option can have a dot in its name.
        renamed = {} if self.installed_name == self.name else {"scorer.plugin": self.plugin}
        return options.model_dump(mode="json", exclude_none=True) | renamed

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        given = await tools.run_plugin(self.installed_name, self.options, trajectory)
        if isinstance(given, Score) and not self.scores:
            return {self.name: given}
        if isinstance(given, Score) or given.keys() != set(self.scores or ()):
            raise EpisodeError("its `score_names` have changed since the run began; start a new run")
        mean = fmean(score.value for score in given.values())
        short = [f"{name} {score.value:.3g}" for name, score in given.items() if score.value < 1]
        whole = Score(mean, f"the mean of its scores, with {', '.join(short)}" if short else None)
        return {self.name: whole} | {f"{self.name}.{name}": score for name, score in given.items()}
