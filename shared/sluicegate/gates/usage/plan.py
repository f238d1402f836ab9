"""What a gate on cost or speed needs of its sides."""

from collections.abc import Iterator, Sequence

from sluicegate.core.scoring.usage import LATENCY, USAGE, USAGE_VERSION
from sluicegate.core.values import JsonObject
from sluicegate.gates.pair_scores.protocol import PairPlan
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.stats.policy import Policy
from sluicegate.stats.signals import checks_answers, signals_of

_SOURCE: JsonObject = {"scorer": "usage", "version": USAGE_VERSION, "settings": {}, "gateable": True}


class UsagePlan(PairPlan):
    def __init__(self, sides: Sequence[GateSide]) -> None:
        self.optional_scores = dict.fromkeys(USAGE, _SOURCE)
        self._earlier = [side.role for side in sides if not side.is_measured_now]

    def warnings(self, policy: Policy) -> Iterator[str]:
        usage = [signal for signal in signals_of(policy) if signal.is_usage]
        if self._earlier and any(signal.score == LATENCY for signal in usage):
            yield (
                f"The {self._earlier[0]}'s latency was measured at another time, so a change in it may "
                "come from load or hardware. Play both sides in one gate to compare it."
            )
        if any(not signal.advisory for signal in usage) and not checks_answers(policy):
            yield (
                "No signal checks the answers on every case, so a candidate that is cheaper or quicker "
                "because it answers a little worse could be approved. Add one, such as `score: task`."
            )
