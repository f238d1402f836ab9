"""What is stored of a gate's decision. Its row gives it as `decided`."""

from pydantic import Field

from sluicegate.stats.decision import Decision, SignalResult
from sluicegate.stats.policy import Verdict


class DecisionRecord(Decision):
    """A gate that has read nothing has the defaults. One of parts has no figures of its own."""

    verdict: Verdict | None = None
    reason: str = ""
    advice: str | None = None
    cases_used: int = 0
    cases_total: int = 0
    cases_errored: int = 0
    candidate_is_better: bool | None = None  # type: ignore[assignment]
    signals: list[SignalResult] = Field(default_factory=list)
