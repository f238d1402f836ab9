"""The scorer `schema`."""

import asyncio
import json
from collections.abc import Mapping
from typing import Literal, NoReturn

from pydantic import ConfigDict, Field, field_validator

from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.errors import EpisodeError
from sluicegate.core.text.json_text import without_fence
from sluicegate.core.values import JsonObject, Name
from sluicegate.scorers.kind import ScorerKind, TextMatch, Tools
from sluicegate.scorers.refusals import no_answer


class SchemaSpec(ScorerKind):
    """Gives 1 if the reply is JSON that fits a schema, else 0. A code fence may surround it."""

    model_config = ConfigDict(serialize_by_alias=True)

    type: Literal["schema"] = "schema"
    """The kind of scorer."""
    name: Name = "schema"
    """The name of the score that it gives."""
    json_schema: JsonObject = Field(alias="schema")
    """The JSON Schema that the reply must fit. It may refer only to parts of itself."""

    version = "1"
    reads_case = False
    text_match = TextMatch.NEEDED_FOR_TARGETS

    @field_validator("json_schema")
    @classmethod
    def _can_be_checked(cls, schema: JsonObject) -> JsonObject:
        from sluicegate.core.episode.schemas import schema_fault  # Slow to import.

        if fault := schema_fault(schema):
            raise ValueError(fault)
        return schema

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        return {self.name: no_answer(trajectory) or await asyncio.to_thread(self._checked, trajectory.answer)}

    def _checked(self, reply: str) -> Score:
        from sluicegate.core.episode.schemas import misfit  # Slow to import.

        try:
            value = json.loads(without_fence(reply), parse_constant=_refuse_constant)
        except ValueError as error:
            return Score(0.0, f"the reply isn't JSON: {error}")
        except RecursionError:
            return Score(0.0, "the reply is nested too deeply")
        try:
            fault = misfit(self.json_schema, value, checks_formats=True)
        except (TimeoutError, RecursionError):
            raise EpisodeError(
                "the schema takes too long to check, or refers to itself without end"
            ) from None
        return Score(0.0, f"the reply doesn't fit the schema: {fault}") if fault else Score(1.0)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON value")
