"""How the two sides of a gate did on one case."""

from typing import Literal

from sluicegate.core.scoring.pairwise import Order, Winner
from sluicegate.resources.common import Resource

Change = Literal["worse", "better", "same", "errored"]


class PairJudgement(Resource):
    """One answer of a pairwise judge."""

    order: Order | None
    """Which reply it saw first. Null if it wasn't asked, or couldn't be read."""
    winner: Winner | None
    """Null if it couldn't be read."""
    reason: str
    """In its words, in which "first" and "second" follow `order`."""


class GateCase(Resource):
    """How the two sides did on one case."""

    case_id: str
    """The case's id."""
    position: int
    """Its place in the order in which the gate reads cases."""
    tags: list[str]
    """The case's tags."""
    change: Change
    """The candidate against the baseline. A drop in any deciding signal makes it `worse`."""
    compared: bool = True
    """False if every deciding signal keeps to a tag that it lacks. Its `change` then means nothing."""
    delta: float | None
    """The largest drop in a deciding signal, or else the largest gain. It lies in [-1, 1] on any scale."""
    score: str | None = None
    """The score that `delta` is of."""
    baseline: dict[str, float]
    """The baseline's scores, averaged over repeats."""
    candidate: dict[str, float]
    """The candidate's scores, averaged over repeats."""
    regressed_checks: list[str]
    """The environment's checks that the candidate passed less often."""
    baseline_episode_id: str | None
    """The baseline's episode. Null for results, or once its run is deleted."""
    candidate_episode_id: str | None
    """With repeats, these are the two episodes that show the change best. Null once its run is deleted."""
    first_difference: int | None
    """The first step, counted from 1, at which their actions differ, or one action had two results."""
    repeats: dict[str, int] = {}
    """How many repeats were read of the `baseline` and of the `candidate`."""
    input: str | None = None
    """What was asked. This and the replies are given for results that hold them, and for judged pairs."""
    target: str | None = None
    """The right answer, for results that hold it."""
    baseline_reply: str | None = None
    """The baseline's reply, cut at 10,000 characters."""
    candidate_reply: str | None = None
    """The candidate's reply, cut at 10,000 characters."""
    baseline_error: str | None = None
    """For results: why the baseline has no score, if they say."""
    candidate_error: str | None = None
    """For results: why the candidate has no score, if they say."""
    baseline_repeat: int | None = None
    """For results with repeats: the one, counted from 0, that the baseline's reply and error are of."""
    candidate_repeat: int | None = None
    """The same for the candidate. The two are those that show the change best."""
    judgements: list[PairJudgement] = []
    """The pairwise judge's answers. With repeats, for the one in which the candidate did worst."""
    judge_episode_id: str | None = None
    """The episode that holds the pairwise judge's calls."""
