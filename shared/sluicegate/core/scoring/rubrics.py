"""What a judge is asked to grade."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from sluicegate.core.errors import unknown_name
from sluicegate.core.values import Name, Spec

RubricName = Literal["trajectory", "correct", "grounded", "declines", "no_personal_data"]

MOST_CALLS_PER_JUDGE = 4

_RANGE = re.compile(r"\s*(-?\d+)\s*(?:-|–|\.\.|to)\s*(-?\d+)\s*")
_BARE_NAME = re.compile(r"[A-Za-z0-9_.-]*")


class Scale(Spec):
    """The whole numbers that a judge may give. `min` counts as 0 and `max` as 1."""

    min: int = Field(default=1, ge=-1_000, le=1_000)
    """The worst grade."""
    max: int = Field(default=5, ge=-1_000, le=1_000)
    """The best grade."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.min >= self.max:
            raise ValueError(
                f"a scale must rise, such as [1, 5]; this one goes from {self.min} to {self.max}"
            )
        return self


class Criterion(Spec):
    """One thing to grade."""

    name: Name
    """Its score is called `SCORER.NAME`."""
    description: str = Field(pattern=r"\S", max_length=20_000)
    """What earns a high score."""


def _scale_in_full(value: object) -> object:
    if isinstance(value, dict | Scale):
        return value
    if type(value) is int:
        return {"max": value}
    ends = found.groups() if isinstance(value, str) and (found := _RANGE.fullmatch(value)) else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError("give the scale's two ends, such as [1, 5]")
    return {"min": ends[0], "max": ends[1]}


def _criterion_in_full(value: object, position: int) -> object:
    if isinstance(value, str):
        return {
            "name": value if _BARE_NAME.fullmatch(value) else f"criterion_{position}",
            "description": value,
        }
    if isinstance(value, dict) and len(value) == 1 and not value.keys() & Criterion.model_fields.keys():
        [(name, description)] = value.items()
        return _named_criterion(name, description)
    return value


def _named_criterion(name: object, description: object) -> object:
    return {"name": "_".join(str(name).split()), "description": description}


def _criteria_in_full(value: object) -> object:
    # A list, because a JSON column may reorder a mapping's keys.
    if isinstance(value, dict):
        return [_named_criterion(name, description) for name, description in value.items()]
    items = [value] if isinstance(value, str) else value
    if isinstance(items, list):
        return [_criterion_in_full(item, position) for position, item in enumerate(items, 1)]
    return value


_Criteria = list[Criterion | str | dict[str, str]] | dict[str, str] | str


class Rubric(Spec):
    """Named criteria on one scale."""

    criteria: Annotated[
        list[Criterion],
        Field(min_length=1, max_length=20),
        BeforeValidator(_criteria_in_full, json_schema_input_type=_Criteria),
    ]
    """What the judge grades, each on its own."""
    scale: Annotated[
        Scale, BeforeValidator(_scale_in_full, json_schema_input_type=Scale | tuple[int, int] | int | str)
    ] = Field(default_factory=Scale)
    """The grades that it may give, such as `[1, 5]`."""
    instructions: str | None = Field(default=None, max_length=50_000)
    """Guidance that holds for every criterion."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [criterion.name for criterion in self.criteria]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two criteria are named {repeated[0]!r}")
        return self


def _rubric_in_full(value: Any, _union: ValidatorFunctionWrapHandler) -> Any:
    # Validating the chosen form alone keeps the union's other branch out of error messages.
    if value in get_args(RubricName) or isinstance(value, Rubric):
        return value
    if isinstance(value, str) and _BARE_NAME.fullmatch(value):
        raise ValueError(f"{unknown_name('rubric', value, get_args(RubricName))}, or write your own criteria")
    in_full = isinstance(value, dict) and value.keys() & Rubric.model_fields.keys()
    return Rubric.model_validate(value if in_full else {"criteria": value})


RubricOrName = Annotated[
    Rubric | RubricName, WrapValidator(_rubric_in_full, json_schema_input_type=Rubric | _Criteria)
]

TRAJECTORY_RUBRIC = Rubric.model_validate(
    {
        "criteria": {
            "goal_completion": "The agent achieved what it was asked to do.",
            "valid_sequence": "Each action made sense at the point where it was taken.",
            "step_economy": "The agent took no more steps than the task needed.",
            "error_recovery": "The agent noticed and corrected its errors, or made none.",
            "first_action": "The first action fits the request.",
            "grounding": "The result rests on what the agent observed, and nothing in it is made up.",
            "overall": "The quality of the whole episode.",
        }
    }
)
COMPOSITE_CRITERIA = ("overall", "first_action", "grounding")
"""The built-in criteria that enter the `trajectory` score."""
