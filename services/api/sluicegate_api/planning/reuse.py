"""Adds to a plan the stored plays that `reuse` lets it take."""

from dataclasses import replace

from sluicegate.backend import Backend
from sluicegate.gates.reuse.plan import plan_reuse, plan_taking_over
from sluicegate.gates.sides.sampling import paired_seed_of
from sluicegate.runs.reuse.finding import FoundPlays, Wanted
from sluicegate.specs.records import RunRecord
from sluicegate.specs.requests import RunSpec
from sluicegate_api.planning.gate_plan import GatePlan
from sluicegate_api.planning.workload import Plan


async def with_stored_plays(backend: Backend, planned: GatePlan) -> GatePlan:
    record, plans = planned.record, planned.side_plans
    named = {side.role: side.plays_from for side in planned.sides if side.plays_from}
    if not plans or not (record.reuse or named):
        return planned
    seed, rounds = paired_seed_of(record.policy), record.policy.max_rounds
    playing = {
        side.role: _wanted(plans[side.role], plans[side.role].run_record(side.to_play, seed), rounds)
        for side in planned.sides
        if side.to_play
    }
    async with backend.database.read() as session:
        if named:
            reuse = await plan_taking_over(session, backend.registry, playing, named)
        else:
            reuse = await plan_reuse(session, backend.registry, record, playing)
    if reuse.earlier_checks:
        record = record.replacing(earlier_checks=reuse.earlier_checks)
    return replace(planned, record=record, reuse=reuse, warnings=[*planned.warnings, *reuse.warnings])


async def run_with_stored_plays(backend: Backend, plan: Plan) -> tuple[Plan, FoundPlays | None]:
    spec = plan.valid.workload
    if not isinstance(spec, RunSpec) or spec.reuse is None:
        return plan, None
    record = plan.run_record(spec.agent, spec.paired_seed)
    async with backend.database.read() as session:
        reuse = await plan_reuse(session, backend.registry, record, {"agent": _wanted(plan, record, None)})
    return replace(plan, warnings=[*plan.warnings, *reuse.warnings]), reuse.found.get("agent")


def _wanted(plan: Plan, record: RunRecord, rounds: int | None) -> Wanted:
    cases = plan.case_set
    return Wanted(record, plan.score_sources, cases.cases, cases.digest, rounds or record.repeats)
