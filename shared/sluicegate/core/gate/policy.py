"""What a gate demands of a candidate."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sluicegate.core.case import tag_key
from sluicegate.core.values import Spec

Verdict = Literal["approve", "block", "inconclusive"]


class Signal(Spec):
    """One score that the gate compares."""

    score: str = Field(min_length=1, max_length=200)
    """The score's name, such as `task`. Its values must lie in [0, 1]."""
    tolerance: float = Field(default=0.0, ge=0, lt=1)
    """The drop that you accept."""
    margin: float = Field(default=0.05, gt=0, lt=1)
    """The further drop that the sequential rule must catch."""
    tag: str | None = None
    """Compare only the cases with this tag, in any letter case."""
    advisory: bool = False
    """Report the signal, but never decide by it."""
    minimum: float | None = Field(default=None, ge=0, le=1)
    """Block when the candidate's mean is under this."""

    @model_validator(mode="after")
    def _leaves_a_drop_to_catch(self) -> Self:
        if self.tolerance + self.margin >= 1:
            raise ValueError(
                f"tolerance {self.tolerance:g} + margin {self.margin:g} must be under 1, "
                "because scores lie between 0 and 1"
            )
        return self

    def covers(self, tags: Iterable[str]) -> bool:
        """Whether a case with these tags is part of the signal."""
        return self.tag is None or tag_key(self.tag) in map(tag_key, tags)

    @property
    def label(self) -> str:
        """How messages name the signal."""
        return self.score if self.tag is None else f"{self.score} on tag {self.tag!r}"


class Policy(Spec):
    """The rule and signals that lead to a verdict."""

    rule: Literal["sequential", "threshold"] = "sequential"
    """`sequential` tests the evidence at the error rate `alpha`; `threshold` only compares means."""
    signals: list[Signal] | None = Field(default=None, min_length=1, max_length=50)
    """By default `task`, and `trajectory` where both sides have it."""
    alpha: float = Field(default=0.05, ge=1e-12, le=0.5)
    """The most often that the sequential rule may approve or block wrongly."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Fixes the order in which cases are read."""
    early_stop: bool = True
    """Stop at the sequential rule's verdict. Turn it off for figures over every case."""
    min_cases: int = Field(default=20, ge=1, le=1_000_000)
    """No verdict rests on fewer cases."""
    min_delta: float = Field(default=0.0, ge=0, le=1)
    """The gain in `task` from which the candidate is reported as better."""

    @field_validator("signals")
    @classmethod
    def _can_decide(cls, signals: list[Signal] | None) -> list[Signal] | None:
        if signals is None:
            return None
        if all(signal.advisory for signal in signals):
            raise ValueError("every signal is advisory, so none can decide; set advisory to false on one")
        seen = set()
        for signal in signals:
            key = signal.score, signal.tag and tag_key(signal.tag)
            if key in seen:
                raise ValueError(f"the signal {signal.label} is listed twice")
            seen.add(key)
        return signals
