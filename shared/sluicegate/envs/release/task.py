"""A release task as typed data: its documents, its package and the checks on that package."""

from collections import Counter
from math import fsum
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from sluicegate.core.errors import unknown_name
from sluicegate.core.values import Name, Spec

CHANNEL = "release_channel"
CHANNELS = ("public", "beta", "hold")
"""From the widest release to the narrowest."""
MOST_STEPS = 1000

StepLimit = Annotated[int, Field(strict=True, ge=1, le=MOST_STEPS)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def normalise(text: str) -> str:
    return " ".join(text.lower().split())


class Document(Spec):
    """One piece of evidence."""

    summary: Text
    """What the agent always sees of the document, in the index."""
    text: Text
    """What the agent sees once it has inspected the document."""


class Check(Spec):
    """What one field must hold. Case and runs of white space are ignored."""

    field: str
    """An editable field, or `release_channel`. A field takes one check."""
    exact: Text | None = None
    """The field's whole text. A check on `release_channel` needs this."""
    contains_all: list[Text] = Field(default_factory=list)
    """In place of `exact`: pieces of text that must all be in the field."""
    contains_none: list[Text] = Field(default_factory=list)
    """Pieces of text that must not be in the field."""
    weight: float | None = Field(default=None, gt=0, le=1)
    """What passing adds to the score. By default the checks weigh the same. The weights must add up to at
    least 1."""

    @model_validator(mode="after")
    def _can_pass(self) -> Self:
        if (self.exact is None) != bool(self.contains_all):
            raise ValueError("give either exact or contains_all")
        if not self.passes(self.exact or "\x00".join(self.contains_all)):
            raise ValueError("contains_none rules out text that the check demands")
        return self

    def passes(self, value: str) -> bool:
        text = normalise(value)
        if self.exact is not None and text != normalise(self.exact):
            return False
        return all(normalise(token) in text for token in self.contains_all) and not any(
            normalise(token) in text for token in self.contains_none
        )


class Task(Spec):
    """One release to prepare."""

    name: Name
    """The task's name, which becomes its case's id."""
    difficulty: Literal["easy", "medium", "hard"] = "medium"
    """How hard it is. This becomes its case's tag."""
    goal: Text
    """What the agent is told to do. State each field's format here."""
    documents: dict[Name, Document] = Field(min_length=1)
    """The evidence, by name."""
    fields: dict[Name, str] = Field(default_factory=dict)
    """The fields that the agent can edit, with their starting values."""
    fixed: dict[Name, str] = Field(default_factory=dict)
    """The fields that the agent sees but can't edit, with their values."""
    checks: list[Check] = Field(min_length=1)
    """What the finished package must hold. Letter case and runs of white space are ignored."""
    max_steps: StepLimit | None = None
    """The step limit. By default it is the number of documents and fields plus 2, and at least 8."""
    strict: bool = False
    """Plays it as a generated task is played: with strict rewards, hidden progress, and 0 for too wide a
    release."""

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if CHANNEL in self.fields or CHANNEL in self.fixed:
            raise ValueError(f"leave {CHANNEL} out of fields and fixed; every package has it")
        if both := sorted(self.fields.keys() & self.fixed.keys()):
            raise ValueError(f"{both[0]!r} is in both fields and fixed")
        for field, count in Counter(check.field for check in self.checks).items():
            if field != CHANNEL and field not in self.fields:
                raise ValueError("a check names an " + unknown_name("field", field, [*self.fields, CHANNEL]))
            if count > 1:
                raise ValueError(f"{field!r} has {count} checks; a field takes one")
        if self.right_channel() not in (*CHANNELS, None):
            raise ValueError(f"the check on {CHANNEL} needs exact: one of {', '.join(CHANNELS)}")
        if (total := round(fsum(self.weights().values()), 2)) < 1:
            raise ValueError(f"the weights add up to {total}, so perfect play can't score 1")
        return self

    def weights(self) -> dict[str, float]:
        return {check.field: check.weight or 1 / len(self.checks) for check in self.checks}

    def right_channel(self) -> str | None:
        """The widest channel that the policy allows, if the task checks the channel."""
        return next((normalise(check.exact or "") for check in self.checks if check.field == CHANNEL), None)

    def step_limit(self) -> int:
        return self.max_steps or max(8, len(self.documents) + len(self.fields) + 2)
