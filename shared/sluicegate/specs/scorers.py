"""The table of the scorers that a request may add to the environment's own scores."""

import operator
from collections.abc import Mapping
from functools import partial, reduce
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from sluicegate.core.errors import unknown_name
from sluicegate.scorers.judge import JudgeSpec as JudgeSpec
from sluicegate.scorers.kind import ScorerKind
from sluicegate.scorers.match import MatchSpec as MatchSpec
from sluicegate.scorers.pairwise import PairwiseSpec as PairwiseSpec
from sluicegate.scorers.path import PathSpec as PathSpec
from sluicegate.scorers.pattern import PatternSpec
from sluicegate.scorers.python import PythonScorerSpec as PythonScorerSpec
from sluicegate.scorers.schema import SchemaSpec
from sluicegate.scorers.sql import SqlSpec
from sluicegate.scorers.tests import TestsSpec
from sluicegate.scorers.within import WithinSpec as WithinSpec

SCORERS: Mapping[str, type[ScorerKind]] = {
    "judge": JudgeSpec,
    "pairwise": PairwiseSpec,
    "path": PathSpec,
    "match": MatchSpec,
    "within": WithinSpec,
    "schema": SchemaSpec,
    "pattern": PatternSpec,
    "tests": TestsSpec,
    "sql": SqlSpec,
    "python": PythonScorerSpec,
}
_NAMED_ALONE = ("tests", "sql", "path")  # Any other plain string is an installed scorer's name.


def any_scorer_of(table: Mapping[str, type[ScorerKind]]) -> Any:
    """The type of a field that takes any of these scorers."""
    union: Any = reduce(operator.or_, table.values())
    choose = BeforeValidator(partial(_scorer_of_its_type, table), json_schema_input_type=union | str)
    return Annotated[union, Field(discriminator="type"), choose]


def _scorer_of_its_type(table: Mapping[str, type[ScorerKind]], value: Any) -> Any:
    # Choosing the class here keeps the union's tag out of an error's field: scorers.0.agent.
    if isinstance(value, ScorerKind):
        return value
    if isinstance(value, str):
        return table[value].model_validate({}) if value in _NAMED_ALONE else PythonScorerSpec(name=value)
    if not isinstance(value, dict):
        raise ValueError("a scorer is an object with a `type`, or the name of an installed scorer")
    kind = value.get("type")
    if isinstance(kind, str) and kind in table:
        return table[kind].model_validate(value)
    problem = (
        f"a scorer needs a type; choose from {', '.join(sorted(table))}"
        if kind is None
        else unknown_name("scorer type", kind, table)
    )
    raise ValidationError.from_exception_data(
        "scorer", [{"type": "value_error", "loc": ("type",), "input": kind, "ctx": {"error": problem}}]
    )


if TYPE_CHECKING:
    ScorerSpec = ScorerKind
else:
    ScorerSpec = any_scorer_of(SCORERS)
