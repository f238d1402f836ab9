"""Starts a run or gate again, for only what errored or never ran."""

import asyncio

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict, InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.specs.requests import GateRetrySpec, RetrySpec
from sluicegate.store.database import Session
from sluicegate.store.gates import gate_reading, run_ids_of
from sluicegate.store.ids import is_gate
from sluicegate.store.judging import refuse_judging
from sluicegate.store.lanes import gate_state, planned_cases, run_states
from sluicegate.store.lifecycle import fetch, judging_run_ids, reopen_gate, reopen_run
from sluicegate.store.parts import parts_of, refuse_part
from sluicegate.store.tables import ACTIVE, GateRow, RunRow
from sluicegate.store.tallies import add_to_tally, read_tallies
from sluicegate_api.planning.old_matches import Rematch, old_matches, plan_rematch
from sluicegate_api.planning.parts import share_of_limits
from sluicegate_api.planning.sampling import check_size_of_rounds
from sluicegate_api.planning.spending import check_stored_run
from sluicegate_api.planning.storing import Origin, store_rematch
from sluicegate_api.planning.submitting import enqueue_gate
from sluicegate_api.planning.validating import CaseSet


async def retry_run(backend: Backend, run_id: str, retry: RetrySpec) -> None:
    """One that is going already, or has nothing left, stays as it is."""
    async with backend.database.read() as session:
        run = await fetch(session, RunRow, run_id)
    refuse_judging(run)
    spec = _with_limits(run.spec, retry)
    plays = None if run.source_run_id else "agent"
    await check_stored_run(backend, spec, spec["limits"]["max_cost_usd"], plays)
    rematch = await _rematch(backend, run) if run.status != "completed" else None
    async with backend.database.write() as session:
        run = await fetch(session, RunRow, run_id, lock=True)
        if is_gate(run.lane_id) and (await gate_state(session, run.lane_id))[0] in ACTIVE:
            raise Conflict(f"gate {run.lane_id} is using run {run_id}; wait for the gate, then retry that")
        if _can_start(run, spec) and run.status != "completed":
            run.spec = spec
            statuses = ["errored", "cancelled"]
            if rematch and run.score_sources != rematch.score_sources:
                if reader := await gate_reading(session, run_id):
                    raise Conflict(f"gate {reader} is reading run {run_id}; cancel the gate, then retry that")
                run.score_sources, run.warnings = rematch.score_sources, [*run.warnings, rematch.warning]
                statuses.append("scored")
            await reopen_run(session, run, run_id, statuses)
    await backend.coordinator.start(run_id)


async def retry_gate(backend: Backend, gate_id: str, retry: GateRetrySpec) -> None:
    async with backend.database.read() as session:
        gate = await fetch(session, GateRow, gate_id)
        refuse_part(gate, "retry")
        playing = [*(await parts_of(session, [gate]))[gate.id].values()] or [gate]
        runs = [await fetch(session, RunRow, run_id) for each in playing for run_id in run_ids_of(each)]
        judges = [await fetch(session, RunRow, id_) for each in playing for id_ in judging_run_ids(each)]
        in_rounds = [each for each in playing if each.policy["rule"] == "rounds"]
        if retry.max_rounds is not None:
            await _check_rounds(session, in_rounds, retry.max_rounds)
    spec = _with_rounds(_with_limits(gate.spec, retry), retry)
    for run in runs:
        if run.status != "completed" or in_rounds:
            side = "baseline" if any(run.id == each.baseline_run_id for each in playing) else "candidate"
            await check_stored_run(backend, run.spec, spec["limits"]["max_cost_usd"], side)
    for run in judges:
        await check_stored_run(backend, run.spec, spec["limits"]["max_cost_usd"], None)
    rematches = [rematch for run in runs if (rematch := await _rematch(backend, run))]
    async with backend.database.write() as session:
        gate = await fetch(session, GateRow, gate_id, lock=True)
        await (
            _reopen_parts(session, gate, retry)
            if "parts" in spec
            else _reopen(session, gate, spec, rematches)
        )
    await enqueue_gate(backend, gate_id)


async def _check_rounds(session: Session, gates: list[GateRow], rounds: int) -> None:
    if not gates:
        raise InvalidInput("is only for a gate with the rule `rounds`", field="max_rounds")
    if rounds < (allowed := min(gate.policy["max_rounds"] for gate in gates)):
        raise InvalidInput(f"can only be raised, and is {allowed:,} already", field="max_rounds")
    for gate in gates:
        check_size_of_rounds(rounds, gate.case_count, "max_rounds")
        for side in (role for role in ("baseline", "candidate") if "results" in gate.spec[role]):
            cases = await planned_cases(session, gate.id, 0, gate.case_count)
            if rounds > (stored := min(len(getattr(case, f"{side}_scores")) for case in cases)):
                raise InvalidInput(f"the {side}'s results are enough for {stored:,}", field="max_rounds")


def _with_rounds(spec: JsonObject, retry: GateRetrySpec) -> JsonObject:
    policy = spec["policy"]
    if "parts" in spec or policy["rule"] != "rounds":
        return spec
    return {**spec, "policy": {**policy, "max_rounds": max(policy["max_rounds"], retry.max_rounds or 0)}}


async def _reopen_parts(session: Session, whole: GateRow, retry: GateRetrySpec) -> None:
    """Parts whose verdict a retry couldn't change keep it."""
    spec = _with_limits(whole.spec, retry)
    if not _can_start(whole, spec):
        return
    parts = (await parts_of(session, [whole]))[whole.id].values()
    for part in parts if whole.verdict in (None, "inconclusive") else ():
        part = await fetch(session, GateRow, part.id, lock=True)
        own = _with_rounds(_with_limits(part.spec, retry), retry)
        own["limits"] |= share_of_limits(spec["limits"], len(parts))
        try:
            await _reopen(session, part, own, [])
        except Conflict:
            if part.verdict is None:
                raise
    if not any(part.status in ACTIVE for part in parts) and whole.verdict:
        raise Conflict(f"gate {whole.id} has its verdict ({whole.verdict}), and a retry couldn't change it")
    whole.spec = spec
    await reopen_gate(session, whole)


async def _rematch(backend: Backend, run: RunRow) -> Rematch | None:
    if not old_matches(backend.registry, run):
        return None
    async with backend.database.read() as session:
        case_set = await CaseSet.of_suite(session, run.suite_id)
    return await asyncio.to_thread(plan_rematch, backend.registry, run, case_set, None)


async def _reopen(session: Session, gate: GateRow, spec: JsonObject, rematches: list[Rematch]) -> None:
    if not _can_start(gate, spec):
        return
    has_errors = bool((gate.decision or {}).get("cases_errored"))
    has_more_rounds = spec["policy"].get("max_rounds") != gate.policy.get("max_rounds")
    if gate.verdict is not None and not (gate.verdict == "inconclusive" and (has_errors or has_more_rounds)):
        raise Conflict(f"gate {gate.id} has its verdict ({gate.verdict}), and a retry couldn't change it")
    for side, run_id in (("baseline", gate.baseline_run_id), ("candidate", gate.candidate_run_id)):
        if run_id is None and "results" not in gate.spec[side]:
            raise Conflict(f"the {side}'s run was deleted; start a new gate")
    gate.spec, gate.policy = spec, spec["policy"]
    for rematch in rematches:
        for side in ("baseline_run_id", "candidate_run_id"):
            if getattr(gate, side) == rematch.run.id:
                origin = Origin(gate.id, gate.traceparent, gate.created_by)
                setattr(gate, side, await store_rematch(session, rematch, origin))
        gate.warnings = [*gate.warnings, rematch.warning]
    await _uncount_errored(session, gate)
    await reopen_gate(session, gate)


async def _uncount_errored(session: Session, gate: GateRow) -> None:
    """The gate's errored episodes are about to be played again, and count when they end."""
    run_ids = [*run_ids_of(gate), *judging_run_ids(gate)]
    tallies = await read_tallies(session, [gate.id, *run_ids])
    ended = [run.id for run in (await run_states(session, run_ids)).values() if run.status not in ACTIVE]
    # A stored run's errors may be another lane's.
    if count := min(tallies[gate.id]["errored"], sum(tallies[run_id]["errored"] for run_id in ended)):
        await add_to_tally(session, gate.id, {"errored": -count})


def _can_start(row: RunRow | GateRow, spec: JsonObject) -> bool:
    if row.status in ACTIVE and spec != row.spec:
        raise Conflict(f"{row.id} hasn't ended; cancel it first to change its limits")
    return row.status not in ACTIVE


def _with_limits(spec: JsonObject, retry: RetrySpec) -> JsonObject:
    return {**spec, "limits": {**spec["limits"], **retry.limits.model_dump(exclude_unset=True)}}
