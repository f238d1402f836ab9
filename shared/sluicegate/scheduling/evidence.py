"""What a gate learns from each pair beyond its verdict: what changed, and what it cost."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, get_args

from sluicegate.core.gate import Pair
from sluicegate.core.gate.advice import PairCost
from sluicegate.core.gate.measures import Measure, largest_change, measure_of
from sluicegate.core.gate.policy import Policy, Signal
from sluicegate.core.values import JsonObject
from sluicegate.resources import Change, CheckChange, EpisodeCost, Explanation, Savings
from sluicegate.store.gates import check_changes, mean_scores
from sluicegate.store.lanes import EpisodeState
from sluicegate.store.tallies import Tally
from sluicegate.store.totals import usage_from


class _CaseRead(NamedTuple):
    """All that has been read of a case."""

    pair: Pair
    episodes: Sequence[Sequence[EpisodeState]]
    change: Change | None
    """None for a case outside every deciding signal."""
    checks: dict[str, float]


class Evidence:
    def __init__(self, policy: Policy) -> None:
        self._deciding = [measure_of(signal) for signal in policy.signals or () if not signal.advisory]
        self._replays = policy.rule == "rounds"
        self._earlier_rounds: dict[str, _CaseRead] = {}
        self._changes = Counter[Change](dict.fromkeys(get_args(Change), 0))
        self._worse = Counter[str]()
        self._better = Counter[str]()
        self._spent = (Tally(), Tally())

    def add(self, pair: Pair, tags: Sequence[str], episodes: Sequence[Sequence[EpisodeState]]) -> JsonObject:
        """Take in a pair and each side's episodes, if it has any. Returns the case's stored form."""
        for spent, side in zip(self._spent, episodes, strict=True):
            for episode in side:
                if episode.status == "scored":
                    spent.add({**(episode.usage or {}), "episodes": 1})
        if earlier := self._earlier_rounds.get(pair.case_id):
            self._count(earlier, -1)
            old = earlier.pair
            pair = Pair(pair.case_id, [*old.baseline, *pair.baseline], [*old.candidate, *pair.candidate])
            episodes = [[*before, *now] for before, now in zip(earlier.episodes, episodes, strict=True)]
        baseline, candidate = mean_scores(pair.baseline), mean_scores(pair.candidate)
        measures = [measure for measure in self._deciding if measure.signal.covers(tags)]
        change, delta, signal = _change_in(pair, measures, baseline, candidate)
        case = _CaseRead(pair, episodes, change if measures else None, check_changes(baseline, candidate))
        self._count(case, 1)
        if self._replays:
            self._earlier_rounds[pair.case_id] = case
        score, rise = signal.score if signal else "", -delta if signal and signal.better == "lower" else delta
        return {
            "baseline_scores": pair.baseline,
            "candidate_scores": pair.candidate,
            "baseline_episode_id": _telling(episodes[0], score, highest=rise < 0),
            "candidate_episode_id": _telling(episodes[1], score, highest=rise > 0),
            "change": change,
            "delta": delta,
        }

    def _count(self, case: _CaseRead, times: int) -> None:
        if case.change:
            self._changes[case.change] += times
        for check, moved in case.checks.items():
            self._worse[check] += times * (moved < 0)
            self._better[check] += times * (moved > 0)

    def pair_cost(self, repeats: int, has_logged_side: bool) -> PairCost:
        one_of_each = _savings((1, 1), [_episode_cost(spent) for spent in self._spent])
        return PairCost(one_of_each.tokens, one_of_each.cost_usd, repeats, has_logged_side)

    def explanation(self, unplayed: Sequence[int] | None = None) -> Explanation:
        """`unplayed` is, for each side, the episodes that the verdict made needless."""
        costs = [_episode_cost(spent) for spent in self._spent]
        checks = [
            CheckChange(check=check, worse=worse, better=self._better[check])
            for check, worse in sorted(self._worse.items(), key=lambda item: (-item[1], item[0]))
            if worse or self._better[check]
        ]
        return Explanation(
            changes=dict(self._changes),
            checks=checks,
            baseline_cost=costs[0],
            candidate_cost=costs[1],
            saved=None if unplayed is None else _savings(unplayed, costs),
        )


def _change_in(
    pair: Pair, measures: Sequence[Measure], baseline: dict[str, float], candidate: dict[str, float]
) -> tuple[Change, float, Signal | None]:
    """How the case changed, by how much, and in which signal."""
    if any(m.signal.score not in repeat for m in measures for repeat in (*pair.baseline, *pair.candidate)):
        return "errored", 0.0, None
    delta, signal = largest_change(measures, baseline, candidate)
    return "worse" if delta < 0 else "better" if delta > 0 else "same", delta, signal


def _telling(episodes: Sequence[EpisodeState], score: str, *, highest: bool) -> str | None:
    """The repeat that shows the change best. In an errored pair, that is one that errored."""
    if not episodes:
        return None
    pick = max if highest else min
    return pick(episodes, key=lambda e: (e.scores or {}).get(score, 0) if e.status == "scored" else -1).id


def _episode_cost(spent: Tally) -> EpisodeCost | None:
    if not (episodes := spent["episodes"]) or not spent["calls"]:
        return None
    usage = usage_from(spent)
    return EpisodeCost(
        tokens=None if usage.total_tokens is None else usage.total_tokens / episodes,
        cost_usd=None if usage.cost_usd is None else usage.cost_usd / episodes,
        latency_ms=spent["latency_ms"] / episodes,
    )


def _savings(unplayed: Sequence[int], costs: Sequence[EpisodeCost | None]) -> Savings:
    def total(figure: str) -> float | None:
        parts = [(n, getattr(cost, figure, None)) for n, cost in zip(unplayed, costs, strict=True) if n]
        known = [n * each for n, each in parts if each is not None]
        return float(sum(known)) if len(known) == len(parts) else None

    tokens = total("tokens")
    return Savings(
        episodes=sum(unplayed), tokens=None if tokens is None else round(tokens), cost_usd=total("cost_usd")
    )
