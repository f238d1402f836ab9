"""A classifier's results, class by class."""

from sluicegate.resources.common import Resource


class ClassFigures(Resource):
    """One class. A figure whose denominator is 0 is 0."""

    name: str
    """As the match's `classes` spell it."""
    cases: int
    """The scored cases whose target it is."""
    episodes: int
    """Their scored episodes, over which the figures are worked out."""
    right: int
    """Those of the episodes that gave this class."""
    recall: float
    """The share of its episodes that gave it."""
    precision: float
    """The share of the episodes that gave it which were right to."""
    f1: float
    """The harmonic mean of the two."""


class Confusion(Resource):
    """One class taken for another."""

    expected: str
    """The target."""
    answered: str | None
    """Null for a reply that settled on no class."""
    episodes: int
    """How often."""


class RunClasses(Resource):
    """How a run did under the match `class`."""

    macro_f1: float | None
    """The mean of the classes' `f1`. Null until an episode is scored."""
    classes: list[ClassFigures]
    """Each that was a target or an answer, from the lowest `f1`."""
    confusions: list[Confusion]
    """The commonest first."""


class ClassChange(Resource):
    """One class on both sides of a gate."""

    name: str
    """As the candidate's match spells it."""
    baseline: ClassFigures
    """The baseline's figures."""
    candidate: ClassFigures
    """The candidate's figures."""
    delta: float
    """The candidate's `f1` less the baseline's."""


class GateClasses(Resource):
    """How both sides did under the match `class`, on the cases that a gate read without an error."""

    baseline: RunClasses
    """The baseline's results."""
    candidate: RunClasses
    """The candidate's results."""
    changes: list[ClassChange]
    """Each class, from the largest drop in `f1`."""
