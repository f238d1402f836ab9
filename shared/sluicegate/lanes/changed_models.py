"""Notices that the model behind a candidate's name was replaced while its gate was reading it."""

from collections.abc import Sequence

from sqlmodel import col, select

from sluicegate.store.database import Session, among
from sluicegate.store.served import ONLY_MODEL, SERVED, commonest
from sluicegate.store.tables import DeploymentGateRow, EpisodeRow, GateRow
from sluicegate.store.tallies import read_tallies


async def change_of_candidate(session: Session, gate: GateRow) -> str | None:
    """In a deployment's own gate. Its approval would be for a model that is gone, or one hardly tried."""
    own = await session.get(DeploymentGateRow, gate.id)
    if own is None or own.purpose == "check":
        return None
    is_part = (col(GateRow.id) == gate.id) | (col(GateRow.parent_id) == gate.id)
    run_ids = [*filter(None, await session.exec(select(GateRow.candidate_run_id).where(is_part)))]
    tallies = (await read_tallies(session, run_ids)).values()
    for prefix in (SERVED, ONLY_MODEL):
        if len({name for tally in tallies for name in commonest(tally, prefix)}) < 2:
            continue
        played = among(session, EpisodeRow.run_id, run_ids), EpisodeRow.status == "scored"
        usages = await session.exec(
            select(EpisodeRow.usage).where(*played).order_by(col(EpisodeRow.played_at))
        )
        names = [name for usage in usages for name in commonest(usage or {}, prefix)]
        if gives_way(names):
            return f"the candidate's model changed from {names[0]!r} to {names[-1]!r} while it was played"
    return None


def gives_way(names: Sequence[str]) -> bool:
    """Whether the first is gone by the end, or the last is new. A provider may serve a steady mix."""
    if not names or names[0] == names[-1]:
        return False
    third = max(len(names) // 3, 1)
    return names[0] not in names[-third:] or names[-1] not in names[:third]
