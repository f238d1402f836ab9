"""Redis, PostgreSQL and the API going away."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.fleet.rig import QUEUE, SLOTS, TURNS, frozen, questions
from tests.support.cluster import classic_cases
from tests.support.processes import wait_until

LEASE = {"SLUICEGATE_LEASE_SECONDS": "4"}


def test_a_run_keeps_its_concurrency_and_its_calls_when_redis_restarts_empty(fleet, model):
    fleet.workers(2)
    hold = model.hold(lambda call: call.turn == 3)
    run = fleet.post_run(30, limits={"concurrency": SLOTS + 2})
    hold.reached(SLOTS + 2)
    fleet.redis_server.restart()
    wait_until(lambda: fleet.redis.zcard(f"{QUEUE}ready:{run['id']}"))
    wait_until(lambda: "" not in fleet.holders())
    hold.release()

    fleet.whole(run)

    assert (model.count(), model.peak_in_flight) == (30 * TURNS, SLOTS + 2)


def test_workers_play_on_without_redis_and_a_run_posted_meanwhile_waits(fleet, model):
    worker, _ = fleet.workers(2)
    hold = model.hold(lambda call: call.turn == 3)
    before = fleet.post_run(4)
    hold.reached(4)
    fleet.redis_server.stop()
    meanwhile = fleet.post_run(4)
    hold.release()

    wait_until(lambda: fleet.read(before)["counts"]["scored"] == 4)
    wait_until(lambda: "Redis" in fleet.api.get(worker.url + "/readyz").text)
    assert fleet.api.get(worker.url + "/healthz").is_success
    assert fleet.read(meanwhile)["status"] == "queued"
    # Nothing has ended the first run yet, so it still asks for a worker.
    assert fleet.api.read("/backlog")["episodes"] == 4 + 1
    fleet.redis_server.start()
    fleet.whole(before)
    fleet.whole(meanwhile)
    assert model.count() == 8 * TURNS


def test_replies_wait_for_postgresql_to_restart(fleet, model):
    workers = fleet.workers(2)
    hold = model.hold(lambda call: call.turn == 3)
    run = fleet.post_run(3 * SLOTS, limits={"max_total_tokens": 10**9})
    hold.reached(2 * SLOTS)
    fleet.postgres.stop()
    hold.release()
    wait_until(lambda: all("holding writes" in worker.log for worker in workers))
    assert fleet.api.get(f"/runs/{run['id']}").status_code == 503
    assert max(call.turn for call in model.calls) == 3
    fleet.postgres.start()

    fleet.whole(run)

    assert model.count() == 3 * SLOTS * TURNS


def test_the_apis_first_requests_after_postgresql_restarts_succeed(fleet):
    def statuses():
        with ThreadPoolExecutor(8) as pool:
            return set(pool.map(lambda _: fleet.api.get("/runs").status_code, range(16)))

    assert statuses() == {200}
    fleet.postgres.restart()
    assert statuses() == {200}


def test_a_run_is_played_when_the_api_dies_between_its_commit_and_its_enqueue(fleet, model):
    fleet.workers(2)
    body = {"agent": model.agent(), "cases": classic_cases(4)}

    def post():
        return fleet.api.post("/runs", json=body, headers={"Idempotency-Key": "only-once"})

    with ThreadPoolExecutor() as pool, frozen(fleet.redis_server):
        request = pool.submit(post)
        [run] = wait_until(lambda: fleet.sql("SELECT id FROM runs WHERE status = 'queued'"))
        fleet.api_process.kill()
        with pytest.raises(httpx.TransportError):
            request.result()
    wait_until(lambda: model.count() == 4 * TURNS)
    fleet.api_process.start()

    assert post().json()["id"] == fleet.whole(run)["id"]
    assert model.count() == 4 * TURNS


def test_leases_outlast_a_redis_that_was_itself_away(fleet, model):
    fleet.workers(2, **LEASE)
    hold = model.hold(lambda call: call.turn == 3)
    run = fleet.post_run(SLOTS + 4)
    hold.reached(SLOTS + 4)
    with frozen(fleet.redis_server):
        time.sleep(4.5)
    wait_until(lambda: len(fleet.holders()) == SLOTS + 4)
    hold.release()

    fleet.whole(run)

    assert model.count() == (SLOTS + 4) * TURNS


def test_a_gate_reaches_the_same_verdict_after_everything_restarts(fleet, model):
    workers = fleet.workers(2, **LEASE)
    calm = fleet.api.ended(fleet.post_gate(questions(300), candidate="weak"))
    fleet.wait_until_idle()
    model.reset()
    hold = model.hold(lambda call: len(model.calls) > calm["cases_used"])
    gate = fleet.post_gate(questions(300), candidate="weak")
    hold.reached(1)
    for process in (*workers, fleet.api_process):
        process.kill()
    hold.release()
    fleet.redis_server.restart()
    fleet.postgres.restart()
    fleet.api_process.start()
    assert fleet.read(gate)["verdict"] is None
    fleet.workers(1, **LEASE)

    gate = fleet.api.ended(gate)

    fleet.wait_until_idle()
    assert (calm["verdict"], calm["cases_used"] < 300) == ("block", True)
    for field in ("verdict", "reason", "cases_used", "signals", "changes"):
        assert gate[field] == calm[field]
    runs = [fleet.audited({"id": gate[f"{side}_run_id"]}) for side in ("baseline", "candidate")]
    stored = fleet.read(gate)["usage"]["calls"]
    assert stored == sum(run["usage"]["calls"] for run in runs)
    assert 1 <= len(model.calls) - stored <= 2 * SLOTS
