"""Episodes are arq's jobs: its own tools show them, and its own loop and runner play them."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import arq.worker
import pytest
from arq import Worker
from arq.connections import ArqRedis, RedisSettings
from arq.jobs import Job as ArqJob
from arq.jobs import JobStatus
from arq.worker import async_check_health

from sluicegate.queue.jobs import EVERY_LANE, Depth, Job, Queue, Room
from sluicegate_cli.servers.redis_connection import connect_redis
from sluicegate_worker.runtime.leased_worker import LeasedWorker, cancel_all
from tests.fleet.rig import TURNS, questions

JOB = Job("lane", "run", "episode")


@pytest.fixture
async def queue(redis_url):
    queue = Queue(connect_redis(redis_url))
    await queue.offer(JOB.lane_id, None, [(0, JOB)])
    yield queue
    await queue.redis.aclose(close_connection_pool=True)


@asynccontextmanager
async def working(queue, play):
    worker = LeasedWorker(queue, play, concurrency=1, lease_seconds=600)
    running = asyncio.create_task(worker.async_run())
    try:
        yield worker
    finally:
        await cancel_all([running])


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def seen_by_arq(url, episode_ids):
    """The episodes' jobs, their statuses and the health check's exit code, with none of our code."""

    async def look():
        redis = ArqRedis.from_url(url)
        statuses = [await ArqJob(id_, redis).status() for id_ in episode_ids]
        jobs = [await ArqJob(id_, redis, _deserializer=json.loads).info() for id_ in episode_ids]
        await redis.aclose(close_connection_pool=True)
        return jobs, statuses, await async_check_health(RedisSettings.from_dsn(url))

    return asyncio.run(look())


def test_arqs_own_tools_show_a_runs_episodes_and_the_workers_health(fleet, model):
    fleet.workers(0)
    fleet.redis.flushdb()
    run = fleet.post_run(questions(2), limits={"concurrency": 1})
    ids = [episode["id"] for episode in fleet.api.items(f"/runs/{run['id']}/episodes")]
    jobs, statuses, health = seen_by_arq(fleet.redis_server.url, ids)
    assert [(job.function, job.args) for job in jobs] == [
        ("play_episode", [run["id"], run["id"], id_]) for id_ in ids
    ]
    assert (statuses, health) == ([JobStatus.deferred] * 2, 1)

    hold = model.hold()
    fleet.workers(1)
    hold.reached(1)
    assert seen_by_arq(fleet.redis_server.url, ids)[1:] == ([JobStatus.in_progress, JobStatus.deferred], 0)
    hold.release()

    fleet.whole(run, steps=1)
    fleet.wait_until_idle()
    assert seen_by_arq(fleet.redis_server.url, ids) == ([None] * 2, [JobStatus.not_found] * 2, 0)


def test_a_run_goes_on_from_sql_beside_the_keys_of_an_earlier_release(fleet, model):
    [worker] = fleet.workers(1)
    hold = model.hold(lambda call: call.turn == 2)
    run = fleet.post_run(12)
    hold.reached(8)
    worker.kill()
    hold.release()
    fleet.redis.flushdb()
    old = "{sluicegate}:queue:"
    for row in fleet.sql("SELECT id, status FROM episodes WHERE run_id = $1", run["id"]):
        key = "leases" if row["status"] == "running" else f"ready:{run['id']}"
        fleet.redis.zadd(old + key, {json.dumps([run["id"], run["id"], row["id"]]): time.time() + 600})
    fleet.redis.hset(old + "caps", run["id"], 0)
    fleet.redis.hset(old + "leased", run["id"], 8)
    fleet.workers(1, SLUICEGATE_LEASE_SECONDS="2")

    assert fleet.whole(run)["usage"]["calls"] == model.count() - 8 == 12 * TURNS
    fleet.redis.delete(*fleet.redis.keys(old + "*"))


async def test_a_job_is_deferred_until_a_worker_has_room_for_it(queue):
    [job] = await queue.redis.queued_jobs()
    assert (job.job_id, job.function, Job(*job.args)) == (JOB.episode_id, "play_episode", JOB)
    status = ArqJob(JOB.episode_id, queue.redis).status
    assert await status() is JobStatus.deferred
    assert await queue.admit("w", 600, Room(1)) == 1
    assert await status() is JobStatus.queued


async def test_arq_retries_an_episode_that_is_handed_back_and_then_finishes_it(queue):
    tries = []

    async def play(job, _slot):
        tries.append(int(await queue.redis.get(f"arq:retry:{job.episode_id}")))
        return len(tries) < 7

    async with working(queue, play) as worker:
        await until(lambda: len(tries) == 7)
        await worker.drain(30)

    assert (tries, worker.jobs_retried) == ([1, 2, 3, 4, 5, 6, 7], 6)
    assert await queue.depth(JOB.lane_id) == Depth(ready=0, leased=0, cap=0)
    assert not await queue.redis.keys(f"*{JOB.episode_id}*")


@pytest.mark.parametrize("step", ["main", "_poll_iteration", "run_job"])
async def test_nothing_plays_without_arqs_own_loop_and_runner(queue, monkeypatch, step):
    played, skipped = [], []

    async def skip(*_arguments):
        skipped.append(step)

    async def play(job, _slot):
        played.append(job)

    monkeypatch.setattr(Worker, step, skip)
    async with working(queue, play):
        await until(lambda: len(skipped) >= (1 if step == "main" else 3))

    assert not played


async def test_a_worker_that_lost_its_lease_leaves_the_job_to_its_new_holder(queue):
    async def play(job, _slot):
        await queue.redis.set(f"arq:in-progress:{job.episode_id}", "another")
        await worker._renew()

    async with working(queue, play) as worker:
        await until(lambda: worker.jobs_complete)
        await worker.drain(30)

    assert await queue.holder(JOB.episode_id) == "another"
    assert await queue.depth(JOB.lane_id) == Depth(ready=0, leased=1, cap=0)


async def test_a_dead_workers_job_is_played_by_a_host_whose_clock_is_behind(queue, monkeypatch):
    await queue.admit("dead", 600, Room(1))
    await queue.claim("dead", 0, Room(1), [JOB.episode_id])
    monkeypatch.setattr(arq.worker, "timestamp_ms", lambda: int(time.time() - 3600) * 1000)
    played = []

    async def play(job, _slot):
        played.append(job)

    async with working(queue, play):
        await until(lambda: played)

    assert played == [JOB]


@pytest.mark.parametrize("hours", [-8, 8], ids=["after a long sleep", "after the clock was set back"])
async def test_cron_sweeps_once_and_frees_what_a_dead_worker_finished(queue, hours):
    await queue.admit("dead", 600, Room(1))
    await queue.claim("dead", 600, Room(1), [JOB.episode_id])
    await queue.redis.zrem("arq:queue", JOB.episode_id)

    async with working(queue, None) as worker:
        worker.cron_jobs[0].next_run = datetime.now(UTC) + timedelta(hours=hours)
        await until(lambda: worker.jobs_complete)

    assert abs(worker.cron_jobs[0].next_run - datetime.now(UTC)) < timedelta(minutes=1)
    assert await queue.depth(JOB.lane_id) == Depth(ready=0, leased=0, cap=0)
    assert EVERY_LANE in (await queue.lead("me", 1))[1]
