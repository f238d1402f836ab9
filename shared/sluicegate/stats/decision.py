"""What a gate decided, and on what evidence. These are stored as JSON, so new fields need defaults."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from sluicegate.core.described import Described
from sluicegate.core.values import JsonObject
from sluicegate.stats.policy import Better, Scale, Verdict


class _Record(Described, BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class EvidencePoint(_Record):
    """Each test's log-wealth as a fraction of its threshold: the first to reach 1 decides the signal."""

    cases: int
    """How many of the signal's cases had been read; under `rounds`, how many pairs."""
    approve: float
    """The evidence for approving."""
    block: float
    """The evidence for blocking."""


class Ratios(_Record):
    """The candidate's figure as a multiple of the baseline's."""

    total: float | None
    """Of the totals over the cases read. Null if the baseline's alone is 0."""
    typical: float
    """The geometric mean of the cases' ratios, each clipped at four times either way. The rule tests this."""
    lower: float
    """The true typical ratio is under this at most `alpha` of the time."""
    upper: float
    """The true typical ratio is over this at most `alpha` of the time."""


class SignalResult(_Record):
    """One signal's figures over the cases read."""

    score: str
    """The score that was compared."""
    tag: str | None
    """The tag that it keeps to. Null for all cases."""
    advisory: bool
    """Whether it is only reported, and never decides."""
    tolerance: float
    """The loss that the policy accepts."""
    margin: float
    """The further loss that the test must catch."""
    minimum: float | None
    """The mean under which the candidate is blocked, if the policy sets one."""
    better: Better = "higher"
    """Which way the score improves."""
    scale: Scale = "difference"
    """Whether the sides are compared by their difference or by their ratio."""
    max_regressions: int | None = None
    """How many cases may get worse, if the signal counts them instead of testing."""
    regressions: int | None = None
    """How many cases got worse, if the signal has `max_regressions`."""
    regressed_cases: list[str] = []
    """The ids of the first 20 of those."""
    ratio: Ratios | None = None
    """On the ratio scale, the candidate's figure as a multiple of the baseline's, with its bounds."""
    baseline: float | None
    """The baseline's mean over the cases that both sides have a score for. If there are none, it is over the
    baseline's own."""
    candidate: float | None
    """The candidate's mean, taken as the baseline's is."""
    delta: float | None
    """Candidate minus baseline, in the score's own units."""
    lower: float | None
    """A lower bound on the true delta. It is wrong at most `alpha` of the time, however errored pairs would
    have come out."""
    upper: float | None
    """The matching upper bound."""
    verdict: Verdict | None
    """The signal's own verdict, or null while it is still open."""
    cases: int
    """How many of its cases were read."""
    errored: int
    """How many of those have a repeat that lacks the score."""
    evidence: list[EvidencePoint]
    """Up to 100 points that trace the two tests. A test decides when it reaches 1."""


class OtherScore(_Record):
    """A score that no signal compares on all cases. Its means are over the cases read, and aren't tested."""

    score: str
    """The score's name."""
    baseline: float | None
    """The baseline's mean. Null if it lacks the score."""
    candidate: float | None
    """The candidate's mean. Null if it lacks the score."""
    delta: float | None
    """Candidate minus baseline."""


class UnaffectedMeans(_Record):
    """A deciding signal's means over the cases in which no episode stopped abnormally."""

    signal: str
    """The signal's score, with its tag if it has one."""
    baseline: float | None
    """The baseline's mean."""
    candidate: float | None
    """The candidate's mean."""


class AbnormalStops(_Record):
    """The episodes read that were cut off, empty, refused, filtered, too long or out of turns."""

    baseline: dict[str, int]
    """The baseline's, by stop reason."""
    candidate: dict[str, int]
    """The candidate's, by stop reason."""
    cases: int
    """The cases in which either side has one."""
    without: list[UnaffectedMeans]
    """The figures without those cases, for the signals that have others."""


class GuardResult(_Record):
    """A reason not to approve although the tests passed, and whether it applied."""

    name: str
    """The guard, such as `tags`."""
    status: Literal["passed", "failed", "waived"]
    """A gate with a guard that `failed` is never approved. The policy's `waive` switches one off."""
    detail: str
    """What it found and, if it failed, what to do."""


class Remedy(_Record):
    """One thing that could settle an inconclusive gate."""

    action: Literal[
        "retry", "mend_errors", "more_rounds", "more_cases", "use_rounds", "paired_seeds", "more_repeats"
    ]
    """`retry` plays the errored episodes again. `mend_errors` is for errors that a retry would repeat."""
    max_rounds: int | None = None
    """For `more_rounds`, the limit to retry with. Null where a retry can't add any."""
    cases: int | None = None
    """For `more_cases`, about how many it takes in all."""
    import_options: JsonObject = {}
    """For `more_cases`, those that the gate's own cases were read with, as far as they are known."""
    part: str | None = None
    """The part that it is for, in a gate of parts."""


class Decision(_Record):
    """A verdict with its reason and figures."""

    verdict: Verdict | None
    """Null while cases are still being read."""
    reason: str
    statistics: str | None = None
    """How sure the verdict is, in words."""
    advice: str | None
    """What would settle an inconclusive verdict."""
    remedies: list[Remedy] = []
    """The same for programs."""
    cases_used: int
    cases_total: int
    rounds_used: int | None = None
    """The whole rounds read. Null under other rules than `rounds`."""
    cases_errored: int
    """The cases used that are errored for a deciding signal."""
    candidate_is_better: bool
    """The `task` delta is above 0 and at least `min_delta`. This compares means; it is not a test."""
    signals: list[SignalResult]
    other_scores: list[OtherScore] = []
    abnormal_stops: AbnormalStops | None = None
    """Null if every episode read ended normally."""
    guards: list[GuardResult] = []
    """Those that were waived and, once the gate has ended, those that were settled."""
