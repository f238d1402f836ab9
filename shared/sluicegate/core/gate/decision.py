"""What a gate decided, and on what evidence. These are stored as JSON, so new fields need defaults."""

from pydantic import BaseModel, ConfigDict

from sluicegate.core.gate.policy import Better, Scale, Verdict


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)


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
    """How many did, if it counts them."""
    regressed_cases: list[str] = []
    """The ids of the first 20 of those."""
    ratio: Ratios | None = None
    """On the ratio scale, in place of `lower` and `upper`."""
    baseline: float | None
    """The mean over the cases that both sides have a score for; if there are none, over the side's own."""
    candidate: float | None
    """The candidate's mean, taken as the baseline's is."""
    delta: float | None
    """Candidate minus baseline, in the score's own units."""
    lower: float | None
    """The true delta is under this at most `alpha` of the time, however errored pairs would have come out."""
    upper: float | None
    """The true delta is over this at most `alpha` of the time."""
    verdict: Verdict | None
    """Null while the signal is open and cases are still being read."""
    cases: int
    """How many of its cases were read."""
    errored: int
    """The cases among them in which a repeat of either side lacks the score."""
    evidence: list[EvidencePoint]
    """Up to 100 points, ending where the signal was decided. Empty where nothing is tested."""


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


class Decision(_Record):
    """A verdict with its reason and figures."""

    verdict: Verdict | None
    """Null while cases are still being read."""
    reason: str
    advice: str | None
    """What would settle an inconclusive verdict."""
    cases_used: int
    cases_total: int
    rounds_used: int | None = None
    """The whole rounds read. Null under other rules than `rounds`."""
    cases_errored: int
    """The cases used that are errored for a deciding signal."""
    candidate_is_better: bool
    """The `task` delta is above 0 and at least `min_delta`. This compares means; it is not a test."""
    signals: list[SignalResult]
    abnormal_stops: AbnormalStops | None = None
    """Null if every episode read ended normally."""
