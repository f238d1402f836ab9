"""What a review, an answer, a label and an override are asked with, and what a gate keeps of them."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, model_validator

from sluicegate.core.case import Case
from sluicegate.core.values import Name, Spec
from sluicegate.files.limits import MAX_CASES
from sluicegate.specs.requests import MAX_EPISODES, EnvironmentOrName, GateSpec, Labels, SpendingLimits
from sluicegate.specs.scorers import ScorerSpec
from sluicegate.stats.policy import Verdict

ReviewMode = Literal["each", "pairwise"]
Choice = Literal["first", "second", "tie"]

_Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class SecondLook(Spec):
    """What every gate that is made from another takes. Its policy is the first gate's."""

    limits: SpendingLimits = Field(default_factory=SpendingLimits)
    """Limits for the cases that have yet to be played. Those that you set replace the first gate's."""
    labels: Labels = Field(default_factory=dict)
    """Labels to add to the first gate's."""
    webhook: str | None = Field(default=None, max_length=2000)
    """A URL to notify when this ends."""


class RescoredPart(Spec):
    """What to score by. What is left out stays as it was."""

    cases: list[Case] | None = Field(default=None, min_length=1, max_length=MAX_CASES)
    """Other cases to score by, such as ones with mended targets."""
    suite: str | None = Field(default=None, max_length=120)
    """A stored suite in place of `cases`, as `NAME` or `NAME@VERSION`."""
    environment: EnvironmentOrName | None = None
    """The same environment, with the options that differ, such as `match`."""
    scorers: list[ScorerSpec] | None = Field(default=None, max_length=50)
    """Scorers that replace all of the first gate's."""

    @model_validator(mode="after")
    def _one_source_of_cases(self) -> Self:
        if self.cases is not None and self.suite is not None:
            raise ValueError("give `cases` or `suite`, not both")
        return self


class GateRescoreSpec(SecondLook, RescoredPart):
    """What to score a gate's plays by. The policy is the first gate's."""

    parts: dict[Name, RescoredPart] = Field(
        default_factory=dict, max_length=20, json_schema_extra={"additionalProperties": False}
    )
    """For a gate of parts, the changes to each part, by its name."""


class RescoringRecord(BaseModel):
    """How a rescored gate differs from the first, and what that one found."""

    of: str
    verdict: Verdict | None
    deltas: dict[str, float | None] = {}
    cases_added: int
    cases_removed: int
    cases_edited: int
    regressions_removed: int
    scorers_changed: list[str]
    blockers: list[str] = []
    """The scores that have stood against the candidate."""


class ReviewSpec(SecondLook):
    """What people are asked. The policy is the first gate's."""

    mode: ReviewMode = "each"
    """`each` asks whether a reply is right, and `pairwise` which of two is better."""
    question: _Sentence | None = None
    """The question that is shown above every pair. Each mode has a default."""


class ReviewRecord(BaseModel):
    """What makes a gate a review."""

    of: str
    """The gate whose plays are reviewed."""
    mode: ReviewMode
    question: str
    compared: list[str] = []
    """The scores of single replies that are compared with the people's."""
    preference: str | None = None
    """The name of the first gate's pairwise judge."""
    preference_run_id: str | None = None
    """The run that holds that judge's answers."""


class ReviewedGateSpec(GateSpec):
    """A gate between the runs of an earlier one, which people score."""

    review: ReviewRecord


class AnswerSpec(Spec):
    """Marks, a winner, or `skip`."""

    first: float | None = Field(default=None, ge=0, le=1)
    """The first reply's mark, from 0 for wrong to 1 for right."""
    second: float | None = Field(default=None, ge=0, le=1)
    """The second reply's mark. Leave it out where only one reply is shown."""
    winner: Choice | None = None
    """In the mode `pairwise`: the better reply."""
    skip: bool = False
    """Give no answer. The pair then counts as an errored one."""
    comment: str | None = Field(default=None, max_length=10_000)
    """Anything that the reviewer wants to add."""
    revision: int | None = Field(default=None, ge=0, lt=2**31)
    """The review's `revision` as it was read. The answer is refused if somebody has answered since."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        has_marks = self.first is not None or self.second is not None
        if has_marks + (self.winner is not None) + self.skip != 1:
            raise ValueError("give either the marks `first` and `second`, or a `winner`, or `skip`")
        return self


class ClaimSpec(Spec):
    """Who wants a review to themselves."""

    reviewer: str = Field(min_length=1, max_length=100)
    """A name that no other reviewer uses. It is needed because several may share a key."""
    review: str | None = Field(default=None, max_length=100)
    """The review to keep, if it is open and nobody else holds it."""
    release: bool = False
    """Give back what the reviewer holds, and take nothing."""


class Label(Spec):
    """What a person said of one episode."""

    case_id: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The id of the episode's case."""
    repeat: int | None = Field(default=None, ge=0)
    """Which of the case's episodes, counted from 0. Needed where it has several."""
    episode_id: str | None = None
    """The episode's id, in place of `case_id` and `repeat`."""
    label: float = Field(ge=0, le=1)
    """The person's mark, from 0 for wrong to 1 for right."""

    @model_validator(mode="after")
    def _names_an_episode(self) -> Self:
        if not (self.case_id or self.episode_id):
            raise ValueError("give `case_id` or `episode_id`")
        return self


class LabelsSpec(Spec):
    """People's labels for a run's episodes."""

    labels: list[Label] = Field(min_length=1, max_length=MAX_EPISODES)
    """One label for each mark. Several labels for one episode are averaged."""


class OverrideSpec(Spec):
    """Why a gate may be applied after all."""

    reason: _Sentence
    """Why the gate may be applied. It stays on the record, with the caller's name and the time."""
