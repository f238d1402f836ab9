"""A case: one problem that an agent is given."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, field_validator

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject, Spec


class Case(Spec):
    """One problem. Every field is optional; the environment says which it needs."""

    id: str = Field(default="", max_length=200)
    """A name that is unique within the suite. By default it is the case's position, counted from 1."""
    input: Any = None
    """What the agent is given: text, JSON or chat messages."""
    target: Any = None
    """The expected answer. The agent never sees it."""
    params: JsonObject = Field(default_factory=dict)
    """Settings that the environment gets when the episode starts."""
    tags: list[str] = Field(default_factory=list)
    """The groups that the case belongs to. Scores are summarized by tag, and a signal can keep to one."""
    metadata: JsonObject = Field(default_factory=dict)
    """Anything else about the case, such as passages for the model or a `reference_path` for scorers."""

    @field_validator("id", mode="before", json_schema_input_type=str | int | None)
    @classmethod
    def _id_as_text(cls, value: object) -> object:
        if value is None:
            return ""
        return str(value) if type(value) is int else value


def tag_key(tag: str) -> str:
    """Equal for spellings of one tag."""
    return tag.strip().casefold()


def with_ids(cases: Sequence[Case]) -> list[Case]:
    """Number the cases that have no id, and refuse duplicates."""
    first_seen: dict[str, int] = {}
    numbered = []
    for position, case in enumerate(cases, 1):
        named = case if case.id else case.model_copy(update={"id": str(position)})
        earlier = first_seen.setdefault(named.id, position)
        if earlier != position:
            raise InvalidInput(f"cases {earlier} and {position} have the same id {named.id!r}", field="cases")
        numbered.append(named)
    return numbered
