"""Failovers and poolers, which come with a provider's PostgreSQL and Redis."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import redis

from sluicegate.core.errors import Unavailable
from sluicegate.queue.jobs import Queue
from sluicegate.store.database import Database
from sluicegate_cli.servers.redis_connection import connect_redis
from tests.fleet.held_model import HeldModel
from tests.fleet.relay import Relay
from tests.fleet.rig import SLOTS, TURNS, Fleet, questions
from tests.support.cluster import Cluster
from tests.support.processes import free_port, program, wait_until
from tests.support.programs import require
from tests.support.services import PgBouncer, Postgres, Redis, unprivileged


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def fleet_on(stack, postgres, redis_server, redis_url):
    def fleet_on(url):
        cluster = stack.enter_context(Cluster(url, redis_url))
        fleet = Fleet(cluster, postgres, redis_server, stack.enter_context(HeldModel()))
        stack.callback(fleet.close)
        return fleet

    return fleet_on


def test_a_fleet_migrates_and_plays_through_pgbouncer(stack, fleet_on, postgres, database_url):
    require("pgbouncer")
    bouncer = stack.enter_context(PgBouncer(postgres))
    url = bouncer.url_for(database_url)
    with ThreadPoolExecutor() as pool:  # Every pod migrates as it starts.
        migrating = pool.submit(Cluster(url, "").__enter__)
        fleet = fleet_on(url)
        migrating.result()
    fleet.database_url = database_url
    workers = fleet.workers(2)

    run, gate = fleet.post_run(3 * SLOTS), fleet.post_gate(questions(600), candidate="weak")

    assert fleet.api.ended(gate)["verdict"] == "block"
    fleet.whole(run)
    assert fleet.api.delete(f"/runs/{run['id']}").is_success
    assert not any('"level": "error"' in process.log for process in (fleet.api_process, *workers))
    left = "SELECT (SELECT count(*) FROM pg_prepared_statements), current_setting('enable_seqscan')"
    for _ in range(3):
        asked = subprocess.run([program("psql"), "-AtXc", left, url], capture_output=True, text=True)
        assert asked.stdout == "0|on\n"


def test_the_fleet_follows_a_failover_that_leaves_its_connections_read_only(stack, fleet_on):
    old, new = stack.enter_context(Postgres()), Postgres()
    stack.callback(new.close)
    relay = stack.enter_context(Relay(old.port))
    fleet = fleet_on(f"postgresql://postgres@127.0.0.1:{relay.port}/postgres")
    [worker] = fleet.workers(1)
    hold = fleet.model.hold(lambda call: call.turn == 3)
    run = fleet.post_run(SLOTS)
    hold.reached(SLOTS)

    fleet.sql("ALTER SYSTEM SET default_transaction_read_only = on")
    fleet.sql("SELECT pg_reload_conf()")
    for process in (fleet.api_process, worker):
        wait_until(lambda process=process: "read-only" in fleet.api.get(process.url + "/readyz").text)
    hold.release()
    wait_until(lambda: "holding writes" in worker.log)
    assert fleet.read(run)["status"] == "running"
    new.folder.chmod(0o777)
    copy = [program("pg_basebackup"), "-d", old.url, "-D", "data", "--checkpoint=fast", "--no-sync"]
    subprocess.run(copy, cwd=new.folder, check=True, **unprivileged())
    (new.folder / "data" / "postgresql.auto.conf").write_text("")
    relay.target = new.start().port

    fleet.whole(run)
    fleet.whole(fleet.post_run(1))
    assert fleet.model.count() == (SLOTS + 1) * TURNS
    assert all(fleet.api.get(process.url + "/readyz").is_success for process in (fleet.api_process, worker))


async def test_of_several_hosts_the_one_that_takes_writes_is_used(postgres, database_url):
    with Postgres(settings=["default_transaction_read_only=on"]) as standby:
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{standby.port}"
        without = Database(f"postgresql://postgres@{hosts}/postgres")
        with pytest.raises(Unavailable):
            await without.check_writable()
        database = Database(f"postgresql://postgres@{hosts},127.0.0.1:{postgres.port}/postgres")
        async with database.transaction() as connection:
            assert (await connection.exec_driver_sql("SELECT inet_server_port()")).scalar() == postgres.port
        await database.close()


async def test_the_queue_leaves_a_redis_that_became_a_replica(redis_server, redis_url):
    with Redis() as old, Relay(old.port) as relay, redis.Redis("127.0.0.1", old.port) as direct:
        queue = Queue(connect_redis(f"redis://127.0.0.1:{relay.port}"))
        await queue.notify("run_1")
        direct.replicaof("127.0.0.1", redis_server.port)
        relay.target = redis_server.port
        with pytest.raises(Unavailable, match=r"read.only"):
            await queue.notify("run_2")
        await queue.notify("run_2")
        assert await queue.lead("me", 1) == (True, ["run_2"])
        await queue.redis.aclose(close_connection_pool=True)
