"""A gate, its explanation and its cases."""

from datetime import datetime
from typing import Literal

from pydantic import computed_field

from sluicegate.core.scoring.pair_costs import CostMethod
from sluicegate.core.values import JsonObject
from sluicegate.resources.cases import Change
from sluicegate.resources.common import Resource, Status, Submitted
from sluicegate.resources.reviews import Override, Rescoring
from sluicegate.specs.records import GateRecord
from sluicegate.stats.agreement import Agreement
from sluicegate.stats.decision import AbnormalStops, GuardResult, OtherScore, Remedy, SignalResult
from sluicegate.stats.policy import Verdict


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
    no_verdict: int = 0
    """Pairs that were put to it and got no verdict, as its call failed or its answer couldn't be read."""
    orders_agreed: float | None
    """The share of the pairs put to it, with a verdict or without, in which both orders gave one winner."""
    longer_won: float | None
    """Among wins and losses by its choice, the share that went to the longer reply."""
    controls: int
    """The controls that it was given. 0 until they have ended."""
    controls_passed: int
    """Those that it got right in both orders."""
    controls_run_id: str | None
    """The run whose episodes are the controls. Null if they were turned off."""


class Reused(Resource):
    """The stored plays that `reuse` gave one side, among the pairs that were read."""

    side: str
    """`baseline` or `candidate`."""
    episodes: int
    """How many."""
    oldest_seconds: float
    """How long before the gate the oldest was played."""
    newest_seconds: float
    """The same for the newest."""


class Explanation(Resource):
    changes: dict[Change, int] = {}
    """How many of the cases read got worse or better on a deciding signal, stayed the same or errored."""
    checks: list[CheckChange] = []
    """The environment's checks that changed between the sides."""
    baseline_cost: EpisodeCost | None = None
    """What an episode of the baseline used on average."""
    candidate_cost: EpisodeCost | None = None
    """What an episode of the candidate used on average."""
    cost_methods: dict[CostMethod, int] = {}
    """For a `usage.cost` signal: in how many of the pairs read both sides were priced by each method."""
    saved: Savings | None = None
    """The episodes that stopping early spared, with an estimate of their tokens and cost."""
    pairwise: PairwiseResult | None = None
    """Null without a pairwise judge."""
    agreement: list[Agreement] = []
    """In a review: how far each automatic score agrees with the people, on what they were shown."""
    reused: list[Reused] = []
    """How many stored plays each side took, and how old they were."""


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


class RunErrors(Resource):
    """What errored in one of a gate's runs, or in a side's results."""

    role: str
    """`baseline`, `candidate`, or `judge` for a pairwise judge."""
    run_id: str | None
    """The run that has the episodes. Null for results."""
    episodes: int
    """How many errored. For a run, that includes any that the gate didn't read."""
    causes: dict[str, int]
    """One message for each of the ten commonest causes, with the number of episodes that it errored."""


class Shipping(Resource):
    """Whether an approval has moved its deployment."""

    deployment: str
    """The deployment's name."""
    state: Literal["ready", "in_service", "replaced", "outdated"]
    """`ready` to apply; `in_service` while its model is, also after a rollback to it; `replaced` otherwise;
    `outdated` if the deployment moved before it was applied."""
    revision: int | None = None
    """The revision that applying the gate made. Null unless it was applied."""
    applied_by: str | None = None
    """The name of the key that applied it, if one did."""


class Gate(Submitted, Explanation):
    """A candidate compared with a baseline, case by case, and the verdict."""

    verdict: Verdict | None
    """The verdict, or null until there is one. `may_ship` says whether the candidate may ship."""
    reason: str | None
    """What happened, in words."""
    statistics: str | None = None
    """How sure the verdict is, in words. In a gate from before 0.3.0, `reason` says that too."""
    advice: str | None
    """What would settle an inconclusive gate."""
    remedies: list[Remedy] = []
    """The advice in a form for programs, which should never parse `advice`."""
    cases_used: int
    """The cases read so far."""
    cases_total: int
    """The cases that it could read."""
    rounds_used: int | None = None
    """The whole rounds read. Null under other rules than `rounds`."""
    cases_errored: int
    """The cases used that lack a score for a deciding signal."""
    errors: list[RunErrors] = []
    """What errored, for each run or side of results in which anything did. Empty in lists, and with parts."""
    candidate_is_better: bool | None
    """The `task` delta is above 0 and at least `min_delta`. This compares means; it is not a test."""
    signals: list[SignalResult]
    """Each signal's figures and verdict."""
    other_scores: list[OtherScore] = []
    """Both sides' means of the scores that aren't signals."""
    abnormal_stops: AbnormalStops | None = None
    """Episodes read that a limit or a refusal ended, and the figures without them. Null if there are none."""
    guards: list[GuardResult] = []
    """What each guard found. Until the gate ends, only the waived ones are listed."""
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
    override: Override | None = None
    """Set if somebody has let it be applied whatever its verdict."""
    needs_override: str | None = None
    """If set, an approval ships only with an `override`, for this reason."""
    review_of: str | None = None
    """The gate whose plays people score in this one."""
    awaits_people: bool = False
    """Only an answer to one of its reviews can take it further."""
    rescored_from: str | None = None
    """The gate whose plays this one scores again."""
    rescoring: Rescoring | None = None
    """What changed between that gate and this one. Null in lists."""
    episodes_played: int
    """How many episodes this gate played. Reused episodes aren't counted here or in `usage`."""
    earlier_gates: list[EarlierGate]
    """Earlier gates of the same two sides on the same cases, newest first. Trying until one approves voids
    the error rate."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def may_ship(self) -> bool:
        """Go by this, not by `verdict`: it was approved and needs no override, or it has one. Never true of a
        part."""
        return self.has_passed and self.record.part_of is None

    @property
    def has_passed(self) -> bool:
        """Nothing in it holds the candidate back. Unlike `may_ship`, this can be true of a part."""
        return self.override is not None or (self.verdict == "approve" and not self.needs_override)

    @property
    def record(self) -> GateRecord:
        """Its `spec`, typed."""
        return GateRecord.model_validate(self.spec, extra="ignore")
