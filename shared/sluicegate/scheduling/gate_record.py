"""Stores what a gate has read: its evidence, its figures so far, and its verdict."""

import asyncio
import time

from sluicegate.core.gate import Decision
from sluicegate.core.gate.reach import OUT_OF_REACH
from sluicegate.scheduling.gate_reader import GateReader
from sluicegate.store.database import Database
from sluicegate.store.lanes import count_never_begun, store_evidence
from sluicegate.store.lifecycle import end_gate
from sluicegate.store.openings import unlike_openings
from sluicegate.telemetry.metrics import VERDICTS

_REPORT_SECONDS = 1.0


class GateRecord:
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

    async def end(self, failure: str | None) -> None:
        decision = await asyncio.to_thread(self._reader.decision)
        async with self._database.write() as session:
            if (gate := await self._reader.locked_gate(session)) is None:
                return
            await store_evidence(session, gate.id, [*self._reader.unsaved.values()])
            if not failure:  # The advice has better figures.
                gate.warnings = [warning for warning in gate.warnings if not warning.startswith(OUT_OF_REACH)]
                gate.warnings = [*dict.fromkeys([*gate.warnings, *await unlike_openings(session, gate)])]
            gate.decision = decision.model_dump(mode="json")
            await end_gate(session, gate, "failed" if failure else "completed", failure)
            unplayed = [
                await count_never_begun(session, run_id) if run_id else 0 for run_id in self._reader.run_ids
            ]
            gate.explanation = self._reader.explanation(None if failure else unplayed).model_dump(mode="json")
        if not failure and gate.parent_id is None:
            VERDICTS.labels(decision.verdict).inc()
