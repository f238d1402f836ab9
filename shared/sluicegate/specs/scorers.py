"""The scorers that a request may add to the environment's own scores."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from sluicegate.core.errors import unknown_name
from sluicegate.core.scoring.matching.matches import Extraction, Match
from sluicegate.core.scoring.paths import split_names
from sluicegate.core.scoring.rubrics import TRAJECTORY_RUBRIC, Rubric, RubricOrName
from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS
from sluicegate.core.values import JsonObject, Name, Spec
from sluicegate.specs.agent import AgentOrModel

_ActionNames = Annotated[
    list[Annotated[str, StringConstraints(min_length=1, max_length=200)]],
    Field(max_length=1_000),
    BeforeValidator(split_names, json_schema_input_type=list[str] | str),
]


class JudgeSpec(Spec):
    """A model grades the transcript. Gives the score `NAME`, and `NAME.criterion` for each criterion."""

    type: Literal["judge"] = "judge"
    """The kind of scorer."""
    name: Name = "judge"
    """The name of the score that it gives."""
    agent: AgentOrModel
    """The judge, or just its model's name."""
    rubric: RubricOrName = "trajectory"
    """`trajectory` for the built-in rubric, a question, criteria, or `{criteria, scale, instructions}`."""

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.rubric, str)

    @property
    def full_rubric(self) -> Rubric:
        return TRAJECTORY_RUBRIC if isinstance(self.rubric, str) else self.rubric


class PairwiseSpec(Spec):
    """A model says which of a gate's two replies is better. A plain run refuses it."""

    type: Literal["pairwise"] = "pairwise"
    """The kind of scorer."""
    name: Name = "preference"
    """The name of its signal."""
    agent: AgentOrModel
    """The judge, or just its model's name."""
    rubric: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)] = (
        "Which reply serves the user better?"
    )
    """What the judge is asked."""
    controls: int = Field(default=10, ge=0, le=1_000)
    """Pairs with a known winner. The judge must get 8 in 10 right before it is trusted; 0 skips the test."""


class PathSpec(Spec):
    """Checks which actions were taken. A case adds its own `required_actions` and `forbidden_actions`."""

    type: Literal["path"] = "path"
    """The kind of scorer."""
    name: Name = "path"
    """The name of the score that it gives."""
    required: _ActionNames = Field(default_factory=list)
    """Actions that must succeed."""
    forbidden: _ActionNames = Field(default_factory=list)
    """Actions that must not be tried."""
    ordered: bool = False
    """Whether the required actions must come in this order. Others may come between them."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if both := set(self.required) & set(self.forbidden):
            raise ValueError(f"{min(both)!r} is both required and forbidden")
        return self


class MatchSpec(Extraction):
    """Compares the last reply with the case's target."""

    type: Literal["match"] = "match"
    """The kind of scorer."""
    name: Name = "match"
    """The name of the score that it gives."""
    match: Match = "exact"
    """How the answer is compared with the target."""


class WithinSpec(Spec):
    """Gives 1 if the agent answered and its own calls kept to each limit that is set, else 0."""

    type: Literal["within"] = "within"
    """The kind of scorer."""
    name: Name = "within"
    """The name of the score that it gives."""
    latency_ms: float | None = Field(default=None, ge=0)
    """The most `usage.latency` of an episode."""
    cost_usd: float | None = Field(default=None, ge=0)
    """The most `usage.cost` of an episode."""
    tokens: int | None = Field(default=None, ge=0, lt=2**53)
    """The most `usage.tokens` of an episode."""

    @property
    def limits(self) -> dict[str, float]:
        given = {LATENCY: self.latency_ms, COST: self.cost_usd, TOKENS: self.tokens}
        return {name: limit for name, limit in given.items() if limit is not None}

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits:
            raise ValueError("nothing to check; set `latency_ms`, `cost_usd` or `tokens`")
        return self


class PythonScorerSpec(Spec):
    """A `Scorer` subclass that the operator installed. A plain string stands for its name."""

    type: Literal["python"] = "python"
    """The kind of scorer."""
    name: Name
    """The name under which it is installed."""
    options: JsonObject = Field(default_factory=dict)
    """Its own options."""


_AnyScorer = JudgeSpec | PairwiseSpec | PathSpec | MatchSpec | WithinSpec | PythonScorerSpec
_TYPES: dict[str, type[Spec]] = {
    "judge": JudgeSpec,
    "pairwise": PairwiseSpec,
    "path": PathSpec,
    "match": MatchSpec,
    "within": WithinSpec,
    "python": PythonScorerSpec,
}


def _scorer_of_its_type(value: Any) -> Any:
    # Choosing the class here keeps the union's tag out of an error's field: scorers.0.agent.
    if isinstance(value, _AnyScorer):
        return value
    if isinstance(value, str):
        return PythonScorerSpec(name=value)
    if not isinstance(value, dict):
        raise ValueError("a scorer is an object with a `type`, or the name of an installed scorer")
    kind = value.get("type")
    if isinstance(kind, str) and kind in _TYPES:
        return _TYPES[kind].model_validate(value)
    problem = (
        f"a scorer needs a type; choose from {', '.join(sorted(_TYPES))}"
        if kind is None
        else unknown_name("scorer type", kind, _TYPES)
    )
    raise ValidationError.from_exception_data(
        "scorer", [{"type": "value_error", "loc": ("type",), "input": kind, "ctx": {"error": problem}}]
    )


ScorerSpec = Annotated[
    _AnyScorer,
    Field(discriminator="type"),
    BeforeValidator(_scorer_of_its_type, json_schema_input_type=_AnyScorer | str),
]
