"""What a process says about itself when it can't work."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
from arq.connections import ArqRedis

from sluicegate.backend import build_backend
from sluicegate.settings import Settings
from sluicegate.store.database import Database
from sluicegate.store.schema import REVISION
from sluicegate_worker import service
from sluicegate_worker.runtime.probes import serving_probes
from tests.fleet.rig import TURNS, frozen
from tests.support.cluster import Api, Cluster, classic_cases
from tests.support.processes import wait_until
from tests.support.services import Redis


def test_processes_wait_unready_for_a_database_that_they_know(fleet):
    url = f"{fleet.postgres.url}_later"
    with Redis() as redis_server, Cluster(fleet.database_url, redis_server.url) as cluster:

        def start(command):
            return cluster.start(command, probe="/healthz", SLUICEGATE_DATABASE_URL=url)

        def both_say(cause):
            for process in processes:
                wait_until(
                    lambda process=process: cause in httpx.get(process.url + "/readyz", trust_env=False).text
                )
                assert httpx.get(process.url + "/readyz", trust_env=False).status_code == 503
                assert cause in process.log

        with ThreadPoolExecutor() as pool:
            processes = list(pool.map(start, ("api", "worker")))
        both_say("can't be used")
        fleet.sql("CREATE DATABASE postgres_later")
        both_say("no tables yet; run `sluicegate migrate`")
        fleet.sql("CREATE TABLE alembic_version AS SELECT '9999'::varchar(32) AS version_num", url=url)
        both_say("upgrade sluicegate")
        with Api(processes[0].url) as api:
            assert api.post("/runs", json={"agent": "scripted/careful"}).status_code == 503
            fleet.sql("DROP TABLE alembic_version", url=url)
            with Cluster(url, redis_server.url):
                assert api.run(agent="scripted/careful", cases=classic_cases(1))["status"] == "completed"


def test_a_worker_hands_its_episodes_back_when_the_schema_moves_on(fleet, model):
    [worker] = fleet.workers(1)
    hold = model.hold(lambda call: call.turn == 2)
    run = fleet.post_run(4)
    hold.reached(4)
    fleet.sql("UPDATE alembic_version SET version_num = '9999'")
    try:
        wait_until(lambda: "draining" in worker.log)
        hold.release()
        wait_until(lambda: "upgrade sluicegate" in worker.log)
        assert len(fleet.sql("SELECT FROM episodes WHERE run_id = $1 AND status = 'pending'", run["id"])) == 4
        assert fleet.api.get(worker.url + "/healthz").is_success
    finally:
        fleet.sql("UPDATE alembic_version SET version_num = $1", REVISION)

    fleet.whole(run)

    assert model.count() == 4 * TURNS


async def test_liveness_follows_the_poll_loop(fleet, monkeypatch):
    monkeypatch.setattr(service, "_SILENT_POLL_SECONDS", 1)

    async def answers(status):
        async with asyncio.timeout(30), httpx.AsyncClient(trust_env=False) as client:
            while (reply := await client.get(f"http://127.0.0.1:{port}/healthz")).status_code != status:
                await asyncio.sleep(0.05)
        return reply.json()

    with Redis() as redis_server, socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        # Without the usual timeouts, a frozen Redis stops the poll loop and nothing else.
        backend = build_backend(
            Settings(), Database(fleet.database_url), lambda: ArqRedis.from_url(redis_server.url)
        )
        worker = service.WorkerService(backend, concurrency=1)
        async with serving_probes(worker, backend, listener):
            running = asyncio.create_task(worker.run())
            await answers(200)
            with frozen(redis_server):
                assert (await answers(503))["detail"] == "the poll loop has stopped"
            await answers(200)
            worker.stop()
            await running
        await backend.close()
