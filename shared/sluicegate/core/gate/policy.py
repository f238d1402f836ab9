"""What a gate demands of a candidate."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sluicegate.core.case import tag_key
from sluicegate.core.scoring.usage import USAGE
from sluicegate.core.values import Spec

Verdict = Literal["approve", "block", "inconclusive"]
Better = Literal["higher", "lower"]
Scale = Literal["difference", "ratio"]

MOST_ROUNDS = 10_000


class Signal(Spec):
    """One score that the gate compares."""

    score: str = Field(min_length=1, max_length=200)
    """The score's name, such as `task`; or `usage.cost`, `usage.tokens` or `usage.latency`."""
    tolerance: float = Field(default=0.0, ge=0, lt=3)
    """The loss that you accept: in points of the score, or as a share of the baseline on the ratio scale."""
    margin: float = Field(default=0.05, gt=0, lt=3)
    """The further loss that the test must catch. For `usage.*`, this and `tolerance` are 0.1 unless set."""
    tag: str | None = None
    """Compare only the cases with this tag, in any letter case."""
    advisory: bool = False
    """Report the signal, but never decide by it."""
    minimum: float | None = Field(default=None, ge=0, le=1)
    """Block when the candidate's mean is under this."""
    better: Better | None = None
    """Left out: `lower` for `usage.*`, else `higher`."""
    scale: Scale | None = None
    """`difference` for scores in [0, 1], `ratio` for any from 0 up. Left out: `ratio` for `usage.*` alone."""
    max_regressions: int | None = Field(default=None, ge=0, le=1_000_000)
    """Count instead of testing: block when more cases than this got worse."""

    @model_validator(mode="after")
    def _can_be_tested(self) -> Self:
        if self.score in USAGE and None in (self.better, self.scale):
            return self  # It is checked once `resolve_signals` knows whether a scorer has that name.
        if problem := self.problem():
            raise ValueError(problem)
        return self

    def problem(self) -> str | None:
        """What makes its settings unusable together."""
        most, why = 1.0, "scores lie between 0 and 1"
        if self.scale == "ratio":
            most, why = 3 if self.better == "lower" else 0.75, "ratios are clipped at four times"
        if self.tolerance + self.margin >= most:
            return (
                f"tolerance {self.tolerance:g} + margin {self.margin:g} must be under {most:g}, because {why}"
            )
        if self.minimum is not None and not self.takes_minimum:
            return (
                "a minimum is for scores in [0, 1] where higher is better; "
                "to limit usage, put the minimum on a `within` scorer"
            )
        return None

    @property
    def takes_minimum(self) -> bool:
        return self.better != "lower" and self.scale != "ratio"

    @property
    def counts(self) -> bool:
        """Whether it counts regressed cases instead of testing a mean."""
        return self.max_regressions is not None

    @property
    def is_usage(self) -> bool:
        """Whether it is resolved to the agent's usage, and not to a scorer of that name."""
        return self.score in USAGE and self.better == "lower"

    def covers(self, tags: Iterable[str]) -> bool:
        """Whether a case with these tags is part of the signal."""
        return self.tag is None or tag_key(self.tag) in map(tag_key, tags)

    @property
    def label(self) -> str:
        """How messages name the signal."""
        return self.score if self.tag is None else f"{self.score} on tag {self.tag!r}"


class Policy(Spec):
    """The rule and signals that lead to a verdict."""

    rule: Literal["sequential", "rounds", "threshold"] = "sequential"
    """`sequential` tests at the error rate `alpha`; `rounds` too, by replaying a small suite, and speaks of
    its cases alone; `threshold` only compares means."""
    signals: list[Signal] | None = Field(default=None, min_length=1, max_length=50)
    """By default `task` or else each judge's score, a pairwise judge's, and `trajectory` if both have it."""
    alpha: float = Field(default=0.05, ge=1e-12, le=0.5)
    """The most often that a test may approve or block wrongly."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Fixes the order in which cases are read."""
    early_stop: bool = True
    """Stop at the sequential rule's verdict. Turn it off for figures over every case."""
    min_cases: int = Field(default=20, ge=1, le=1_000_000)
    """No verdict rests on fewer cases. Under `rounds` it counts pairs."""
    min_delta: float = Field(default=0.0, ge=0, le=1)
    """The gain in `task` from which the candidate is reported as better."""

    max_rounds: int | None = Field(default=None, ge=1, le=MOST_ROUNDS)
    """For `rounds`: how often the suite may be played. Left out: enough for 2,000 pairs."""
    paired_seeds: bool = False
    """Send both sides the same `seed` for the same case, repeat and turn, so that like models draw alike."""

    @model_validator(mode="after")
    def _has_rounds_to_limit(self) -> Self:
        if self.max_rounds is not None and self.rule != "rounds":
            raise ValueError("max_rounds needs `rule: rounds` (--rule rounds)")
        return self

    @field_validator("signals")
    @classmethod
    def _can_decide(cls, signals: list[Signal] | None) -> list[Signal] | None:
        if signals is None:
            return None
        if all(signal.advisory for signal in signals):
            raise ValueError("every signal is advisory, so none can decide; set advisory to false on one")
        seen = set()
        for signal in signals:
            key = signal.score, signal.tag and tag_key(signal.tag), signal.counts
            if key in seen:
                raise ValueError(f"the signal {signal.label} is listed twice")
            seen.add(key)
        return signals
