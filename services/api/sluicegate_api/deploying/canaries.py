"""A canary's pods change behind one address, so a gate holds only while the controller asks about them."""

from datetime import timedelta

from sqlmodel import col, select

from sluicegate.backend import Backend
from sluicegate.core.causes import Cause, CauseCode, Failure
from sluicegate.gates.parts.rows import end_whole, fetch_parts
from sluicegate.gates.reuse.starting_over import play_candidate_again
from sluicegate.lanes.lifecycle import fetch
from sluicegate.lanes.tries import hold
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session
from sluicegate.store.tables import ACTIVE, CanaryRow, GateRow
from sluicegate_api.submitting.requests import enqueue_gate

LONGEST_SILENCE = timedelta(minutes=2)
"""Argo asks every 30 seconds. When a rollout is aborted it stops, and the stable pods take the address."""


async def note_asking(backend: Backend, gate_id: str, longest_silence: timedelta | None) -> None:
    """The controller has asked about this gate's version, so that is what its canary serves now."""
    async with backend.database.write() as session:
        if (own := await session.get(CanaryRow, gate_id)) is None:
            return
        unanswered = select(CanaryRow).where(CanaryRow.name == own.name, CanaryRow.state != "answered")
        locking = unanswered.order_by(col(CanaryRow.gate_id)).with_for_update()
        rows = (await session.exec(locking.execution_options(populate_existing=True))).all()
        gone = [row for row in rows if row.state == "asking" and row.version != own.version]
        for row in gone:
            await _give_up(session, row, f"its canary was replaced by version {own.version}")
        now = await time_in(session)
        if own.state == "asking" and longest_silence and now - own.asked_at > longest_silence:
            await _give_up(
                session, own, "its controller stopped asking, so the canary may have been replaced"
            )
        gate = await fetch(session, GateRow, gate_id, lock=True)
        is_back = own.state == "replaced" and gate.verdict in (None, "approve") and gate.override is None
        if is_back:
            await play_candidate_again(session, gate, await fetch_parts(session, gate))
        own.state, own.asked_at = "answered" if gate.verdict else "asking", now
    for row in gone:
        await backend.coordinator.notify(row.gate_id)
    if is_back:
        await enqueue_gate(backend, gate_id)


async def _give_up(session: Session, row: CanaryRow, why: str) -> None:
    """A block stays one: pods that come back get no second try."""
    gate = await fetch(session, GateRow, row.gate_id, lock=True)
    row.state = "replaced"
    if gate.verdict in (None, "approve"):
        hold(gate, why)
    if gate.status in ACTIVE:
        await end_whole(session, gate, "cancelled", Failure(why, Cause(code=CauseCode.CANCELLED)))
