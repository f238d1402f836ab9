"""What errored in a gate, by side and cause."""

from collections import Counter
from collections.abc import Sequence

from sqlmodel import select

from sluicegate.core.causes import Failure
from sluicegate.gates.sides.result_texts import errors_in
from sluicegate.lanes.lifecycle import MOST_CAUSES, error_causes
from sluicegate.resources.gates import RunErrors
from sluicegate.store.database import Session
from sluicegate.store.tables import GateCaseRow, GateRow
from sluicegate.store.tallies import read_tallies


async def errors_of(session: Session, gate: GateRow) -> list[RunErrors]:
    return [*await _in_results(session, gate), *await _in_runs(session, gate)]


async def _in_runs(session: Session, gate: GateRow) -> list[RunErrors]:
    judge = gate.record.pairwise.pairs_run_id if gate.record.pairwise else None
    roles = {"baseline": gate.baseline_run_id, "candidate": gate.candidate_run_id, "judge": judge}
    run_ids = {role: run_id for role, run_id in roles.items() if run_id}
    tallies = await read_tallies(session, run_ids.values())
    return [
        RunErrors(role=role, run_id=run_id, episodes=errored, causes=await error_causes(session, run_id))
        for role, run_id in run_ids.items()
        if (errored := int(tallies[run_id]["errored"]))
    ]


async def _in_results(session: Session, gate: GateRow) -> list[RunErrors]:
    if not (roles := [role for role, side in gate.record.sides.items() if side.is_results]):
        return []
    errored = select(GateCaseRow.texts).where(GateCaseRow.gate_id == gate.id, GateCaseRow.change == "errored")
    stored = [dict(texts) for texts in await session.exec(errored) if texts]
    errors = {role: [error for texts in stored for error in errors_in(texts, role)] for role in roles}
    return [
        RunErrors(role=role, run_id=None, episodes=len(messages), causes=_commonest_causes(messages))
        for role, messages in errors.items()
        if messages
    ]


def _commonest_causes(messages: Sequence[str]) -> dict[str, int]:
    """One message for each, as for a run."""
    examples: dict[str, str] = {}
    counts = Counter[str]()
    for message, episodes in sorted(Counter(messages).items()):
        example = examples.setdefault(Failure(message).group(), message)
        counts[example] += episodes
    return dict(counts.most_common(MOST_CAUSES))
