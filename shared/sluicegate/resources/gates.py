"""A gate, its explanation and its cases."""

from datetime import datetime
from typing import Literal

from sluicegate.core.gate.decision import AbnormalStops, SignalResult
from sluicegate.core.gate.policy import Verdict
from sluicegate.core.scoring.pairwise import Order, Winner
from sluicegate.core.values import JsonObject
from sluicegate.resources.common import Resource, Status, Submitted

Change = Literal["worse", "better", "same", "errored"]


class CheckChange(Resource):
    """In how many cases one of the environment's checks changed."""

    check: str
    """The check's name."""
    worse: int
    """Cases in which the candidate passed it less often than the baseline."""
    better: int
    """Cases in which the candidate passed it more often."""


class EpisodeCost(Resource):
    """A side's means for one episode, over the pairs that were read."""

    tokens: float | None
    """Input and output tokens together."""
    cost_usd: float | None
    """In US dollars. Null if it is unknown."""
    latency_ms: float | None
    """The time spent waiting for models."""


class Savings(Resource):
    """The episodes that were never begun, as the gate stopped early. Tokens and cost are estimates."""

    episodes: int
    """How many, over both sides."""
    tokens: int | None
    """The tokens that they would have used."""
    cost_usd: float | None
    """What they would have cost, in US dollars."""


class PairwiseResult(Resource):
    """What the pairwise judge said of the pairs that were read."""

    name: str
    """Its signal's name."""
    judge: str
    """Its model."""
    wins: int
    """Pairs in which the candidate came out ahead, over both orders."""
    ties: int
    """Pairs in which neither did, as when the judge followed position."""
    losses: int
    """Pairs in which the baseline came out ahead."""
    orders_agreed: float | None
    """The share of the pairs put to it in which both orders gave the same winner."""
    longer_won: float | None
    """Among wins and losses by its choice, the share that went to the longer reply."""
    controls: int
    """The controls that it was given. 0 until they have ended."""
    controls_passed: int
    """Those that it got right in both orders."""
    controls_run_id: str | None
    """The run whose episodes are the controls. Null if they were turned off."""


class PairJudgement(Resource):
    """One answer of a pairwise judge."""

    order: Order | None
    """Which reply it saw first. Null if it wasn't asked, or couldn't be read."""
    winner: Winner | None
    """Null if it couldn't be read."""
    reason: str
    """In its words, in which "first" and "second" follow `order`."""


class Explanation(Resource):
    changes: dict[Change, int] = {}
    """How many of the cases read got worse or better on a deciding signal, of those that one covers."""
    checks: list[CheckChange] = []
    """The environment's checks that changed between the sides."""
    baseline_cost: EpisodeCost | None = None
    """What an episode of the baseline used on average."""
    candidate_cost: EpisodeCost | None = None
    """What an episode of the candidate used on average."""
    saved: Savings | None = None
    """What stopping early spared."""
    pairwise: PairwiseResult | None = None
    """Null without a pairwise judge."""


class EarlierGate(Resource):
    """An earlier gate of the same two sides on the same cases."""

    id: str
    """Its id, for `/gates/{gate_id}`."""
    status: Status
    """Whether it has ended, and how."""
    verdict: Verdict | None
    """Null if it reached none."""
    created_at: datetime
    """When it was accepted."""


class GatePart(Resource):
    """One suite of a gate that has several."""

    name: str
    """Its name in the request."""
    gate_id: str
    """Read this gate for its signals and cases."""
    status: Status
    """`cancelled` also when another part blocked first."""
    verdict: Verdict | None
    """For this part alone. Only the whole gate's says whether the candidate may ship."""
    reason: str | None
    """The grounds for its verdict, or why it has none."""


class Shipping(Resource):
    """Whether an approval has moved its deployment."""

    deployment: str
    """The deployment's name."""
    state: Literal["ready", "in_service", "replaced", "outdated"]
    """`ready` to apply; applied and `in_service`, or `replaced` since; `outdated` if it moved otherwise."""
    revision: int | None = None
    """The revision that applying the gate made. Null unless it was applied."""
    applied_by: str | None = None
    """The name of the key that applied it, if one did."""


class Gate(Submitted, Explanation):
    """A candidate compared with a baseline, case by case, and the verdict."""

    verdict: Verdict | None
    """Only `approve` means that the candidate may ship. Null until there is a verdict."""
    reason: str | None
    """The grounds for the verdict, in words."""
    advice: str | None
    """What would settle an inconclusive gate."""
    cases_used: int
    """The cases read so far."""
    cases_total: int
    """The cases that it could read."""
    rounds_used: int | None = None
    """The whole rounds read. Null under other rules than `rounds`."""
    cases_errored: int
    """The cases used that lack a score for a deciding signal."""
    candidate_is_better: bool | None
    """The `task` delta is above 0 and at least `min_delta`. This compares means; it is not a test."""
    signals: list[SignalResult]
    """Each signal's figures and verdict."""
    abnormal_stops: AbnormalStops | None = None
    """Episodes read that a limit or a refusal ended, and the figures without them. Null if there are none."""
    parts: list[GatePart] = []
    """Its parts, if it has any. They hold the signals and cases, and its counts and usage are their sums."""
    policy: JsonObject
    """The rule and signals that it decides by."""
    baseline_name: str
    """The baseline's model, or the name of its results."""
    candidate_name: str
    """The candidate's model, or the name of its results."""
    baseline_run_id: str | None
    """The run with the baseline's episodes. Null for results, or once it is deleted."""
    candidate_run_id: str | None
    """The run with the candidate's episodes. Null for results, or once it is deleted."""
    baseline_agent: JsonObject | None = None
    """The agent that played the baseline. Null for results, or once its run is deleted."""
    candidate_agent: JsonObject | None
    """The agent that an approval would ship. Null for results."""
    deployment: str | None
    """The deployment that applying this gate would move."""
    shipping: Shipping | None = None
    """Set for an approval that has a deployment to move. Null in lists."""
    episodes_played: int
    """By this gate. Reused episodes aren't counted here or in `usage`."""
    earlier_gates: list[EarlierGate]
    """Of the same pair on the same cases, newest first. Trying until one approves voids the error rate."""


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
    """The first step, counted from 1, at which their actions differ."""
    input: str | None = None
    """What was asked. This and the replies are given for results that hold them, and for judged pairs."""
    baseline_reply: str | None = None
    """The baseline's reply, cut at 10,000 characters."""
    candidate_reply: str | None = None
    """The candidate's reply, cut at 10,000 characters."""
    judgements: list[PairJudgement] = []
    """The pairwise judge's answers. With repeats, for the one in which the candidate did worst."""
    judge_episode_id: str | None = None
    """The episode that holds the pairwise judge's calls."""
