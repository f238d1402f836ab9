"""A host whose clock is an hour off stores and compares the same times as any other."""

import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
from arq.connections import ArqRedis
from sqlmodel import select

from sluicegate.backend import build_backend
from sluicegate.gates.showing.gates import read_gate
from sluicegate.lanes.lifecycle import settle_run
from sluicegate.settings import load_settings
from sluicegate.specs.requests import GateSpec, PruneSpec, RunSpec
from sluicegate.store import deliveries
from sluicegate.store.ids import episode_id, first_id_at, id_at
from sluicegate.store.plays.batch import Append, Batch, Begin, Ending
from sluicegate.store.tables import DeliveryRow, EpisodeRow, EventRow, GateRow, RunRow, SuiteRow
from sluicegate_api.routes.operations import prune
from sluicegate_api.submitting.requests import submit_gate, submit_run

MINUTE = timedelta(minutes=1)
AGENT = {"model": "m", "base_url": "http://127.0.0.1:1/v1"}
CASES = [{"id": "a", "input": "hi", "target": "hi"}]
RESULTS = {"results": [{"case_id": "a", "scores": {"task": 1}}]}
DECIDED_AT_ONCE = GateSpec(baseline=RESULTS, candidate=RESULTS, policy={"rule": "threshold"})


@pytest.fixture
def skew(monkeypatch):
    """Sets how many hours this process's clock is ahead. SQLite reads the system's, which stays."""
    ahead, true_ns = [0], time.time_ns

    class Skewed(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=ahead[0])

    monkeypatch.setattr(time, "time_ns", lambda: true_ns() + ahead[0] * 3600 * 10**9)
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
    for name, module in list(sys.modules.items()):
        if name.startswith("sluicegate") and vars(module).get("datetime") is datetime:
            monkeypatch.setattr(module, "datetime", Skewed)
    return lambda hours: ahead.__setitem__(0, hours)


@pytest.fixture
async def backend(database, redis_url):
    backend = build_backend(load_settings(), database, lambda: ArqRedis.from_url(redis_url))
    yield backend
    await backend.close()


async def rows_of(database, table):
    async with database.read() as session:
        return (await session.exec(select(table))).all()


async def test_every_stored_time_and_id_is_the_databases(backend, database, skew):
    began = datetime.now(UTC) - MINUTE
    skew(1)
    run_id = await submit_run(backend, RunSpec(agent=AGENT, cases=CASES), None, None)
    await submit_gate(backend, GateSpec(baseline=AGENT, candidate=AGENT, cases=CASES), None, None)
    await submit_gate(backend, DECIDED_AT_ONCE, None, None)
    skew(-1)
    episode, ending = episode_id(run_id, 0), Ending("scored", scores={"task": 1.0})
    for write in (Begin(episode, run_id, None), Append(episode, run_id, 1, [], ending)):
        async with database.transaction() as connection:
            await Batch(connection).apply([write], again=False)
    async with database.write() as session:
        await settle_run(session, run_id)
    ended, stamped = datetime.now(UTC) + MINUTE, set()
    for table in (SuiteRow, RunRow, GateRow, EpisodeRow, EventRow):
        for row in await rows_of(database, table):
            kind = row.id.partition("_")[0]
            assert first_id_at(kind, began) < row.id < first_id_at(kind, ended)
            times = {name: value for name, value in row if name.endswith("_at") and value}
            assert all(began < moment < ended for moment in times.values()), row
            stamped |= {(kind, name) for name in times}
    assert len(stamped) == 9, stamped


async def test_a_gate_from_a_host_that_is_ahead_is_still_the_earlier_one(backend, database, skew):
    skew(1)
    first = await submit_gate(backend, DECIDED_AT_ONCE, None, None)
    skew(-1)
    second = await submit_gate(backend, DECIDED_AT_ONCE, None, None)
    async with database.read() as session:
        older, newer = await read_gate(session, first), await read_gate(session, second)
    assert (older.earlier_gates, [gate.id for gate in newer.earlier_gates]) == ([], [first])
    assert any(first in warning for warning in newer.warnings)


async def test_prune_counts_age_by_the_databases_clock(backend, skew):
    await submit_gate(backend, DECIDED_AT_ONCE, None, None)
    skew(1)
    assert (await prune(PruneSpec(older_than_days=0.02), backend)).gates == 0
    skew(-1)
    assert (await prune(PruneSpec(older_than_days=1e-9), backend)).gates == 1


async def test_deliveries_fall_due_and_are_forgotten_by_the_databases_clock(backend, database, skew):
    skew(-1)
    await submit_gate(backend, DECIDED_AT_ONCE, None, None)
    skew(1)
    await deliveries.fan_out(
        database, lambda event: [DeliveryRow(event_id=event.id, url="u", secret_env="S", body="{}")]
    )
    skew(-1)
    [delivery] = await deliveries.due(database, [], [], limit=9)
    assert await deliveries.claim(database, delivery, lease=MINUTE)
    skew(1)
    assert await deliveries.waiting(database) == (False, False)
    await deliveries.failed(database, delivery, "HTTP 500", -MINUTE)
    assert await deliveries.waiting(database) == (False, True)
    await deliveries.failed(database, delivery, "HTTP 410", None)
    await deliveries.forget_given_up(database, 30 * MINUTE)
    assert len(await rows_of(database, DeliveryRow)) == 1


def test_ids_of_one_moment_are_distinct():
    moment = datetime.now(UTC)
    assert len({id_at("evt", moment) for _ in range(1000)}) == 1000
