"""What a gate learns from each pair beyond its verdict: what changed, and what it cost."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, get_args

from sluicegate.core.values import JsonObject
from sluicegate.gates.showing.gates import check_changes, mean_scores
from sluicegate.gates.sides.reading import SideReader
from sluicegate.gates.telling_repeats import telling_repeats
from sluicegate.lanes.state import EpisodeState
from sluicegate.resources import Change, CheckChange, EpisodeCost, Explanation, Savings
from sluicegate.runs.totals import usage_from
from sluicegate.stats import Pair
from sluicegate.stats.advice import PairCost
from sluicegate.stats.measures import Measure, largest_change, measure_of, with_worst_for_no_answer
from sluicegate.stats.policy import Policy, Signal
from sluicegate.store.tallies import Tally


class _CaseRead(NamedTuple):
    """All that has been read of a case."""

    pair: Pair
    episodes: Sequence[Sequence[EpisodeState]]
    change: Change | None
    """None for a case outside every deciding signal."""
    checks: dict[str, float]


class Evidence:
    def __init__(self, policy: Policy, score_of_tags: str) -> None:
        self._deciding = [measure_of(signal) for signal in policy.signals or () if not signal.advisory]
        self._score_of_tags = score_of_tags
        self._replays = policy.rule == "rounds"
        self._earlier_rounds: dict[str, _CaseRead] = {}
        self._changes = Counter[Change](dict.fromkeys(get_args(Change), 0))
        self._worse = Counter[str]()
        self._better = Counter[str]()
        self._spent = (Tally(), Tally())

    def add(
        self, pair: Pair, tags: Sequence[str], episodes: Sequence[Sequence[EpisodeState]], *, for_tags: bool
    ) -> JsonObject:
        """Take in a pair and each side's episodes, if it has any. Returns the case's stored form.

        A pair that was read `for_tags` alone is compared on their score alone, and is in no mean.
        """
        for spent, side in () if for_tags else zip(self._spent, episodes, strict=True):
            for episode in side:
                if episode.status == "scored":
                    spent.add({**(episode.usage or {}), "episodes": 1})
        measures = [measure for measure in self._deciding if measure.signal.covers(tags)]
        pair = with_worst_for_no_answer(pair, measures)
        if for_tags:
            measures = [measure for measure in measures if measure.signal.score == self._score_of_tags]
        if earlier := self._earlier_rounds.get(pair.case_id):
            self._count(earlier, -1)
            old = earlier.pair
            pair = Pair(
                pair.case_id,
                [*old.baseline, *pair.baseline],
                [*old.candidate, *pair.candidate],
                [*old.baseline_stops, *pair.baseline_stops],
                [*old.candidate_stops, *pair.candidate_stops],
                met_by_refusal=pair.met_by_refusal,
            )
            episodes = [[*before, *now] for before, now in zip(earlier.episodes, episodes, strict=True)]
        baseline, candidate = mean_scores(pair.baseline), mean_scores(pair.candidate)
        change, delta, signal = _change_in(pair, measures, baseline, candidate)
        case = _CaseRead(pair, episodes, change if measures else None, check_changes(baseline, candidate))
        self._count(case, 1)
        if self._replays:
            self._earlier_rounds[pair.case_id] = case
        shown = telling_repeats(pair, change, signal, [measure.signal for measure in measures])
        old_id, new_id = (side[n].id if side else None for side, n in zip(episodes, shown, strict=True))
        return {
            "baseline_scores": pair.baseline,
            "candidate_scores": pair.candidate,
            "baseline_episode_id": old_id,
            "candidate_episode_id": new_id,
            "change": change,
            "delta": delta,
        }

    def _count(self, case: _CaseRead, times: int) -> None:
        if case.change:
            self._changes[case.change] += times
        for check, moved in case.checks.items():
            self._worse[check] += times * (moved < 0)
            self._better[check] += times * (moved > 0)

    def pair_cost(self, sides: Sequence[SideReader]) -> PairCost | None:
        """`None` if a side has no run that could play more."""
        repeats = [side.repeats for side in sides if side.repeats]
        if len(repeats) < len(sides):
            return None
        one_of_each = _savings((1, 1), [_episode_cost(spent) for spent in self._spent])
        return PairCost(
            one_of_each.tokens,
            one_of_each.cost_usd,
            max(repeats),
            can_replay=all(side.can_replay for side in sides),
            takes_seeds=all(side.traits.takes_seed for side in sides),
        )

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
    for measure in () if pair.is_answered else measures:  # On the ratio scale, the means don't show it.
        if (gain := round(measure.gain(pair).worst, 9)) < min(delta, -measure.unnoticed):
            delta, signal = gain, measure.signal
    return "worse" if delta < 0 else "better" if delta > 0 else "same", delta, signal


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
