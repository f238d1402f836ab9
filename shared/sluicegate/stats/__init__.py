"""The gate: a pure function from paired scores and a policy to a verdict. See docs/reference/verdicts.md."""

from sluicegate.stats.comparison import Comparison
from sluicegate.stats.decision import Decision, EvidencePoint, SignalResult
from sluicegate.stats.pairs import Pair, case_order, first_difference
from sluicegate.stats.reach import reach_warning
from sluicegate.stats.results import CaseResult, ResultSet, compare, pair_results
from sluicegate.stats.signals import resolve_signals

__all__ = [
    "CaseResult",
    "Comparison",
    "Decision",
    "EvidencePoint",
    "Pair",
    "ResultSet",
    "SignalResult",
    "case_order",
    "compare",
    "first_difference",
    "pair_results",
    "reach_warning",
    "resolve_signals",
]
