"""From a request to queued work: validate, plan, store, enqueue."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable, Sequence

from sluicegate.backend import Backend
from sluicegate.lanes.lifecycle import fetch
from sluicegate.runs.rescoring.plan import serving_all
from sluicegate.runs.rescoring.rows import Source
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import GateSpec, RescoreSpec, RunSpec
from sluicegate.store.clock import time_at
from sluicegate.store.database import Session
from sluicegate.store.idempotency import RequestKey, earlier_result, write_once
from sluicegate.store.ids import id_at
from sluicegate.store.suites import all_cases
from sluicegate.store.tables import GateRow
from sluicegate.telemetry.spans import submit_span
from sluicegate_api.planning.gate_plan import GatePlan
from sluicegate_api.planning.reuse import run_with_stored_plays
from sluicegate_api.planning.validating import ValidWorkload, validate_rescoring, validate_run
from sluicegate_api.planning.workload import plan_workload
from sluicegate_api.submitting.parts import plan_parts, store_gate
from sluicegate_api.submitting.storing import Origin, store_run

_CASES_READ_IN_A_REQUEST = 2000


async def submit_gate(backend: Backend, spec: GateSpec, key: RequestKey | None, by: str | None) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    return await submit_planned(backend, spec, await plan_parts(backend, spec), key, by)


async def submit_planned(
    backend: Backend,
    spec: GateSpec,
    plans: Sequence[GatePlan],
    key: RequestKey | None,
    by: str | None,
    also: Callable[[Session, str], Awaitable[None]] | None = None,
) -> str:
    """`also` is given the gate's id, within the transaction that stores it."""

    async def write(session: Session) -> str:
        stored_id = await store_gate(session, spec, plans, origin)
        if also:
            await session.flush()
            await also(session, stored_id)
        return stored_id

    gate_id = id_at("gate", await time_at(backend.database))
    with submit_span("gate", gate_id) as traceparent:
        origin = Origin(gate_id, traceparent, by)
        gate_id = await write_once(backend.database, key, write)
        await enqueue_gate(backend, gate_id)
    return gate_id


async def enqueue_gate(backend: Backend, gate_id: str) -> None:
    """Reading a large gate's stored scores is left to a worker, so that its caller isn't kept waiting."""
    async with backend.database.read() as session:
        gate = await fetch(session, GateRow, gate_id)
    is_small = gate.case_count <= _CASES_READ_IN_A_REQUEST
    for lane_id in (*gate.record.part_ids, gate_id):
        await (backend.coordinator.start if is_small else backend.coordinator.notify)(lane_id)


async def submit_run(backend: Backend, spec: RunSpec, key: RequestKey | None, by: str | None) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    return await _submit(backend, await validate_run(backend, spec), spec.agent, None, key, by)


async def rescore_run(
    backend: Backend, source_id: str, spec: RescoreSpec, key: RequestKey | None, by: str | None
) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    valid, source = await validate_rescoring(backend, source_id, spec)
    serving = None
    if valid.case_set and (spec.cases or spec.suite):
        async with backend.database.read() as session:
            played = await all_cases(session, source.suite_id)
        serving = await to_thread(serving_all, backend.registry, source, valid.case_set.cases, played)
    return await _submit(backend, valid, source.record.agent, Source(source, serving), key, by)


async def _submit(
    backend: Backend,
    valid: ValidWorkload,
    agent: Agent,
    source: Source | None,
    key: RequestKey | None,
    by: str | None,
) -> str:
    plan = await to_thread(plan_workload, backend.registry, valid)
    plan, found = await run_with_stored_plays(backend, plan)
    run_id = id_at("run", await time_at(backend.database))
    with submit_span("run", run_id) as traceparent:
        origin = Origin(run_id, traceparent, by)
        run_id = await write_once(
            backend.database, key, lambda s: store_run(s, plan, agent, origin, source, found)
        )
        await backend.coordinator.start(run_id)
    return run_id
