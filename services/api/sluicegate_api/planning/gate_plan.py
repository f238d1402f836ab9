"""Plans a gate: checks that its sides can be compared, and settles its cases, order and signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from sluicegate.config import Config
from sluicegate.core.case import Case
from sluicegate.core.copies import copies_of
from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import has_one_reply
from sluicegate.gates.pair_scores.catalog import PAIR_SCORERS, PairScorers
from sluicegate.gates.pair_scores.protocol import Pairing, PairPlan
from sluicegate.gates.reuse.plan import ReusePlan
from sluicegate.gates.sides.own_options import side_options, without_side_options
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.gates.sides.sampling import out_of_reach, plan_rounds, seed_warnings
from sluicegate.matching.auto import class_of_each
from sluicegate.registry import Registry
from sluicegate.runs.rescoring.plan import Rescoring
from sluicegate.scorers.path import refuse_unchecked_rules
from sluicegate.specs.records import GateRecord, Record, RunRecord
from sluicegate.specs.requests import Workload
from sluicegate.stats import case_order
from sluicegate.stats.policy import Policy
from sluicegate.stats.results import unnamed_falls
from sluicegate.stats.signals import direction_warnings
from sluicegate.store.suites import digest_of
from sluicegate_api.planning.addresses import share_address
from sluicegate_api.planning.baseline_options import for_the_baseline, require_fitting_cases
from sluicegate_api.planning.gate_signals import resolved_policy
from sluicegate_api.planning.logged import logged_usage_warnings
from sluicegate_api.planning.validating import CaseSet, ValidGate, ValidWorkload
from sluicegate_api.planning.workload import Plan, plan_workload


@dataclass(frozen=True, slots=True)
class GatePlan:
    """Of a plain gate, or of one of a gate's parts."""

    part: str | None
    record: GateRecord
    sides: Sequence[GateSide]
    plan: Plan | None
    """Set if a side has yet to play."""
    side_plans: Mapping[str, Plan]
    """By role, for those that have. It is `plan`, unless the baseline has options of its own."""
    case_set: CaseSet | None
    """`None` between results."""
    rescorings: Mapping[str, Rescoring]
    """By role, for stored runs whose plays are scored again."""
    tags: dict[str, list[str]]
    """Each case's tags, in reading order. A copy of another case is left out."""
    copies: Mapping[str, list[str]]
    """For each case that has copies, their ids."""
    fingerprint: str
    pair_plans: Sequence[PairPlan]
    shared_repeats: int
    """Those that every side with episodes has."""
    out_of_reach: str | None
    warnings: list[str]
    reuse: ReusePlan = field(default_factory=ReusePlan)

    @property
    def play_order(self) -> list[str]:
        """Every case, with the copies after their original."""
        return [each for case_id in self.tags for each in self.with_copies(case_id)]

    @property
    def candidate_workload(self) -> Workload | None:
        """`None` for results."""
        candidate = self.sides[1]
        if candidate.run:
            return candidate.run.record.request()
        return Workload.model_validate(self.plan.spec()) if self.plan and candidate.to_play else None

    def with_copies(self, case_id: str) -> list[str]:
        return [case_id, *self.copies.get(case_id, ())]


def plan_gate(
    registry: Registry, config: Config, valid: ValidGate, kinds: PairScorers = PAIR_SCORERS
) -> GatePlan:
    sides = valid.sides
    plan = plan_workload(registry, valid.workload) if valid.workload else None
    case_set = plan.case_set if plan else valid.case_set
    rescorings = valid.rescorings
    workload = Record.model_validate(
        plan.spec()
        if plan
        else valid.spec.model_dump(mode="json", include={"limits", "labels", "webhook", "scorers"})
    )
    side_plans = {side.role: plan for side in sides if plan and side.to_play}
    if plan and valid.baseline_workload:
        side_plans["baseline"] = _baseline_plan(registry, valid.baseline_workload, plan)
    played = [_played_by(side, side_plans) for side in sides if not side.results]
    own_options = _own_options(*played) if valid.spec.baseline_options else {}
    environment = played[1 if own_options else 0].environment if played else None
    pairing = Pairing(valid.spec, sides, min((each.repeats for each in played), default=1))
    pair_plans = [pair_plan for kind in kinds if (pair_plan := kind.plan(pairing))]
    scored_by = (rescorings.get(side.role) or side.run or side_plans.get(side.role) or plan for side in sides)
    sources = [each.score_sources if each else {} for each in scored_by]
    if own_options:
        sources = [*map(without_side_options, sources)]
    policy = resolved_policy(registry, valid.spec.policy, sides, sources, workload, pair_plans)
    cases = case_set.cases if case_set else ()
    if plan and valid.spec.policy.signals is None and plan.shows_calls:
        refuse_unchecked_rules(cases, workload.scorers)
    copies = copies_of(case_set.originals if case_set else {})
    tags = _tags_in_order(policy, sides, cases, copies)
    _add_classes(tags, cases, environment.options.get("field") if environment else None)
    policy = plan_rounds(policy, sides, list(tags.values()))
    is_logged = any(side.is_logged for side in sides)
    too_few = out_of_reach(policy, sides, list(tags.values()))

    warnings = [
        *(plan.warnings if plan else ()),
        *dict.fromkeys(rescoring.warning for rescoring in rescorings.values()),
        *seed_warnings(policy, sides, workload.repeats),
        *(warning for pair_plan in pair_plans for warning in pair_plan.warnings(policy)),
        *(logged_usage_warnings(policy, case_set.cases) if case_set and is_logged else ()),
        *filter(None, [_uneven_turns(played), *direction_warnings(policy)]),
    ]
    record = GateRecord(
        **workload.stored() | {"environment": environment},
        **{side.role: side.stored for side in sides},
        **valid.spec.model_dump(include={"reuse_candidate", "notices", "side_labels"}, exclude_defaults=True),
        policy=policy,
    )
    if share_address(sides, config):
        record = record.replacing(sides_share_address=True)
    old, new = (side.results for side in sides)
    if old and new and (falls := unnamed_falls(valid.spec.policy, old, new)):
        record = record.replacing(unnamed_falls=falls)
    if valid.prices:
        record = record.replacing(prices=valid.prices)
    identities = [digest_of(side.results.repeats if side.results else side.agent) for side in sides]
    if own_options:
        record = record.replacing(baseline_options=own_options)
        identities.append(digest_of(own_options))
    fingerprint = digest_of([case_set and case_set.digest, *identities])
    return GatePlan(
        part=valid.part,
        record=record,
        sides=sides,
        plan=plan,
        side_plans=side_plans,
        case_set=case_set,
        rescorings=rescorings,
        tags=tags,
        copies=copies,
        fingerprint=fingerprint,
        pair_plans=pair_plans,
        shared_repeats=pairing.repeats,
        out_of_reach=too_few,
        warnings=warnings,
    )


def _baseline_plan(registry: Registry, valid: ValidWorkload, candidate: Plan) -> Plan:
    with for_the_baseline():
        plan = plan_workload(registry, valid)
        require_fitting_cases(valid.profile, valid.options, candidate.valid.options, plan.case_set.cases)
    return plan


def _own_options(baseline: RunRecord, candidate: RunRecord) -> JsonObject:
    """The baseline's, as they are pinned, where they aren't the candidate's."""
    old, new = baseline.environment.options, candidate.environment.options
    names = side_options(baseline.environment.name)
    return {name: old.get(name) for name in names if old.get(name) != new.get(name)}


def _played_by(side: GateSide, plans: Mapping[str, Plan]) -> RunRecord:
    """What its run has stored, or will."""
    return side.run.record if side.run else RunRecord(**plans[side.role].spec(), agent=side.agent)


def _tags_in_order(
    policy: Policy, sides: Sequence[GateSide], cases: Sequence[Case], copies: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    tags = {case.id: case.tags for case in cases}
    for results in filter(None, (side.results for side in sides)):
        tags = tags or {case_id: [] for case_id in results.repeats}
        results.check(policy, tags)
        tags |= {case_id: sorted({*tags[case_id], *more}) for case_id, more in results.tags.items()}
    for case_id, others in copies.items():
        tags[case_id] = [*dict.fromkeys(chain(tags[case_id], *map(tags.pop, others)))]
    return {case_id: tags[case_id] for case_id in case_order(tags, policy.seed)}


def _add_classes(tags: dict[str, list[str]], cases: Sequence[Case], field_name: str | None) -> None:
    """So that a rare class can't collapse behind the mean."""
    classes = class_of_each([case for case in cases if case.id in tags], field_name) or {}
    for case_id, name in classes.items() if len(set(classes.values())) > 1 else ():
        tags[case_id] = [*tags[case_id], f"class:{name}"]


def _uneven_turns(played: Sequence[RunRecord]) -> str | None:
    limits = [each.limits.max_turns for each in played if not has_one_reply(each.environment.name)]
    if len(set(limits)) < 2:
        return None
    return (
        f"The baseline has max_turns {limits[0]:,} and the candidate {limits[1]:,}, "
        "so a change in scores may come from that limit."
    )
