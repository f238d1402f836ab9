"""Checks that a gate's sides can be compared, and settles its cases, order and signals."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sluicegate.backend import Backend
from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate import case_order, reach_warning
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.results import policy_for_results
from sluicegate.core.gate.signals import direction_warnings, resolve_signals, signals_of
from sluicegate.core.values import JsonObject
from sluicegate.specs.requests import GateSpec, RunSpec, Workload
from sluicegate_api.planning.old_matches import plan_rematch
from sluicegate_api.planning.sides import GateSide, resolve_side
from sluicegate_api.planning.spending import check_spending
from sluicegate_api.planning.workload import CaseSet, Plan, named_cases, plan_workload, stored_cases
from sluicegate_api.webhooks.receivers import check_callers_webhook


@dataclass(frozen=True, slots=True)
class GatePlan:
    sides: Sequence[GateSide]
    plan: Plan | None
    """Set if a side has yet to play."""
    policy: Policy
    tags: dict[str, list[str]]
    """Each case's tags, in reading order."""
    cases_digest: str | None
    out_of_reach: str | None

    @property
    def warnings(self) -> list[str]:
        rematched = dict.fromkeys(side.rematch.warning for side in self.sides if side.rematch)
        own = filter(None, [self._uneven_turns(), *direction_warnings(self.policy), self.out_of_reach])
        return [*(self.plan.warnings if self.plan else ()), *rematched, *own]

    @property
    def environment(self) -> JsonObject | None:
        """As it is stored. Two lists of results have none."""
        specs = [self.plan.spec()] if self.plan else [side.run.spec for side in self.sides if side.run]
        return specs[0]["environment"] if specs else None

    def _uneven_turns(self) -> str | None:
        asked = self.plan.spec() if self.plan else {}
        specs = [side.run.spec if side.run else asked for side in self.sides if not side.results]
        limits = [spec["limits"]["max_turns"] for spec in specs if spec["environment"]["name"] != "answer"]
        if len(set(limits)) < 2:
            return None
        return (
            f"The baseline has max_turns {limits[0]:,} and the candidate {limits[1]:,}, "
            "so a change in scores may come from that limit."
        )


async def plan_gate(backend: Backend, spec: GateSpec) -> GatePlan:
    case_set = await named_cases(backend, spec)
    async with backend.database.read() as session:
        sides = [await resolve_side(session, role, getattr(spec, role)) for role in ("baseline", "candidate")]
        if case_set is None and (suite := sides[0].suite or sides[1].suite):
            case_set = await stored_cases(session, suite)
    for n, side in enumerate(sides):
        if side.run:
            sides[n] = replace(side, rematch=await plan_rematch(backend, side.run, f"{side.role}.run"))
    plan = None
    if any(side.player for side in sides):
        plan = await plan_workload(backend, _workload(spec, sides), case_set, for_gate=True)
        case_set = plan.case_set
    elif spec.scorers:
        raise InvalidInput(
            "neither side plays here, so nothing would be scored; rescore the runs", field="scorers"
        )
    check_callers_webhook(backend.settings, spec.webhook)
    await _check_spending(backend, spec, sides, plan)
    return await asyncio.to_thread(_compare_sides, spec.policy, sides, plan, case_set)


def _workload(spec: GateSpec, sides: Sequence[GateSide]) -> Workload:
    """The request, with what it leaves out taken from a stored run."""
    run = sides[0].run or sides[1].run
    if run is None:
        return spec
    stored = RunSpec.model_validate(run.spec)
    inherited = {name: getattr(stored, name) for name in {"scorers", "repeats"} - spec.model_fields_set}
    if spec.environment is None or (
        spec.environment.name == run.environment and not spec.environment.options
    ):
        inherited["environment"] = stored.environment
    if "max_turns" not in spec.limits.model_fields_set:
        inherited["limits"] = spec.limits.model_copy(update={"max_turns": stored.limits.max_turns})
    return spec.model_copy(update=inherited)


async def _check_spending(
    backend: Backend, spec: GateSpec, sides: Sequence[GateSide], plan: Plan | None
) -> None:
    limit = spec.limits.max_cost_usd
    for side in sides:
        if side.player and plan:
            await check_spending(
                backend, {**plan.spec(), "agent": side.agent}, max_cost_usd=limit, field=side.role
            )
        elif side.run and side.run.status != "completed":
            await check_spending(backend, side.run.spec, max_cost_usd=limit, field=side.role)


def _compare_sides(
    policy: Policy, sides: Sequence[GateSide], plan: Plan | None, case_set: CaseSet | None
) -> GatePlan:
    scored_by = (side.rematch or side.run or plan for side in sides)
    sources = [each.score_sources if each else {} for each in scored_by]
    policy = _resolved(policy, sides, sources)
    tags = {case.id: case.tags for case in case_set.cases} if case_set else {}
    for side in sides:
        if side.suite and case_set and side.suite.digest != case_set.digest:
            raise InvalidInput("this run's cases aren't the same as the gate's", field=f"{side.role}.run")
        if side.results:
            tags = tags or {case_id: [] for case_id in side.results.repeats}
            side.results.check(policy, tags)
            tags |= {case_id: sorted({*tags[case_id], *more}) for case_id, more in side.results.tags.items()}
    ordered = {case_id: tags[case_id] for case_id in case_order(tags, policy.seed)}
    warning = reach_warning(policy, list(ordered.values()))
    return GatePlan(sides, plan, policy, ordered, case_set.digest if case_set else None, warning)


def _resolved(policy: Policy, sides: Sequence[GateSide], sources: Sequence[dict[str, JsonObject]]) -> Policy:
    if sides[0].results and sides[1].results:
        return policy_for_results(policy, sides[0].results, sides[1].results)
    names = (
        side.results.score_names if side.results else [name for name in of_side if of_side[name]["gateable"]]
        for side, of_side in zip(sides, sources, strict=True)
    )
    policy = resolve_signals(policy, *names)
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
