"""Settles which scores a gate compares, and refuses sides whose scores can't be compared."""

from collections.abc import Sequence

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.gates.pair_scores.protocol import PairPlan
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.matching.matches import FORMAT
from sluicegate.registry import Registry
from sluicegate.scorers.directions import refuse_doubtful_directions, signal_directions
from sluicegate.specs.records import Record
from sluicegate.stats.policy import Policy
from sluicegate.stats.results import policy_for_results
from sluicegate.stats.signals import TASK, resolve_signals, signals_of

Sources = dict[str, JsonObject]


def resolved_policy(
    registry: Registry,
    policy: Policy,
    sides: Sequence[GateSide],
    sources: Sequence[Sources],
    workload: Record,
    pair_plans: Sequence[PairPlan],
) -> Policy:
    """`sources` are each side's. `workload` is what a side plays that has yet to."""
    if sides[0].results and sides[1].results:
        return policy_for_results(policy, sides[0].results, sides[1].results)
    listed = _listed_scores(sides, sources, workload)
    for plan in pair_plans:
        sources = [_with_scores(of_side, plan) for of_side in sources]
        listed += plan.scores
    scored = {
        name: source
        for side, of_side in zip(sides, sources, strict=True)
        if not side.results
        for name, source in of_side.items()
    }
    for plan in pair_plans:
        sources = [{**plan.optional_scores, **of_side} for of_side in sources]
    # A count, such as `loops`, can be a signal once the policy says which way is better.
    directed = {signal.score for signal in signals_of(policy) if signal.better}
    baseline, candidate = (
        side.results.score_names
        if side.results
        else [name for name, source in of_side.items() if source["gateable"] or name in directed]
        for side, of_side in zip(sides, sources, strict=True)
    )
    scorers = [*workload.scorers, *(each for side in sides if side.run for each in side.run.record.scorers)]
    policy = resolve_signals(
        policy,
        baseline,
        candidate,
        scored,
        listed=listed,
        pairwise=next((plan.preference for plan in pair_plans if plan.preference), None),
        directions=signal_directions(scorers, registry.scorers, scored.keys() - directed),
    )
    refuse_doubtful_directions(scorers, policy)
    if not any(side.results for side in sides):
        for signal in signals_of(policy):
            _require_same_scorer(signal.score, *(of_side.get(signal.score) for of_side in sources))
    return policy


def _with_scores(sources: Sources, plan: PairPlan) -> Sources:
    if taken := sources.keys() & plan.scores.keys():
        raise InvalidInput(f"two scorers produce {min(taken)!r}; give each its own name", field="scorers")
    return {**sources, **plan.scores}


def _listed_scores(sides: Sequence[GateSide], sources: Sequence[Sources], workload: Record) -> list[str]:
    """Those that decide beside `task`, unless the policy names signals."""
    runs = [side.run.record for side in sides if side.run]
    records: Sequence[Record] = [workload] if any(side.to_play for side in sides) else runs
    scorers = [scorer for record in records for scorer in record.scorers if not scorer.compares_sides]
    names = [name for scorer in scorers for name in scorer.deciding_scores]
    if len(runs) == 2 and all(TASK in of_side for of_side in sources):
        # The request lists no scorer here, and one that only one of the runs had compares nothing.
        names = [name for name in names if all(name in of_side for of_side in sources)]
    has_format = not any(side.results for side in sides) and all(FORMAT in of_side for of_side in sources)
    return [FORMAT, *names] if has_format else names


def _require_same_scorer(score: str, baseline: JsonObject | None, candidate: JsonObject | None) -> None:
    if baseline is None or candidate is None or baseline == candidate:
        return
    old, new = ({**source, **source["settings"], "settings": None} for source in (baseline, candidate))
    differing = ", ".join(sorted(name for name in {*old, *new} if old.get(name) != new.get(name)))
    raise InvalidInput(
        f"the sides' {score!r} scores come from different scorers or settings ({differing}); "
        "give both the same, by scoring the stored run again or by playing its agent again",
        field="scorers",
    )
