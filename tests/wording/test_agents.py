"""The wording of how two agents differ, and of what a run waits for."""

import pytest
from redis.asyncio import Redis

from sluicegate.queue.waits import WaitReporter, read_waits
from sluicegate.wording.agents import changed_settings, told_apart
from tests.support.processes import free_port


@pytest.mark.parametrize("place", [0, 30, 70, 120, 199, 200])
def test_long_names_stay_distinct(place):
    name = "".join(f"{n:04}" for n in range(50))
    old, new = told_apart(name, f"{name[:place]}x{name[place + 1 :]}", 40)
    assert old != new and "x" in new and max(len(old), len(new)) <= 40


def test_settings_are_told_without_the_model():
    old, new = {"model": "a", "params": {"seed": 1}}, {"model": "b", "params": {"seed": 2}, "actions": "json"}
    assert changed_settings(old, new) == "params.seed: 1 → 2; actions: not set → json"
    assert changed_settings(old, old | {"model": "b"}) == changed_settings(None, new) == ""


async def test_waits_fail_nothing_while_redis_is_away():
    async with Redis(host="127.0.0.1", port=free_port()) as redis:
        await WaitReporter(redis).report("run", "gate", "HTTP 429", 1)
        assert await read_waits(redis, ["run"]) == []
