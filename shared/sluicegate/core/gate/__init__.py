"""The gate: a pure function from paired scores and a policy to a verdict. See docs/verdicts.md."""

from sluicegate.core.gate.comparison import Comparison
from sluicegate.core.gate.decision import Decision, EvidencePoint, SignalResult
from sluicegate.core.gate.pairs import Pair, case_order, first_difference
from sluicegate.core.gate.reach import reach_warning
from sluicegate.core.gate.results import CaseResult, ResultSet, compare, pair_results
from sluicegate.core.gate.signals import resolve_signals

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
