"""The scorer `path`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.paths import (
    FORBIDDEN_ACTIONS,
    REQUIRED_ACTIONS,
    check_listed,
    check_path,
    listed_actions,
    split_names,
    unknown_action,
)
from sluicegate.core.text.wording import count
from sluicegate.core.values import Name
from sluicegate.scorers.kind import Planning, ScorerKind, Tools

_ActionNames = Annotated[
    list[Annotated[str, StringConstraints(min_length=1, max_length=200)]],
    Field(max_length=1_000),
    BeforeValidator(split_names, json_schema_input_type=list[str] | str),
]


class PathSpec(ScorerKind):
    """Checks which actions were taken. A case adds its own `required_actions` and `forbidden_actions`."""

    type: Literal["path"] = "path"
    """The kind of scorer."""
    name: Name = "path"
    """The name of the score that it gives."""
    required: _ActionNames = Field(default_factory=list)
    """Actions that must succeed. One that is listed twice must succeed twice."""
    forbidden: _ActionNames = Field(default_factory=list)
    """Actions that must not be tried, even without success."""
    ordered: bool = False
    """Whether the required actions must come in this order. Others may come between them."""

    version = "1"
    reads_case = False

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if both := set(self.required) & set(self.forbidden):
            raise ValueError(f"{min(both)!r} is both required and forbidden")
        return self

    def check(self, planning: Planning) -> None:
        field, known = planning.field, planning.action_names
        if planning.no_calls:
            raise InvalidInput(planning.no_calls, field=field)
        for key, names in (("required", self.required), ("forbidden", self.forbidden)):
            if problem := unknown_action(names, known):
                raise InvalidInput(problem, field=f"{field}.{key}")
        per_case = [check_listed(planning.cases, key, known) for key in (REQUIRED_ACTIONS, FORBIDDEN_ACTIONS)]
        if not (self.required or self.forbidden or any(per_case)):
            raise InvalidInput(
                f"nothing to check; set `required` or `forbidden`, or give cases {REQUIRED_ACTIONS} or "
                f"{FORBIDDEN_ACTIONS} in their metadata",
                field=field,
            )

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        steps, case = trajectory.steps, trajectory.case
        score = check_path(
            steps, case, required=self.required, forbidden=self.forbidden, ordered=self.ordered
        )
        return {self.name: score}


def refuse_unchecked_rules(cases: Sequence[Case], scorers: Sequence[ScorerKind]) -> None:
    """A gate would approve a candidate that takes every action which its cases forbid."""
    if any(isinstance(scorer, PathSpec) for scorer in scorers):
        return
    for key in (FORBIDDEN_ACTIONS, REQUIRED_ACTIONS):
        if number := sum(bool(listed_actions(case, key)) for case in cases):
            raise InvalidInput(
                f"nothing checks the {key} of {count(number, 'case')}; add a scorer of `type: path`, or name "
                "the signals that decide without it, as in `score: task`",
                field="scorers",
            )
