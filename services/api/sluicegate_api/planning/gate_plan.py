"""Plans a gate: checks that its sides can be compared, and settles its cases, order and signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate import case_order, reach_warning
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.results import policy_for_results
from sluicegate.core.gate.signals import direction_warnings, resolve_signals, signals_of
from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import has_one_reply
from sluicegate.registry import Registry
from sluicegate.store.suites import digest_of
from sluicegate_api.planning.judging import JudgingPlan, pairwise_among
from sluicegate_api.planning.logged import logged_usage_warnings
from sluicegate_api.planning.old_matches import Rematch, plan_rematch
from sluicegate_api.planning.sampling import plan_rounds, seed_warnings
from sluicegate_api.planning.usage import usage_warnings, with_usage
from sluicegate_api.planning.validating import GateSide, ValidGate
from sluicegate_api.planning.workload import Plan, plan_workload


@dataclass(frozen=True, slots=True)
class GatePlan:
    spec: JsonObject
    """As it is stored."""
    sides: Sequence[GateSide]
    plan: Plan | None
    """Set if a side has yet to play."""
    rematches: Mapping[str, Rematch]
    """By role, for stored runs whose matches are out of date."""
    tags: dict[str, list[str]]
    """Each case's tags, in reading order."""
    fingerprint: str
    judging: JudgingPlan | None
    out_of_reach: str | None
    warnings: list[str]


def plan_gate(registry: Registry, valid: ValidGate) -> GatePlan:
    sides = valid.sides
    plan = plan_workload(registry, valid.workload) if valid.workload else None
    case_set = plan.case_set if plan else valid.case_set
    rematches = {
        side.role: rematch
        for side in sides
        if side.run
        and case_set
        and (rematch := plan_rematch(registry, side.run, case_set, f"{side.role}.run"))
    }
    workload = (
        plan.spec()
        if plan
        else valid.spec.model_dump(mode="json", include={"limits", "labels", "webhook", "scorers"})
    )
    played = [side.run.spec if side.run else workload for side in sides if not side.results]
    judge = pairwise_among(valid.spec.scorers)
    judging = JudgingPlan(judge, min(spec["repeats"] for spec in played)) if judge else None
    scored_by = (rematches.get(side.role) or side.run or plan for side in sides)
    sources = [each.score_sources if each else {} for each in scored_by]
    judges = [s["name"] for spec in played for s in spec["scorers"] if s["type"] == "judge"]
    policy = _resolved(valid.spec.policy, sides, sources, judges, judging)
    tags = _tags_in_order(policy, sides, {case.id: case.tags for case in case_set.cases} if case_set else {})
    policy = plan_rounds(policy, sides, list(tags.values()))
    is_logged = any(side.is_logged for side in sides)
    can_replay = not (is_logged or any(side.results for side in sides))
    out_of_reach = reach_warning(policy, list(tags.values()), can_replay)

    warnings = [
        *(plan.warnings if plan else ()),
        *dict.fromkeys(rematch.warning for rematch in rematches.values()),
        *seed_warnings(policy, sides, workload.get("repeats", 1)),
        *usage_warnings(policy, [side.role for side in sides if side.is_logged or not side.to_play]),
        *(logged_usage_warnings(policy, case_set.cases) if case_set and is_logged else ()),
        *(judging.warnings(policy) if judging else ()),
        *filter(None, [_uneven_turns(played), *direction_warnings(policy), out_of_reach]),
    ]
    spec = {"environment": played[0]["environment"] if played else None, **workload}
    spec |= {side.role: side.spec for side in sides} | {"policy": policy.model_dump(mode="json")}
    identities = (digest_of(side.results.repeats if side.results else side.agent) for side in sides)
    fingerprint = digest_of([case_set and case_set.digest, *identities])
    return GatePlan(spec, sides, plan, rematches, tags, fingerprint, judging, out_of_reach, warnings)


def _tags_in_order(
    policy: Policy, sides: Sequence[GateSide], tags: dict[str, list[str]]
) -> dict[str, list[str]]:
    for results in filter(None, (side.results for side in sides)):
        tags = tags or {case_id: [] for case_id in results.repeats}
        results.check(policy, tags)
        tags |= {case_id: sorted({*tags[case_id], *more}) for case_id, more in results.tags.items()}
    return {case_id: tags[case_id] for case_id in case_order(tags, policy.seed)}


def _uneven_turns(specs: Sequence[JsonObject]) -> str | None:
    limits = [spec["limits"]["max_turns"] for spec in specs if not has_one_reply(spec["environment"]["name"])]
    if len(set(limits)) < 2:
        return None
    return (
        f"The baseline has max_turns {limits[0]:,} and the candidate {limits[1]:,}, "
        "so a change in scores may come from that limit."
    )


def _resolved(
    policy: Policy,
    sides: Sequence[GateSide],
    sources: Sequence[dict[str, JsonObject]],
    judges: Sequence[str],
    judging: JudgingPlan | None,
) -> Policy:
    if sides[0].results and sides[1].results:
        return policy_for_results(policy, sides[0].results, sides[1].results)
    sources = [judging.with_score(of_side) if judging else of_side for of_side in sources]
    scorers = {
        name for side, of_side in zip(sides, sources, strict=True) if not side.results for name in of_side
    }
    sources = [with_usage(of_side) for of_side in sources]
    # A count, such as `loops`, can be a signal once the policy says which way is better.
    directed = {signal.score for signal in signals_of(policy) if signal.better}
    baseline, candidate = (
        side.results.score_names
        if side.results
        else [name for name, source in of_side.items() if source["gateable"] or name in directed]
        for side, of_side in zip(sides, sources, strict=True)
    )
    policy = resolve_signals(
        policy, baseline, candidate, scorers, judges=judges, pairwise=judging.judge.name if judging else None
    )
    if not any(side.results for side in sides):
        for signal in signals_of(policy):
            _require_same_scorer(signal.score, *(of_side.get(signal.score) for of_side in sources))
    return policy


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
