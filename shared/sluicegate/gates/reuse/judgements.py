"""Points a gate's own runs at what the same judge answered in earlier checks.

A worker takes an answer over only if the judge would be shown the same again.
"""

from collections.abc import Sequence

from sqlmodel import col, select

from sluicegate.store.database import Session, among
from sluicegate.store.tables import EpisodeRow, GateRow, RunRow


async def earlier_judgements(session: Session, gate: GateRow, run: RunRow) -> dict[tuple[str, int], str]:
    """The `source_ids` for a run of the gate's own that is about to be stored."""
    if not (checks := await _earlier_checks(session, gate)):
        return {}
    same_work = select(RunRow).where(among(session, RunRow.gate_id, checks), RunRow.judging == run.judging)
    found: dict[tuple[str, int], str] = {}
    for earlier in (await session.exec(same_work.order_by(col(RunRow.id)))).all():
        if (earlier.record.scorers_json, earlier.score_sources) == (
            run.record.scorers_json,
            run.score_sources,
        ):
            episodes = select(EpisodeRow.case_id, EpisodeRow.repeat, EpisodeRow.id).where(
                EpisodeRow.run_id == earlier.id, EpisodeRow.status == "scored"
            )
            found |= {(case_id, repeat): id_ for case_id, repeat, id_ in await session.exec(episodes)}
    return found


async def _earlier_checks(session: Session, gate: GateRow) -> Sequence[str]:
    """A gate with parts has one run of decoys for them all."""
    if not gate.record.parts:
        return gate.record.earlier_checks
    parts = [await session.get_one(GateRow, part_id) for part_id in gate.record.parts.values()]
    of_parts = {check for part in parts for check in part.record.earlier_checks}
    wholes = await session.exec(select(GateRow.parent_id).where(among(session, GateRow.id, of_parts)))
    return [*filter(None, wholes)]
