"""Starts a run or gate again, for only what errored or never ran."""

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict, InvalidInput
from sluicegate.gates.own_runs import fetch_callers_run
from sluicegate.gates.parts.rows import fetch_parts
from sluicegate.gates.showing.gates import run_ids_of
from sluicegate.gates.sides.sampling import check_size_of_rounds
from sluicegate.lanes.lifecycle import fetch, refuse_part, reopen_gate, reopen_run
from sluicegate.lanes.state import gate_state, planned_cases, run_states
from sluicegate.runs.rescoring.catching_up import catch_up
from sluicegate.specs.records import GateRecord, Record
from sluicegate.specs.requests import GateRetrySpec, RetrySpec
from sluicegate.store.database import Session
from sluicegate.store.ids import is_gate
from sluicegate.store.tables import ACTIVE, GateRow, RunRow
from sluicegate.store.tallies import add_to_tally, read_tallies
from sluicegate_api.planning.spending import check_stored_run
from sluicegate_api.submitting.parts import share_of_limits
from sluicegate_api.submitting.requests import enqueue_gate


async def retry_run(backend: Backend, run_id: str, retry: RetrySpec) -> None:
    """One that is going already, or has nothing left, stays as it is."""
    async with backend.database.read() as session:
        run = await fetch_callers_run(session, run_id)
    record = run.record.with_limits(retry.limits)
    plays = None if run.source_run_id else "agent"
    await check_stored_run(backend, record, record.limits.max_cost_usd, plays)
    async with backend.database.write() as session:
        run = await fetch(session, RunRow, run_id, lock=True)
        if is_gate(run.lane_id) and (await gate_state(session, run.lane_id))[0] in ACTIVE:
            raise Conflict(f"gate {run.lane_id} is using run {run_id}; wait for the gate, then retry that")
        if _can_start(run, record) and run.status != "completed":
            run.spec = record.stored()
            await reopen_run(session, run, run_id, ("errored", "cancelled"))
    await backend.coordinator.start(run_id)


async def retry_gate(backend: Backend, gate_id: str, retry: GateRetrySpec) -> None:
    async with backend.database.read() as session:
        gate = await fetch(session, GateRow, gate_id)
        refuse_part(gate, "retry")
        parts = await fetch_parts(session, gate)
        runs = [await fetch(session, RunRow, id_) for part in parts for id_ in run_ids_of(part)]
        judges = [await fetch(session, RunRow, id_) for part in parts for id_ in part.record.pairwise_run_ids]
        in_rounds = [part for part in parts if part.record.policy.max_rounds]
        if retry.max_rounds is not None:
            await _check_rounds(session, in_rounds, retry.max_rounds)
    max_cost_usd = gate.record.with_limits(retry.limits).limits.max_cost_usd
    for run in runs:
        if run.status != "completed" or in_rounds:
            side = "baseline" if any(run.id == part.baseline_run_id for part in parts) else "candidate"
            await check_stored_run(backend, run.record, max_cost_usd, side)
    for run in judges:
        await check_stored_run(backend, run.record, max_cost_usd, None)
    async with backend.database.write() as session:
        await _reopen(session, await fetch(session, GateRow, gate_id, lock=True), retry)
        for part in parts:  # One side may have been scored again since the other ended.
            await catch_up(session, backend.registry, part.id)
    await enqueue_gate(backend, gate_id)


async def _check_rounds(session: Session, gates: list[GateRow], rounds: int) -> None:
    if not gates:
        raise InvalidInput("is only for a gate with the rule `rounds`", field="max_rounds")
    if rounds < (allowed := min(gate.record.policy.max_rounds or 1 for gate in gates)):
        raise InvalidInput(f"can only be raised, and is {allowed:,} already", field="max_rounds")
    for gate in gates:
        check_size_of_rounds(rounds, gate.case_count, "max_rounds")
        for side in (role for role, given in gate.record.sides.items() if given.is_results):
            cases = await planned_cases(session, gate.id, 0, gate.case_count)
            if rounds > (stored := min(len(getattr(case, f"{side}_scores")) for case in cases)):
                raise InvalidInput(f"the {side}'s results are enough for {stored:,}", field="max_rounds")


def _with_rounds(record: GateRecord, rounds: int | None) -> GateRecord:
    policy = record.policy
    if policy.max_rounds is None or rounds is None or rounds <= policy.max_rounds:
        return record
    return record.replacing(policy=policy.model_copy(update={"max_rounds": rounds}))


async def _reopen(session: Session, gate: GateRow, retry: GateRetrySpec) -> None:
    """For a locked gate. Parts whose verdict a retry couldn't change keep it."""
    if gate.override is not None:
        raise Conflict(f"gate {gate.id} was overridden, so its verdict stays as it is")
    record = gate.record.with_limits(retry.limits)
    parts = [await fetch(session, GateRow, part.id, lock=True) for part in await fetch_parts(session, gate)]
    changed = [
        _with_rounds(part.record.with_limits(share_of_limits(record)), retry.max_rounds) for part in parts
    ]
    if not _can_start(gate, changed[0] if parts[0] is gate else record):
        return
    open_parts = [(part, own) for part, own in zip(parts, changed, strict=True) if _could_change(part, own)]
    if gate.verdict and not (gate.verdict == "inconclusive" and open_parts):
        raise Conflict(f"gate {gate.id} has its verdict ({gate.verdict}), and a retry couldn't change it")
    for part, own in open_parts:
        await _reopen_part(session, part, own)
    if gate.status not in ACTIVE:  # A plain gate has been reopened as its own part.
        gate.spec = record.stored()
        await reopen_gate(session, gate)


def _could_change(part: GateRow, record: GateRecord) -> bool:
    if part.verdict is None:
        return True
    has_more_rounds = record.policy.max_rounds != part.record.policy.max_rounds
    return part.verdict == "inconclusive" and (part.decided.cases_errored > 0 or has_more_rounds)


async def _reopen_part(session: Session, gate: GateRow, record: GateRecord) -> None:
    for side, run_id in (("baseline", gate.baseline_run_id), ("candidate", gate.candidate_run_id)):
        if run_id is None and not record.sides[side].is_results:
            raise Conflict(f"the {side}'s run was deleted; start a new gate")
    gate.spec, gate.policy = record.stored(), record.policy.model_dump(mode="json")
    await _uncount_errored(session, gate)
    await reopen_gate(session, gate)


async def _uncount_errored(session: Session, gate: GateRow) -> None:
    """The gate's errored episodes are about to be played again, and count when they end."""
    run_ids = [*run_ids_of(gate), *gate.record.pairwise_run_ids]
    tallies = await read_tallies(session, [gate.id, *run_ids])
    ended = [run.id for run in (await run_states(session, run_ids)).values() if run.status not in ACTIVE]
    # A stored run's errors may be another lane's.
    if count := min(tallies[gate.id]["errored"], sum(tallies[run_id]["errored"] for run_id in ended)):
        await add_to_tally(session, gate.id, {"errored": -count})


def _can_start(row: RunRow | GateRow, record: Record) -> bool:
    if row.status in ACTIVE and record.stored() != row.record.stored():
        raise Conflict(f"{row.id} hasn't ended; cancel it first to change its limits")
    return row.status not in ACTIVE
