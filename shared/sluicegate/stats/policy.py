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
WaivableGuard = Literal["same_model", "decoy", "low_scores", "tags", "judge_noise"]

MOST_ROUNDS = 10_000


class Signal(Spec):
    """One score that the gate compares."""

    score: str = Field(min_length=1, max_length=200)
    """The name of a score, such as `task`, or one of `usage.cost`, `usage.tokens` and `usage.latency`."""
    tolerance: float = Field(default=0.0, ge=0, lt=3)
    """The loss that you accept. On the ratio scale it is a share of the baseline's figure. For `usage.*` the
    default is 0.1."""
    margin: float = Field(default=0.05, gt=0, lt=3)
    """The further loss, beyond `tolerance`, that the gate must catch. For `usage.*` and for a pairwise judge
    the default is 0.1."""
    tag: str | None = None
    """Compare only the cases with this tag, in any letter case."""
    advisory: bool = False
    """Report the signal without letting it decide. At least one signal must decide."""
    minimum: float | None = Field(default=None, ge=0, le=1)
    """Block if the candidate's mean is under this. It can't be used with `better: lower` or `scale:
    ratio`."""
    better: Better | None = None
    """Which way the score improves. By default it is `lower` for `usage.*`, and otherwise `higher`. A score
    with a name like `error_rate` must set it."""
    scale: Scale | None = None
    """Use `difference` for a score between 0 and 1, and `ratio` for any number from 0 up. By default only
    `usage.*` is a ratio."""
    max_regressions: int | None = Field(default=None, ge=0, le=1_000_000)
    """Count the cases that got worse instead of testing the mean, and block if there are more than this."""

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
    """How the verdict is reached. `sequential` reads cases until a test decides, `rounds` replays a small
    suite until a test decides, and `threshold` only compares the means."""
    signals: list[Signal] | None = Field(default=None, min_length=1, max_length=50)
    """The scores to compare. By default these are `task`, `format`, the main score of each scorer, and
    `trajectory` with a tolerance of 0.05, as far as the gate has them."""
    alpha: float = Field(default=0.05, ge=1e-12, le=0.5)
    """How often the gate may wrongly approve, and how often it may wrongly block."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Fixes the order in which cases are read."""
    early_stop: bool = True
    """Stop as soon as the sequential rule has a verdict. Turn it off to get figures over every case."""
    min_cases: int = Field(default=20, ge=1, le=1_000_000)
    """The fewest cases that a verdict may rest on. Under `rounds` it counts pairs of episodes."""
    min_delta: float = Field(default=0.0, ge=0, le=1)
    """The gain in `task` from which `candidate_is_better` is true. It doesn't affect the verdict."""

    max_rounds: int | None = Field(default=None, ge=1, le=MOST_ROUNDS)
    """How many times the rule `rounds` may play the suite. By default, enough times for 2,000 pairs."""
    paired_seeds: bool = False
    """Send both sides the same `seed` for the same case, repeat and turn, so that similar models tend to give
    the same reply."""
    waive: list[WaivableGuard] = Field(default=[], max_length=50)
    """The guards to switch off. The verdict's reason names them."""

    @property
    def is_test(self) -> bool:
        """Its verdicts have an error rate. Otherwise it only compares means."""
        return self.rule != "threshold"

    @property
    def replays(self) -> bool:
        """It plays the cases again and again, and speaks of those alone."""
        return self.rule == "rounds"

    @field_validator("waive")
    @classmethod
    def _each_once(cls, names: list[WaivableGuard]) -> list[WaivableGuard]:
        return list(dict.fromkeys(names))

    @model_validator(mode="after")
    def _has_rounds_to_limit(self) -> Self:
        if self.max_rounds is not None and not self.replays:
            raise ValueError("max_rounds needs `rule: rounds`")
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
