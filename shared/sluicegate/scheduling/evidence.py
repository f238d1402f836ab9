"""What a gate learns from each pair beyond its verdict: what changed, and what it cost."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from sluicegate.core.gate import Pair
from sluicegate.core.gate.policy import Policy, Signal
from sluicegate.core.values import JsonObject
from sluicegate.resources import Change, CheckChange, EpisodeCost, Explanation, Savings
from sluicegate.store.gates import check_changes, mean_scores
from sluicegate.store.lanes import EpisodeState
from sluicegate.store.tallies import Tally
from sluicegate.store.totals import usage_from


class Evidence:
    def __init__(self, policy: Policy) -> None:
        self._deciding = [signal for signal in policy.signals or () if not signal.advisory]
        self._changes = Counter[Change](dict.fromkeys(get_args(Change), 0))
        self._worse = Counter[str]()
        self._better = Counter[str]()
        self._spent = (Tally(), Tally())

    def add(self, pair: Pair, tags: Sequence[str], episodes: Sequence[Sequence[EpisodeState]]) -> JsonObject:
        """Take in a pair and each side's episodes, if it has any. Returns the pair's stored form."""
        baseline, candidate = mean_scores(pair.baseline), mean_scores(pair.candidate)
        signals = [signal for signal in self._deciding if signal.covers(tags)]
        change, delta, score = _change_in(pair, signals, baseline, candidate)
        self._changes[change] += 1
        for check, moved in check_changes(baseline, candidate).items():
            self._worse[check] += moved < 0
            self._better[check] += moved > 0
        for spent, side in zip(self._spent, episodes, strict=True):
            for episode in side:
                if episode.status == "scored":
                    spent.add({**(episode.usage or {}), "episodes": 1})
        return {
            "baseline_scores": pair.baseline,
            "candidate_scores": pair.candidate,
            "baseline_episode_id": _telling(episodes[0], score, highest=delta < 0),
            "candidate_episode_id": _telling(episodes[1], score, highest=delta > 0),
            "change": change,
            "delta": delta,
        }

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
    pair: Pair, signals: Sequence[Signal], baseline: dict[str, float], candidate: dict[str, float]
) -> tuple[Change, float, str]:
    """How the case changed, by how much, and in which score."""
    if any(signal.score not in repeat for signal in signals for repeat in (*pair.baseline, *pair.candidate)):
        return "errored", 0.0, ""
    deltas = [(round(candidate[s.score] - baseline[s.score], 9), s.score) for s in signals] or [(0.0, "")]
    delta, score = min(deltas) if min(deltas)[0] < 0 else max(deltas)
    return "worse" if delta < 0 else "better" if delta > 0 else "same", delta, score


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
