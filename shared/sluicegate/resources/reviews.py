"""Reviews, how far scorers agree with people, and overrides."""

from datetime import datetime
from typing import Any, Literal

from sluicegate.resources.common import Resource
from sluicegate.specs.reviews import ReviewMode
from sluicegate.stats.agreement import Agreement
from sluicegate.stats.policy import Verdict

ReviewState = Literal["open", "answered", "skipped"]


class ReviewAnswer(Resource):
    """One entry in a review's history."""

    state: ReviewState
    """What it made the review. `open` if it withdrew an answer."""
    first: float | None = None
    """The first reply's mark. A winner has 1, and both have 0.5 in a tie."""
    second: float | None = None
    """The second reply's mark."""
    comment: str | None = None
    """In the reviewer's words."""
    by: str | None
    """The name of the reviewer's key. Null on a server without keys."""
    at: datetime
    """When it was given."""


class Review(Resource):
    """A pair as a reviewer sees it. Nothing in it tells which side gave which reply."""

    id: str
    """Its id, for `/gates/{gate_id}/reviews/{review_id}`."""
    input: Any
    """What the agents were asked."""
    context: str | None
    """The case's system text, passages and options, and the template as it was filled in."""
    images: list[str]
    """The addresses of the case's images."""
    target: Any
    """The expected answer, if the case has one."""
    first: str
    """One side's reply, with its tool calls and their results if it made any."""
    second: str | None
    """The other side's. Null in the mode `each` if that reply has been asked about before."""
    state: ReviewState
    """Whether it has an answer."""
    revision: int
    """How many entries its history has."""
    history: list[ReviewAnswer]
    """Oldest first. The last one counts."""


class ReviewProgress(Resource):
    """What a reviewer may know of a gate."""

    gate_id: str
    """The gate that waits for the answers."""
    mode: ReviewMode
    """Whether each reply is marked, or the better one is chosen."""
    question: str
    """What reviewers are asked."""
    ended: bool
    """The gate takes no more answers."""
    answered: int
    """The reviews that have an answer or were skipped."""
    open: int
    """Those that can be answered now. More may follow, and the verdict may not need them all."""
    about_left: int
    """A rough guess at how many more answers the verdict will take."""


class ReviewClaim(ReviewProgress):
    """A reviewer's next pair."""

    review: Review | None
    """Null if there is none for now."""


class ReviewUpload(ReviewProgress):
    """What came of a returned spreadsheet."""

    taken: int
    """Its answers that were new."""
    replaced: int
    """Those of them that took the place of an earlier answer."""


class RunAgreement(Resource):
    """A run's scores compared with people's labels."""

    agreement: list[Agreement]
    """One for each score that lies between 0 and 1 and is better when higher."""
    labelled: int
    """The scored episodes that have a label."""
    unmatched: int
    """The labels that name no scored episode of the run."""


class Rescoring(Resource):
    """What changed between a gate and the one that it rescores."""

    verdict_before: Verdict | None
    """The first gate's."""
    deltas_before: dict[str, float | None]
    """The first gate's `delta` for each signal on all cases."""
    cases_added: int
    """Cases with an id that the first gate lacks."""
    cases_removed: int
    """The first gate's cases whose id this one lacks."""
    cases_edited: int
    """Cases with the same id and another target, input or anything else."""
    scorers_changed: list[str]
    """The first gate's signals whose scorer was changed or dropped."""
    cases_moved: int
    """Of the cases that both read, those whose `change` differs. 0 before the verdict, and for parts."""
    moved_cases: list[str]
    """The ids of the first 100 of them."""


class Override(Resource):
    """Leave to apply a gate that would otherwise not ship."""

    by: str | None
    """The name of the caller's key. Null on a server without keys."""
    at: datetime
    """When it was given."""
    reason: str
    """Why, in the caller's words."""
