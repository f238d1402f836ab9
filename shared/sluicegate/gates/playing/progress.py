"""Stores what a gate has read: its evidence, its figures so far, and its verdict."""

import asyncio
import time

from sluicegate.core.causes import Failure
from sluicegate.deployments.history import apply_if_asked
from sluicegate.gates.decoys.rows import await_decoys
from sluicegate.gates.playing.openings import unlike_openings
from sluicegate.gates.playing.reader import GateReader
from sluicegate.lanes.lifecycle import end_gate
from sluicegate.lanes.state import store_evidence
from sluicegate.stats import Decision
from sluicegate.store.database import Database
from sluicegate.store.tables import ACTIVE
from sluicegate.telemetry.metrics import VERDICTS

_REPORT_SECONDS = 1.0


class GateProgress:
    def __init__(self, reader: GateReader, database: Database) -> None:
        self._reader = reader
        self._database = database
        self._next_report = time.monotonic() + _REPORT_SECONDS

    async def save(self, *, force: bool) -> None:
        """Store the evidence so far, with figures for those who are watching."""
        began = time.monotonic()
        due = began >= self._next_report
        if not self._reader.unsaved or not (due or force):
            return
        decision, seconds = await asyncio.to_thread(self._timed_decision) if due else (None, 0)
        async with self._database.write() as session:
            if (gate := await self._reader.locked_gate(session)) is not None:
                await store_evidence(session, gate.id, [*self._reader.unsaved.values()])
                if decision is not None:
                    gate.status = "running"
                    gate.decision = decision.model_dump(mode="json")
                    gate.explanation = self._reader.explanation().model_dump(mode="json")
        self._reader.unsaved.clear()
        if due:
            # Intervals take longer as the cases grow, so they are kept to a fixed share of the time.
            self._next_report = began + max(_REPORT_SECONDS, 50 * seconds)

    def _timed_decision(self) -> tuple[Decision, float]:
        began = time.thread_time()
        return self._reader.decision(), time.thread_time() - began

    async def end(self, failure: Failure | None) -> bool:
        """Returns whether it has ended the gate, which may have its decoys to wait for."""
        decision = await asyncio.to_thread(self._reader.decision)
        async with self._database.write() as session:
            if (gate := await self._reader.locked_gate(session)) is None:
                return False
            await store_evidence(session, gate.id, [*self._reader.unsaved.values()])
            if not failure:  # The advice has better figures.
                gate.reach_warning = None
                gate.warnings = [*dict.fromkeys([*gate.warnings, *await unlike_openings(session, gate)])]
            gate.decision = decision.model_dump(mode="json")
            may_ship = decision.verdict == "approve" and not failure and gate.parent_id is None
            if not (may_ship and await await_decoys(session, gate, [gate])):
                await end_gate(session, gate, "failed" if failure else "completed", failure)
                await apply_if_asked(session, gate)
            unplayed = [await side.never_begun(session) for side in self._reader.sides]
            gate.explanation = self._reader.explanation(None if failure else unplayed).model_dump(mode="json")
        if gate.verdict and gate.parent_id is None:
            VERDICTS.labels(gate.verdict).inc()
        return gate.status not in ACTIVE
