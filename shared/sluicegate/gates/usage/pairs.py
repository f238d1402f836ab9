"""Gives a gate's pairs their cost, tokens and latency, as if they were scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Self

from sluicegate.core.scoring.pair_costs import CostMethod, GatePrices, price_alike, with_known_discounts
from sluicegate.core.scoring.usage import COST, USAGE
from sluicegate.gates.pair_scores.protocol import Pairing, PairScorer
from sluicegate.gates.side_guards.protocol import Sides
from sluicegate.gates.usage.lost_discount import LostDiscount
from sluicegate.gates.usage.plan import UsagePlan
from sluicegate.lanes.state import EpisodeState
from sluicegate.resources import Explanation
from sluicegate.stats.policy import Policy
from sluicegate.store.database import Session
from sluicegate.store.plays.turns import Play
from sluicegate.store.plays.usage import agent_usage, paid_calls, read_last_plays
from sluicegate.store.tables import GateRow


class PairUsage(PairScorer):
    @classmethod
    def plan(cls, pairing: Pairing) -> UsagePlan:
        return UsagePlan(pairing.sides)

    @classmethod
    def of(cls, gate: GateRow) -> Self | None:
        wanted = USAGE.keys() & {signal.score for signal in gate.record.policy.signals or ()}
        return cls(wanted, gate.record.prices, gate.record.policy) if wanted else None

    def __init__(self, wanted: set[str], prices: GatePrices | None, policy: Policy) -> None:
        """Without `prices`, a call costs what was stored with it."""
        self._wanted, self._prices = wanted, prices
        self._lost_discount = LostDiscount(policy)
        self.guards = [self._lost_discount]
        self._method_of_case: dict[str, CostMethod] = {}
        self._methods = Counter[CostMethod]()
        """How many of the pairs that the gate has read were priced by each."""

    async def add(self, session: Session, pairs: Sequence[Sides], repeats: range) -> int:
        """Beside the episodes' scores, where a scorer of the same name comes first. All pairs are ready."""
        self._method_of_case.clear()
        self._lost_discount.forget()
        scored = [e.id for sides in pairs for side in sides for e in side if e.status == "scored"]
        plays = await read_last_plays(session, scored)
        for sides in pairs:
            costs = self._costs(self._prices, sides, plays) if self._prices else {}
            for side in sides:
                side[:] = [self._with_usage(episode, plays.get(episode.id), costs) for episode in side]
        return len(pairs)

    def count(self, case_ids: Sequence[str]) -> None:
        self._methods.update(self._method_of_case[id_] for id_ in case_ids if id_ in self._method_of_case)

    def explain(self, explanation: Explanation) -> None:
        explanation.cost_methods = dict(self._methods)

    def _costs(self, prices: GatePrices, sides: Sides, plays: Mapping[str, Play]) -> dict[str, float | None]:
        if not any(sides):  # Results bring their own costs.
            return {}
        baseline, candidate = (
            [paid_calls(plays[episode.id]) if episode.id in plays else [] for episode in side]
            for side in sides
        )
        method, old, new = price_alike(prices, baseline, candidate)
        episodes = [*sides[0], *sides[1]]
        from_a_scorer = any(COST in (episode.scores or {}) for episode in episodes)
        if all(any(side) for side in (baseline, candidate) if side) and not from_a_scorer:
            self._method_of_case[episodes[0].case_id] = method
        if method == "rates_without_cache" and not from_a_scorer:
            known = with_known_discounts(prices, baseline, candidate)
            costs = [[cost for cost in side if cost is not None] for side in known]
            if all(costs):
                self._lost_discount.know({each.case_id for each in episodes}, *map(fmean, costs))
        return {episode.id: cost for episode, cost in zip(episodes, old + new, strict=True)}

    def _with_usage(
        self, episode: EpisodeState, play: Play | None, costs: Mapping[str, float | None]
    ) -> EpisodeState:
        if play is None:
            return episode
        figures: dict[str, float | None] = {**agent_usage(play)}
        if episode.id in costs:
            figures[COST] = costs[episode.id]
        known = {name: value for name, value in figures.items() if name in self._wanted and value is not None}
        return episode._replace(scores=known | (episode.scores or {}))
