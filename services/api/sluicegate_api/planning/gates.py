"""From a request to a stored gate."""

import asyncio

from sluicegate.backend import Backend
from sluicegate.core.values import JsonObject
from sluicegate.resources import Estimate
from sluicegate.scoring_plan import most_judge_calls
from sluicegate.specs.requests import GateSpec, RunSpec
from sluicegate.store.bulk import insert_rows
from sluicegate.store.clock import time_at, time_in
from sluicegate.store.database import Session
from sluicegate.store.gates import earlier_gates
from sluicegate.store.idempotency import RequestKey, earlier_result, write_once
from sluicegate.store.ids import id_at
from sluicegate.store.rescorings import inherit_errors
from sluicegate.store.runs import add_run
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import GateCaseRow, GateRow
from sluicegate.store.tallies import read_tally
from sluicegate.telemetry.spans import submit_span
from sluicegate_api.planning.gate_plan import GatePlan, plan_gate

_CASES_READ_IN_A_REQUEST = 2000


async def estimate_gate(backend: Backend, spec: GateSpec) -> Estimate:
    planned = await plan_gate(backend, spec)
    episodes = calls = 0
    if (plan := planned.plan) is not None:
        players = sum(side.player is not None for side in planned.sides)
        episodes, calls = players * plan.episode_count, players * await asyncio.to_thread(plan.most_calls)
    async with backend.database.read() as session:
        for run in {side.run.id: side.run for side in planned.sides if side.run}.values():
            tally, stored = await read_tally(session, run.id), RunSpec.model_validate(run.spec)
            missing = tally.unfinished + int(tally["cancelled"])
            turns = 1 if run.environment == "answer" else stored.limits.max_turns
            episodes, calls = episodes + missing, calls + missing * (turns + most_judge_calls(stored.scorers))
        warnings = await _warnings(session, planned, _fingerprint(planned))
    return Estimate(
        cases=len(planned.tags),
        max_episodes=episodes,
        max_calls=calls,
        approval_within_reach=planned.out_of_reach is None,
        warnings=warnings,
    )


async def submit_gate(backend: Backend, spec: GateSpec, key: RequestKey | None, by: str | None) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    planned, gate_id = await plan_gate(backend, spec), id_at("gate", await time_at(backend.database))
    fingerprint = await asyncio.to_thread(_fingerprint, planned)
    baseline, candidate = planned.sides

    async def store(session: Session) -> str:
        run_ids = await _store_runs(session, planned, gate_id, traceparent, by)
        gate = GateRow(
            id=gate_id,
            spec=_stored_spec(spec, planned),
            labels=spec.labels,
            warnings=await _warnings(session, planned, fingerprint),
            policy=planned.policy.model_dump(mode="json"),
            baseline_name=baseline.name,
            candidate_name=candidate.name,
            baseline_run_id=run_ids[0],
            candidate_run_id=run_ids[1],
            candidate_agent=candidate.agent,
            case_count=len(planned.tags),
            fingerprint=fingerprint,
            deployment=baseline.deployment.name if baseline.deployment else None,
            deployment_revision=baseline.deployment.revision if baseline.deployment else None,
            traceparent=traceparent,
            created_by=by,
        )
        session.add(gate)
        rows = (
            {"gate_id": gate_id, "position": position, "case_id": case_id, "tags": tags}
            | {
                f"{side.role}_scores": side.results and side.results.repeats[case_id]
                for side in planned.sides
            }
            for position, (case_id, tags) in enumerate(planned.tags.items())
        )
        await insert_rows(session, GateCaseRow, rows)
        return gate_id

    with submit_span("gate", gate_id) as traceparent:
        stored_id = await write_once(backend.database, key, store)
        await start_gate(backend, stored_id, len(planned.tags))
    return stored_id


async def start_gate(backend: Backend, gate_id: str, case_count: int) -> None:
    """Reading a large gate's stored scores is left to a worker, so that its caller isn't kept waiting."""
    if case_count <= _CASES_READ_IN_A_REQUEST:
        await backend.coordinator.start(gate_id)
    else:
        await backend.coordinator.notify(gate_id)


async def _store_runs(
    session: Session, planned: GatePlan, gate_id: str, traceparent: str, by: str | None
) -> list[str | None]:
    """Each side's run id. A side that has yet to play gets a new run, in the gate's order."""
    plan, run_ids = planned.plan, list[str | None]()
    suite_id = await plan.case_set.stored(session) if plan else ""
    for side in planned.sides:
        run = side.run
        if side.rematch:
            copy_id = await side.rematch.store_copy(session, gate_id, traceparent, by)
            await inherit_errors(session, copy_id, side.rematch.run.id)
            run_ids.append(copy_id)
            continue
        if plan and side.player:
            run_id = id_at("run", await time_in(session))
            run = plan.run_row(side.player, run_id=run_id, suite_id=suite_id, traceparent=traceparent, by=by)
            run.gate_id = run.lane_id = gate_id
            run.spec["webhook"] = None  # The caller asked to hear of the gate.
            await add_run(session, run, planned.tags)
        run_ids.append(run.id if run else None)
    return run_ids


def _stored_spec(spec: GateSpec, planned: GatePlan) -> JsonObject:
    given = spec.model_dump(mode="json", include={"limits", "labels", "webhook"})
    sides = {side.role: side.spec for side in planned.sides}
    workload = planned.plan.spec() if planned.plan else given | {"environment": planned.environment}
    return {**workload, **sides, "policy": planned.policy.model_dump(mode="json")}


def _fingerprint(planned: GatePlan) -> str:
    return digest_of([planned.cases_digest, *(side.identity() for side in planned.sides)])


async def _warnings(session: Session, planned: GatePlan, fingerprint: str) -> list[str]:
    decided = [g for g in await earlier_gates(session, fingerprint, planned.environment) if g.verdict]
    if not decided:
        return planned.warnings
    listed = ", ".join(f"{gate.id} ({gate.verdict})" for gate in decided[:3])
    again = f"This pair was gated before: {listed}. Trying until one approves voids the error rate."
    return [*planned.warnings, again]
