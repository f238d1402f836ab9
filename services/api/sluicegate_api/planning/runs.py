"""From a request to a stored run."""

import asyncio

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict
from sluicegate.resources import Estimate
from sluicegate.score_versions import is_free_match
from sluicegate.specs.requests import RescoreSpec, RunSpec, Workload, agent_json
from sluicegate.store.clock import time_at
from sluicegate.store.database import Session
from sluicegate.store.idempotency import RequestKey, earlier_result, write_once
from sluicegate.store.ids import id_at
from sluicegate.store.lifecycle import fetch
from sluicegate.store.runs import add_run, case_order_of
from sluicegate.store.tables import ACTIVE, RunRow, SuiteRow
from sluicegate.telemetry.spans import submit_span
from sluicegate_api.planning.spending import check_spending
from sluicegate_api.planning.workload import Plan, named_cases, plan_workload, stored_cases


async def estimate_run(backend: Backend, spec: RunSpec) -> Estimate:
    plan = await _plan(backend, spec)
    return Estimate(
        cases=len(plan.case_set.cases),
        max_episodes=plan.episode_count,
        max_calls=await asyncio.to_thread(plan.most_calls),
        approval_within_reach=None,
        warnings=plan.warnings,
    )


async def submit_run(backend: Backend, spec: RunSpec, key: RequestKey | None, by: str | None) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    plan, run_id = await _plan(backend, spec), id_at("run", await time_at(backend.database))

    async def store(session: Session) -> str:
        suite_id = await plan.case_set.stored(session)
        run = plan.run_row(spec.agent, run_id=run_id, suite_id=suite_id, traceparent=traceparent, by=by)
        await add_run(session, run, (case.id for case in plan.case_set.cases))
        return run_id

    with submit_span("run", run_id) as traceparent:
        stored_id = await write_once(backend.database, key, store)
        await backend.coordinator.start(stored_id)
    return stored_id


async def rescore_run(
    backend: Backend, source_id: str, spec: RescoreSpec, key: RequestKey | None, by: str | None
) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    async with backend.database.read() as session:
        source = await fetch(session, RunRow, source_id)
        if source.status in ACTIVE:
            raise Conflict(f"run {source_id} hasn't ended; wait for it, or cancel it")
        case_set = await stored_cases(session, await session.get_one(SuiteRow, source.suite_id))
        order = await case_order_of(session, source_id)
    original = RunSpec.model_validate(source.spec)
    limits = {**spec.limits.model_dump(), "max_turns": original.limits.max_turns}
    workload = Workload(
        environment=original.environment, repeats=original.repeats, **{**dict(spec), "limits": limits}
    )
    plan, run_id = (
        await plan_workload(backend, workload, case_set),
        id_at("run", await time_at(backend.database)),
    )
    stored_spec = {**plan.spec(), "agent": agent_json(original.agent)}
    await check_spending(backend, stored_spec, max_cost_usd=spec.limits.max_cost_usd, plays=False)

    async def store(session: Session) -> str:
        await fetch(session, RunRow, source_id, lock=True)
        run = plan.run_row(
            original.agent, run_id=run_id, suite_id=source.suite_id, traceparent=traceparent, by=by
        )
        run.source_run_id = source_id
        if (task := source.score_sources.get("task")) and not is_free_match("task", task):
            # It is copied, so it stays the work of the version that played.
            run.score_sources = {**run.score_sources, "task": task}
        await add_run(session, run, order)
        return run_id

    with submit_span("run", run_id) as traceparent:
        stored_id = await write_once(backend.database, key, store)
        await backend.coordinator.start(stored_id)
    return stored_id


async def _plan(backend: Backend, spec: RunSpec) -> Plan:
    plan = await plan_workload(backend, spec, await named_cases(backend, spec))
    stored_spec = {**plan.spec(), "agent": agent_json(spec.agent)}
    await check_spending(backend, stored_spec, max_cost_usd=spec.limits.max_cost_usd)
    return plan
