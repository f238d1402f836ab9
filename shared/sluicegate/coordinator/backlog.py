"""The work that a larger fleet could be doing now. It is read from SQL, as Redis holds only a window."""

from collections import defaultdict

from sqlmodel import col, select

from sluicegate.gates.waiting import awaits_people
from sluicegate.stats.reading import reading_plan
from sluicegate.store.database import Session
from sluicegate.store.tables import ACTIVE, GateRow, RunRow
from sluicegate.store.tallies import read_tallies


async def backlog(session: Session) -> int:
    runs = (await session.exec(select(RunRow).where(col(RunRow.status).in_(ACTIVE)))).all()
    gates = {g.id: g for g in await session.exec(select(GateRow).where(col(GateRow.status).in_(ACTIVE)))}
    tallies = await read_tallies(session, [run.id for run in runs])
    parts: dict[str | None, list[GateRow]] = defaultdict(list)
    for part in gates.values():
        parts[part.parent_id].append(part)
    lanes: dict[str, list[RunRow]] = defaultdict(list)
    for run in runs:
        lanes[run.lane_id].append(run)
    for gate_id in [gate.id for gate in gates.values() if awaits_people(gate, parts[gate.id])]:
        del gates[gate_id]
        lanes.pop(gate_id, None)
    # Ending a run or reaching a verdict takes a worker too, so a fleet mustn't scale to zero before that.
    total = len(gates.keys() - lanes.keys())
    for lane_id, driven in lanes.items():
        gate = gates.get(lane_id)
        concurrency = (gate or driven[0]).record.limits.concurrency
        bounds = [sum(tallies[run.id].unfinished for run in driven), concurrency]
        if gate is not None:
            plan = reading_plan(gate.record.policy, gate.case_count)
            per_pair = sum(len(plan.repeats(0, run.record.repeats)) for run in driven)
            read = 0 if plan.replays else gate.decided.cases_used
            bounds.append((plan.horizon(read, concurrency, per_pair) - read) * per_pair)
        total += max(1, min(bound for bound in bounds if bound is not None))
    return total
