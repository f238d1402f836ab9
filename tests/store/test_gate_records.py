"""Stored specs as models."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest
from pydantic import ValidationError

from sluicegate.specs.requests import SpendingLimits
from sluicegate.store.database import Database
from sluicegate.store.tables import GateRow, RunRow
from sluicegate_migrations.upgrade import migrate
from tests.releases.record import RELEASES

RUN = {"environment": {"name": "answer", "options": {}}, "agent": {"model": "m"}, "repeats": 2}


def test_a_record_is_parsed_once_and_follows_its_column():
    run = RunRow(spec=RUN)
    assert run.record is run.record and run.record.stored() == RUN
    run.spec = run.record.with_limits(SpendingLimits(concurrency=3)).stored()
    assert (run.record.limits.concurrency, run.record.repeats, run.record.agent.model) == (3, 2, "m")


def test_work_can_be_shown_and_ended_by_a_process_that_would_refuse_its_agent():
    stored = RUN | {"agent": {"model": "m", "new": 1}, "webhook": "http://127.0.0.1:1", "newer": 2}
    record = RunRow(spec=stored).record
    assert (record.webhook, record.stored()) == (stored["webhook"], stored)
    with pytest.raises(ValidationError):
        _ = record.agent


async def test_an_old_gate_of_stored_runs_gets_their_environment(tmp_path):
    file = tmp_path / "old.db"
    file.write_bytes(gzip.decompress((RELEASES / "0.1.0/sluicegate.db.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as old, old:
        [(gate_id, spec), *_] = old.execute("SELECT id, spec FROM gates WHERE baseline_run_id IS NOT NULL")
        old.execute("UPDATE gates SET spec = json_remove(spec, '$.environment') WHERE id = ?", [gate_id])
    database = Database(f"sqlite:///{file}")
    await migrate(database)
    async with database.read() as session:
        assert (await session.get(GateRow, gate_id)).spec == json.loads(spec)
    await database.close()
