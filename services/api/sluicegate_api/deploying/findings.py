"""Turns a check that has ended into the watch's state, and raises the alarm."""

from sqlmodel import col, select

from sluicegate.deployments.watches import locked_watch
from sluicegate.gates.parts.rows import fetch_parts
from sluicegate.resources.watches import DriftCause
from sluicegate.store.database import Database, Session
from sluicegate.store.events import record_event
from sluicegate.store.served import ONLY_MODEL, OTHERS, SERVED, commonest
from sluicegate.store.tables import ACTIVE, DeploymentGateRow, GateRow, WatchRow
from sluicegate.store.tallies import read_tally
from sluicegate.wording.verdicts import drift_reason

_STATUSES = {"approve": "healthy", "inconclusive": "inconclusive"}


async def settle_checks(database: Database) -> None:
    """Readers call it too, so that whoever has seen a check end finds its outcome."""
    ended = select(WatchRow.name).where(
        WatchRow.open_gate_id == GateRow.id, col(GateRow.status).not_in(ACTIVE)
    )
    async with database.read() as session:
        names = (await session.exec(ended)).all()
    for name in names:
        async with database.write() as session:
            watch = await locked_watch(session, name)
            gate = await session.get(GateRow, watch.open_gate_id) if watch and watch.open_gate_id else None
            if watch and gate and gate.status not in ACTIVE:
                await _settle(session, watch, gate)


async def _settle(session: Session, watch: WatchRow, gate: GateRow) -> None:
    found: dict[DriftCause, str | None] = {}
    if change := await _change_of_model(session, gate):
        found["served_model"] = change
    if gate.verdict == "block":
        found["block"] = drift_reason("block", gate.decided.reason)
    watch.open_gate_id, watch.checked_gate_id, watch.checked_at = None, gate.id, gate.finished_at
    if found:
        watch.status, watch.reason = "drifted", " ".join(filter(None, found.values()))
    else:
        watch.status = _STATUSES.get(gate.verdict or "", "failed")
        watch.reason = drift_reason(gate.verdict, gate.decided.reason) if gate.verdict else gate.error
    (await session.get_one(DeploymentGateRow, gate.id)).outcome = watch.status
    if watch.status == "healthy":
        watch.causes = []
    elif news := [cause for cause in found if cause not in watch.causes]:
        watch.causes = [*watch.causes, *news]
        told = {"name": watch.name, "revision": watch.revision, "gate_id": gate.id}
        await record_event(session, "deployment.drifted", told | {"causes": [*found], "reason": watch.reason})


async def _change_of_model(session: Session, gate: GateRow) -> str | None:
    """A name that the reference never saw. A provider may serve several, so a missing one is no news."""
    for part in await fetch_parts(session, gate):
        reference = await read_tally(session, part.baseline_run_id or "")
        fresh = await read_tally(session, part.candidate_run_id or "")
        for prefix in (SERVED, ONLY_MODEL):
            before, now = commonest(reference, prefix), commonest(fresh, prefix)
            new = [name for name in now if name not in before]
            if new and before and OTHERS not in before:
                return f"The served model changed from {next(iter(before))!r} to {new[0]!r}."
    return None
