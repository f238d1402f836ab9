"""Starts a watch's reference and its checks. Any number of processes may try at once, and one succeeds."""

from collections.abc import Mapping
from dataclasses import replace

from sluicegate.backend import Backend
from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.errors import Conflict
from sluicegate.deployments.history import current_change
from sluicegate.deployments.watches import locked_watch, period_of
from sluicegate.gates.parts.rows import fetch_parts
from sluicegate.gates.sides import stored_run
from sluicegate.gates.sides.catalog import SIDE_KINDS, SideKinds
from sluicegate.gates.sides.protocol import GateSide, Place
from sluicegate.gates.sides.sampling import paired_seed_of
from sluicegate.lanes.lifecycle import fetch
from sluicegate.specs.deployments import CHECK_BLOCK_ALPHA, CHECK_FOR_DRIFT, REFERENCE, WATCH_LABEL
from sluicegate.specs.requests import DeploymentSide, GateSpec, RetrySpec, RunSide
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session
from sluicegate.store.idempotency import RequestKey
from sluicegate.store.ids import id_at
from sluicegate.store.tables import ACTIVE, DeploymentChangeRow, DeploymentGateRow, GateRow, RunRow, WatchRow
from sluicegate.telemetry.spans import submit_span
from sluicegate_api.deploying.findings import settle_checks
from sluicegate_api.deploying.own_gates import gate_of, with_sides
from sluicegate_api.planning.gate_plan import GatePlan
from sluicegate_api.submitting.parts import plan_parts
from sluicegate_api.submitting.requests import submit_planned
from sluicegate_api.submitting.retries import retry_run
from sluicegate_api.submitting.storing import Origin, store_run

_PLAIN = ""
"""Stands for the one part of a plain gate."""


class Overtaken(Conflict):
    """Another process took the same step first, or the deployment changed."""


async def read_watch(backend: Backend, name: str) -> tuple[WatchRow, DeploymentChangeRow]:
    """With the revision that it began at."""
    async with backend.database.read() as session:
        await current_change(session, name)
        if (watch := await session.get(WatchRow, name)) is None:
            raise Conflict(f"deployment {name!r} has no reference to be checked against; give it a `watch`")
        return watch, await session.get_one(DeploymentChangeRow, (name, watch.revision))


async def locked_if_unchanged(session: Session, seen: WatchRow) -> WatchRow:
    watch = await locked_watch(session, seen.name)
    if watch is None or _progress(watch) != _progress(seen):
        raise Overtaken(f"deployment {seen.name!r} changed while its check was being planned; ask again")
    return watch


def _progress(watch: WatchRow) -> object:
    return watch.revision, watch.reference_runs, watch.checks


async def play_reference(backend: Backend, name: str) -> None:
    """On every case, unless that has begun. A gate's early stop would leave too few to see a drop."""
    seen, change = await read_watch(backend, name)
    if seen.reference_runs is not None:
        return
    plans = await plan_parts(backend, await _against_itself(backend, change, change.agent, REFERENCE))
    try:
        async with backend.database.write() as session:
            watch = await locked_if_unchanged(session, seen)
            runs = {plan.part or _PLAIN: await _store_reference(session, plan, change) for plan in plans}
            watch.reference_runs, watch.status, watch.reason = runs, "pending", None
            watch.due_at = await time_in(session) + period_of(watch)
    except Overtaken:
        return
    for run_id in runs.values():
        await backend.coordinator.start(run_id)


async def _store_reference(session: Session, planned: GatePlan, change: DeploymentChangeRow) -> str:
    agent, run_id = planned.sides[0].to_play, id_at("run", await time_in(session))
    assert planned.plan is not None and agent is not None
    with submit_span("run", run_id) as traceparent:
        await store_run(
            session, planned.plan, agent, Origin(run_id, traceparent, change.created_by), None, None
        )
    run = await fetch(session, RunRow, run_id)
    run.spec = planned.plan.run_record(agent, paired_seed_of(planned.record.policy)).stored()
    return run_id


async def check_now(backend: Backend, name: str, by: str | None, key: RequestKey | None) -> str:
    """The id of a new check, or of the one that is under way."""
    await settle_checks(backend.database)
    await play_reference(backend, name)
    seen, change = await read_watch(backend, name)
    try:
        return seen.open_gate_id or await start_check(backend, seen, change, by, key)
    except Overtaken:
        watch, _ = await read_watch(backend, name)
        if (other := watch.open_gate_id or watch.checked_gate_id) and watch.checks > seen.checks:
            return other
        raise


async def start_check(
    backend: Backend,
    seen: WatchRow,
    change: DeploymentChangeRow,
    by: str | None = None,
    key: RequestKey | None = None,
) -> str:
    if seen.reference_runs is None:
        raise Overtaken(f"deployment {seen.name!r} has just changed; ask again")
    for run_id in seen.reference_runs.values():
        await _complete_reference(backend, run_id)
    spec = await _against_itself(backend, change, {"deployment": change.name}, CHECK_FOR_DRIFT)
    if not spec.policy.paired_seeds:
        # A healthy check stops early. In one order, every check would read the same few cases.
        spec.policy = spec.policy.model_copy(update={"seed": (spec.policy.seed + seen.checks) % 2**63})
    plans = [
        replace(plan, record=plan.record.replacing(block_alpha=CHECK_BLOCK_ALPHA))
        for plan in await plan_parts(backend, spec, _standing_for_deployment(seen.reference_runs))
    ]

    async def mark(session: Session, gate_id: str) -> None:
        watch, now = await locked_if_unchanged(session, seen), await time_in(session)
        watch.open_gate_id, watch.checks = gate_id, watch.checks + 1
        if watch.due_at <= now:  # From now, so that missed periods don't pile up.
            watch.due_at = now + period_of(watch)
        session.add(DeploymentGateRow(gate_id=gate_id, deployment=watch.name, purpose="check"))
        parts = await fetch_parts(session, await fetch(session, GateRow, gate_id))
        for part, plan in zip(parts, plans, strict=True):
            part.warnings = plan.warnings  # Earlier checks of the same pair weren't tries at an approval.

    return await submit_planned(backend, spec, plans, key, by, mark)


async def _against_itself(
    backend: Backend, change: DeploymentChangeRow, baseline: object, use: str
) -> GateSpec:
    gate = await gate_of(backend, change)
    labels = gate.get("labels", {}) | {"deployment": change.name, WATCH_LABEL: use}
    # The gate's own webhook would take a healthy check for a candidate's approval.
    return await with_sides(
        gate, baseline=baseline, candidate=change.agent, reuse=None, webhook=None, labels=labels
    )


async def _complete_reference(backend: Backend, run_id: str) -> None:
    async with backend.database.read() as session:
        run = await fetch(session, RunRow, run_id)
    if run.status in (*ACTIVE, "completed"):
        return
    if Cause.model_validate(run.cause or {}).code is CauseCode.BUDGET_SPENT:
        raise Conflict(
            f"the reference, run {run_id}, spent the gate's budget before it had played every case; "
            "set the deployment's gate again with a larger one"
        )
    await retry_run(backend, run_id, RetrySpec())


def _standing_for_deployment(runs: Mapping[str, str]) -> SideKinds:
    """A request has one baseline, but each part has its own reference."""

    async def reference(session: Session, _given: DeploymentSide, place: Place) -> GateSide:
        return await stored_run.look_up(session, RunSide(run=runs[place.part or _PLAIN]), place)

    return {**SIDE_KINDS, DeploymentSide: reference}
