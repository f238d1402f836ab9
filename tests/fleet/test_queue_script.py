"""The queue's script, on Redis and on the fakeredis of embedded mode."""

import asyncio
import json
import time
from collections import Counter

import pytest
from arq import Worker, func
from arq.connections import ArqRedis
from arq.jobs import Job as ArqJob
from fakeredis import FakeAsyncRedis, FakeServer

from sluicegate.core.errors import Unavailable
from sluicegate.queue.jobs import Depth, Job, Queue, Room
from sluicegate_cli.servers.redis_connection import connect_redis
from tests.support.processes import free_port

LONG = 600


@pytest.fixture(params=[pytest.param("redis", marks=pytest.mark.slow), "fakeredis"])
async def queue(request):
    if request.param == "redis":
        redis = connect_redis(request.getfixturevalue("redis_url"))
    else:
        redis = ArqRedis(FakeAsyncRedis(server=FakeServer()).connection_pool)
    yield Queue(redis)
    await redis.aclose(close_connection_pool=True)


async def finish(queue, jobs, *, for_good=True):
    worker = Worker([func(asyncio.sleep)], redis_pool=queue.redis, handle_signals=False)
    for job in jobs:
        await worker.finish_job(job.episode_id, for_good, None, 0, False, None, None)


async def exchange(queue, owner, seconds, *, done=(), handed_back=(), wanted=0, at_most=None):
    """A worker's turn: arq ends some jobs, others are admitted, and what a poll finds is claimed."""
    await finish(queue, done)
    await finish(queue, handed_back, for_good=False)
    room = Room(wanted, at_most or {})
    await queue.admit(owner, seconds, room, [job.episode_id for job in (*done, *handed_back)])
    due = [id_.decode() for id_ in await queue.redis.zrangebyscore("arq:queue", 0, time.time() * 1000)]
    claimed = await queue.claim(owner, seconds, room, due)
    return [Job(*(await ArqJob(id_, queue.redis, _deserializer=json.loads).info()).args) for id_ in claimed]


def jobs_of(lane, count):
    return [Job(lane, "run", f"{lane}{n}") for n in range(count)]


async def offered(queue, lane, count, concurrency=None):
    jobs = jobs_of(lane, count)
    await queue.offer(lane, concurrency, enumerate(jobs))
    return jobs


def lanes(jobs):
    return Counter(job.lane_id for job in jobs)


async def test_jobs_come_in_order_and_once_however_often_they_are_offered(queue):
    jobs = await offered(queue, "a", 12)
    assert await exchange(queue, "w1", LONG, wanted=5) == jobs[:5]
    await offered(queue, "a", 12)
    assert await exchange(queue, "w2", LONG, wanted=50) == jobs[5:]
    assert await queue.depth("a") == Depth(ready=0, leased=12, cap=0)


async def test_the_lane_with_the_fewest_leases_goes_first(queue):
    await offered(queue, "big", 50)
    await exchange(queue, "w", LONG, wanted=6)
    await offered(queue, "new", 50)
    assert lanes(await exchange(queue, "w", LONG, wanted=10)) == {"new": 8, "big": 2}


async def test_lanes_take_turns_at_a_single_slot(queue):
    for lane in "abc":
        await offered(queue, lane, 5)
    held, served = [], []
    for _ in range(6):
        held = await exchange(queue, "w", LONG, done=held, wanted=1)
        served += held
    assert lanes(served) == {"a": 2, "b": 2, "c": 2}


async def test_the_four_oldest_gates_share_with_runs_and_the_others_wait(queue):
    for lane in ("run_a", *(f"gate_{n}" for n in reversed(range(7)))):
        await offered(queue, lane, 3)
    claimed = await exchange(queue, "w", LONG, wanted=10)
    assert lanes(claimed) == dict.fromkeys(["run_a", "gate_0", "gate_1", "gate_2", "gate_3"], 2)
    assert await queue.gates_in_line() == {"gate_4", "gate_5", "gate_6"}
    at_most = {"run_a": 0, "gate_0": 0}
    assert lanes(await exchange(queue, "w", LONG, wanted=2, at_most=at_most)) == {"gate_4": 2}


async def test_large_gates_hold_a_small_one_up_only_at_their_start(queue):
    for n in range(4):
        await offered(queue, f"gate_{n}", 300)
    await offered(queue, "gate_small", 2)
    assert "gate_small" not in lanes(await exchange(queue, "w", LONG, wanted=4 * 255))
    assert lanes(await exchange(queue, "w", LONG, wanted=3))["gate_small"] == 2


async def test_an_episode_goes_to_another_lane_only_once_its_lease_is_given_up(queue):
    old, new, other = Job("a", "run", "same"), Job("b", "run", "same"), Job("b", "run", "other")
    await queue.offer("a", None, [(0, old)])
    await exchange(queue, "w1", LONG, wanted=1)
    await queue.drop("a")
    await queue.offer("b", None, enumerate([new, other]))
    assert await exchange(queue, "w2", LONG, wanted=2) == [other]
    assert await exchange(queue, "w1", LONG, done=[old], wanted=2) == [new]


async def test_a_lanes_concurrency_holds_across_workers(queue):
    jobs = await offered(queue, "a", 10, concurrency=3)
    assert await exchange(queue, "w1", LONG, wanted=2) == jobs[:2]
    assert await exchange(queue, "w2", LONG, wanted=9) == jobs[2:3]
    assert await exchange(queue, "w1", LONG, done=jobs[:1], wanted=9) == jobs[3:4]
    await queue.offer("a", 1, ())
    assert await exchange(queue, "w1", LONG, done=[jobs[1], jobs[3]], wanted=9) == []


async def test_a_worker_can_bound_what_it_takes_from_each_lane(queue):
    for lane in "abc":
        await offered(queue, lane, 10)
    assert lanes(await exchange(queue, "w", LONG, wanted=9, at_most={"a": 0, "b": 2})) == {"b": 2, "c": 7}
    await queue.drop("a")
    await queue.drop("c")
    assert lanes(await exchange(queue, "w", LONG, wanted=9, at_most={"b": 3})) == {"b": 3}


async def test_only_the_owner_gives_a_job_up_and_a_handed_back_one_goes_first(queue):
    jobs = await offered(queue, "a", 5)
    await exchange(queue, "w1", LONG, wanted=3)
    await queue.admit("w2", LONG, Room(0), [job.episode_id for job in jobs[:2]])
    assert await exchange(queue, "w2", LONG, wanted=1) == jobs[3:4]
    assert await exchange(queue, "w1", LONG, handed_back=jobs[2:3], wanted=1) == jobs[2:3]
    assert await queue.depth("a") == Depth(ready=1, leased=4, cap=0)


async def test_an_expired_lease_goes_to_another_worker_and_its_old_owner_is_told(queue):
    lost, renewed, _ = await offered(queue, "a", 3)
    await exchange(queue, "w1", 0.01, wanted=2)
    await asyncio.sleep(0.02)
    assert await queue.renew("w1", LONG, [renewed]) == []
    assert await exchange(queue, "w2", LONG, wanted=1) == [lost]
    assert await queue.renew("w1", LONG, [lost, renewed]) == [lost.episode_id]


async def test_no_lease_expires_right_after_every_worker_was_silent(queue):
    jobs = await offered(queue, "a", 2)
    await exchange(queue, "w1", 0.01, wanted=2)
    await queue.redis.set("{sluicegate}:lanes:heard", 0)
    await asyncio.sleep(0.02)
    assert await exchange(queue, "w2", LONG, wanted=2) == []
    assert await queue.renew("w1", LONG, jobs) == []


async def test_jobs_that_redis_forgot_are_kept_for_their_workers(queue):
    renewed, finished, orphan = jobs_of("a", 3)
    assert await queue.depth("a") == Depth(ready=0, leased=0, cap=-1)
    await queue.hold_for_owners(LONG, [renewed, finished])
    await queue.hold_for_owners(0, [renewed, orphan])
    await offered(queue, "a", 3)
    assert await queue.renew("w1", LONG, [renewed]) == []
    assert await exchange(queue, "w2", LONG, wanted=3) == [orphan]
    await exchange(queue, "w1", LONG, done=[finished])
    assert await queue.depth("a") == Depth(ready=0, leased=2, cap=0)


async def test_a_dead_workers_job_is_not_held_back_a_second_time(queue):
    jobs = await offered(queue, "a", 1)
    await exchange(queue, "dead", 0, wanted=1)
    await exchange(queue, "busy", LONG)
    await queue.hold_for_owners(LONG, jobs)
    assert await exchange(queue, "busy", LONG, wanted=1) == jobs


async def test_one_worker_leads_and_hears_which_lanes_changed(queue):
    await queue.notify("a")
    assert await queue.lead("w1", LONG) == (True, ["a"])
    assert await queue.lead("w2", LONG) is None
    await queue.resign("w2")
    assert await queue.lead("w1", LONG) == (False, [])
    await queue.resign("w1")
    assert await queue.lead("w2", LONG) == (True, [])


@pytest.mark.parametrize("lane", ["run_a", "gate_a"])
async def test_a_finished_lane_leaves_nothing_behind(queue, lane):
    await offered(queue, lane, 5, concurrency=2)
    await exchange(queue, "w", LONG, done=await exchange(queue, "w", LONG, wanted=2))
    await queue.lead("w", LONG)
    await queue.drop(lane)
    assert {key.decode().rpartition(":")[2] for key in await queue.redis.keys()} == {
        "turn",
        "heard",
        "leader",
    }


async def test_a_redis_that_is_down_is_unavailable():
    redis = connect_redis(f"redis://127.0.0.1:{free_port()}")
    with pytest.raises(Unavailable, match="Redis can't be used"):
        await Queue(redis).notify("a")
    await redis.aclose(close_connection_pool=True)


async def test_an_episode_that_another_lane_had_only_queued_is_passed_on_when_that_lane_ends(queue):
    old, new = Job("a", "run", "same"), Job("b", "run", "same")
    await queue.offer("a", None, [(0, old)])
    await queue.offer("b", None, [(0, new)])
    await queue.drop("a")
    assert await exchange(queue, "w", LONG, wanted=2) == [new]


async def test_a_withdrawal_takes_jobs_from_arq_but_for_those_that_are_half_done(queue):
    begun, *_ = await offered(queue, "a", 1200)
    await exchange(queue, "w", LONG, handed_back=await exchange(queue, "w", LONG, wanted=1))
    await queue.withdraw("a")
    assert [job.job_id for job in await queue.redis.queued_jobs()] == [begun.episode_id]
    assert len(await queue.redis.keys("arq:job:*")) == 1


async def test_jobs_that_are_due_already_count_toward_a_workers_room(queue):
    jobs = await offered(queue, "a", 9)
    assert await queue.admit("dead", LONG, Room(3)) == 3
    assert await exchange(queue, "w", LONG, wanted=4) == jobs[:4]
    assert await queue.depth("a") == Depth(ready=5, leased=4, cap=0)
