"""Limits across several workers on one real Redis, counted at the server."""

import asyncio
import contextlib
import time

import pytest
from redis.asyncio import Redis

from sluicegate.specs.agent import Agent
from sluicegate_worker.models.retries import RetryPolicy
from sluicegate_worker.runtime.slots import Interrupted
from tests.worker.models.stub import ASK, Sleeper, fails, says

AGENT = Agent(model="m", endpoint="e")


@pytest.fixture
def fleet(make_models, redis_url, stub):
    def make(size, *, lease_seconds=15, policy=None, **endpoint):
        endpoints = {"e": {"base_url": stub.url, **endpoint}}
        return [
            make_models(
                endpoints, redis=Redis.from_url(redis_url), policy=policy, lease_seconds=lease_seconds
            )
            for _ in range(size)
        ]

    return make


def call(worker, times=1, agent=AGENT):
    return asyncio.gather(*(worker.complete(agent, ASK, Sleeper()) for _ in range(times)))


@contextlib.asynccontextmanager
async def busy(workers, callers):
    """Keeps calls coming, and yields how many each worker has finished."""
    finished = [0] * len(workers)

    async def keep_calling(index):
        while True:
            await workers[index].complete(AGENT, ASK, Sleeper())
            finished[index] += 1

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(keep_calling(i)) for i in range(len(workers)) for _ in range(callers)]
        yield finished
        for task in tasks:
            task.cancel()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


async def script_calls(redis_url):
    async with Redis.from_url(redis_url) as redis:
        return (await redis.info("commandstats")).get("cmdstat_evalsha", {}).get("calls", 0)


@pytest.mark.parametrize("limit", [1, 6])
async def test_concurrency_holds_and_every_worker_gets_turns(fleet, stub, limit):
    stub.will(says(delay=0.05))
    async with busy(fleet(3, concurrency=limit), 10) as finished:
        await until(lambda: min(finished) >= 6)
    assert stub.peak == limit


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 1200 * 1000}])
async def test_rates_hold(fleet, stub, limit):
    stub.will(says(usage={"prompt_tokens": 900, "completion_tokens": 100}))  # far more than the guess
    began = time.monotonic()
    await asyncio.gather(*(call(worker, 15) for worker in fleet(3, **limit)))
    assert len(stub.seen) == 45
    assert stub.seen[-1].at - began >= 1.6


async def test_a_lost_workers_share_frees_itself(fleet, make_models, redis_url, stub):
    redis = Redis.from_url(redis_url)
    lost = make_models({"e": {"base_url": stub.url, "concurrency": 2}}, redis=redis, lease_seconds=1)
    stub.will(says(delay=60), says(delay=60), says())
    held = call(lost, 2)
    await until(lambda: stub.in_flight == 2)
    waiting = call(*fleet(1, concurrency=2, lease_seconds=1))
    await asyncio.sleep(1.5)
    assert not waiting.done()  # the share outlives a lease while its worker does
    redis.connection_pool.connection_kwargs["db"] = 1  # from here on, its reports go nowhere that matters
    await redis.connection_pool.disconnect()
    redis.connection_pool.reset()
    await asyncio.wait_for(waiting, 30)
    held.cancel()
    await asyncio.wait([held])


async def test_limits_hold_while_redis_is_down_and_after_it_restarts_empty(fleet, stub, redis_server):
    stub.will(says(delay=0.2))
    async with busy(fleet(2, concurrency=4), 10) as finished:
        await until(lambda: min(finished) >= 2)
        await asyncio.to_thread(redis_server.stop)
        before = sum(finished)
        await asyncio.sleep(1)
        await asyncio.to_thread(redis_server.start)
        async with busy(fleet(1, concurrency=4), 10) as by_newcomer:
            await until(lambda: by_newcomer[0] >= 4 and sum(finished) >= before + 8)
    assert stub.peak == 4


async def test_calls_go_on_at_the_rate_without_redis(fleet, stub, redis_server):
    (worker,) = fleet(1, requests_per_minute=1200)
    await asyncio.to_thread(redis_server.stop)
    began = time.monotonic()
    await call(worker, 22)
    assert time.monotonic() - began >= 0.95


async def test_waiters_do_not_each_ask_redis(fleet, stub, redis_url):
    stub.will(says(delay=60))
    before, began = await script_calls(redis_url), time.monotonic()
    async with busy(fleet(1, concurrency=1), 2000):
        await until(lambda: stub.seen)
    assert await script_calls(redis_url) - before <= 10 + 25 * (time.monotonic() - began)


async def test_unlimited_calls_do_not_wait_for_redis(fleet, model_server, redis_url):
    (worker,) = fleet(1, base_url=model_server.base_url)
    before, began = await script_calls(redis_url), time.monotonic()
    await call(worker, 500, Agent(model="m,delay=1", endpoint="e"))
    assert model_server.stats()["peak_in_flight"] > 250
    assert await script_calls(redis_url) - before <= 3 + 2 * (time.monotonic() - began)


async def test_an_interrupted_waiter_holds_nothing(fleet, stub):
    class Stopper:
        async def wait(self, seconds):
            raise Interrupted

    (worker,) = fleet(1, concurrency=1)
    for _ in range(2):  # once while queued, and once with a place already granted
        with pytest.raises(Interrupted):
            await worker.complete(AGENT, ASK, Stopper())
        await asyncio.wait_for(call(worker), 30)
    assert len(stub.seen) == 2


async def test_429s_set_a_pace_that_holds_back_every_worker(fleet, stub, redis_url):
    """test_pacing.py has how the pace is chosen."""
    stub.will(fails(429, headers={"retry-after-ms": "200"}))
    refused, other = fleet(2, requests_per_minute=600_000)
    async with Redis.from_url(redis_url) as redis, busy([refused], 20), asyncio.timeout(30):
        while not any([float(await redis.hget(key, "pace")) for key in await redis.keys("*:state")]):
            await asyncio.sleep(0.02)
    stub.will(says())
    began = time.monotonic()
    await call(other, 4)
    assert time.monotonic() - began >= 1


async def test_random_429s_drop_nothing_and_do_not_bring_calls_to_a_crawl(fleet, model_server):
    workers = fleet(2, base_url=model_server.base_url)

    async def episode(worker):
        for _ in range(4):
            await call(worker, agent=Agent(model="m,throttle=0.3", endpoint="e"))

    await asyncio.wait_for(asyncio.gather(*(episode(workers[n % 2]) for n in range(90))), 60)
    assert model_server.stats()["replies"] == 360


async def test_a_new_worker_rides_out_a_restart_that_others_saw_begin(fleet, stub):
    old, new = fleet(2, policy=RetryPolicy(first_contact_seconds=0.2))
    await call(old)
    await old.close()
    await stub.stop()
    waiting = call(new)
    await asyncio.sleep(1)
    await stub.start()
    assert (await waiting)[0].text == "ok"
