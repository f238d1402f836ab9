"""The scorer `pattern`."""

import asyncio
import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sluicegate.core.episode.environment import ANSWER, REPLY
from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.text.patterns import compile_pattern, first_match
from sluicegate.core.text.replies import split_reasoning
from sluicegate.core.values import Name
from sluicegate.matching.matches import quoted
from sluicegate.scorers.kind import ScorerKind, TextMatch, Tools
from sluicegate.scorers.refusals import no_answer

_ESCAPE_OR_SET = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]")
_TEXT_AFTER_THE_END = re.compile(r"\$ ?\w")


def _usable(pattern: str) -> str:
    if not pattern:
        raise ValueError("an empty expression matches every reply")
    if "\b" in pattern:
        raise ValueError(r"it holds a backspace, which is what \b means in double quotes; write \\b there")
    compile_pattern(pattern)
    if _TEXT_AFTER_THE_END.search(_ESCAPE_OR_SET.sub(".", pattern)):
        raise ValueError(r"$ stands for the end of the text, so nothing can follow it; write \$ for the sign")
    return pattern


_Patterns = Annotated[
    list[Annotated[str, AfterValidator(_usable)]],
    Field(max_length=50),
    BeforeValidator(
        lambda given: [given] if isinstance(given, str) else given, json_schema_input_type=list[str] | str
    ),
]


class PatternSpec(ScorerKind):
    """Gives 1 if the agent says all that is required and nothing that is forbidden, else 0."""

    type: Literal["pattern"] = "pattern"
    """The kind of scorer."""
    name: Name = "pattern"
    """The name of the score that it gives."""
    required: _Patterns = Field(default_factory=list)
    """Regular expressions that must each be found in the last reply."""
    forbidden: _Patterns = Field(default_factory=list)
    """Regular expressions that must not be found in any reply, whether as expressions or as plain text."""

    version = "1"
    reads_case = False
    text_match = TextMatch.NEEDED_FOR_TARGETS

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not (self.required or self.forbidden):
            raise ValueError("nothing to check; set `required` or `forbidden`")
        if both := set(self.required) & set(self.forbidden):
            raise ValueError(f"{min(both)!r} is both required and forbidden")
        return self

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        return {self.name: no_answer(trajectory) or await asyncio.to_thread(self._searched, trajectory)}

    def _searched(self, trajectory: Trajectory) -> Score:
        replies = _replies(trajectory)
        faults = [
            f"a reply says {quoted(found)}, which `{pattern}` forbids"
            for pattern in self.forbidden
            for reply in replies
            if (found := _forbidden_text(pattern, reply)) is not None
        ]
        faults += [
            f"nothing in the reply matches `{pattern}`"
            for pattern in self.required
            if first_match(pattern, trajectory.answer) is None
        ]
        return Score(0.0, "; ".join(faults[:3])) if faults else Score(1.0)


def _forbidden_text(pattern: str, reply: str) -> str | None:
    """Plain text such as "C++ (beta)" is a valid expression too, but one that doesn't match itself."""
    return pattern if pattern in reply else first_match(pattern, reply)


def _replies(trajectory: Trajectory) -> list[str]:
    """What the agent said in this episode. The earlier turns of a case's chat aren't its own."""
    said = (
        step.action.arguments.get("text") for step in trajectory.steps if step.action.name in (REPLY, ANSWER)
    )
    earlier = (split_reasoning(text)[0] for text in said if isinstance(text, str))
    return [*dict.fromkeys([*earlier, trajectory.answer])]
