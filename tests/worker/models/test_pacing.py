"""The pace after 429s: the real script on a real Redis, with a clock that the test moves."""

import random
from importlib.resources import files

import pytest
from redis import Redis

ALLOWED = 30  # requests in any one second
TICK = 0.05
SCRIPT = files("sluicegate_worker.models").joinpath("ledger.lua").read_text()


class Server:
    def __init__(self):
        self.accepted, self.refused, self.limited = [], [], True

    def accepts(self, now):
        recent = sum(now - at < 1 for at in self.accepted[-ALLOWED:])
        has_room = recent < ALLOWED or not self.limited
        (self.accepted if has_room else self.refused).append(now)
        return has_room


class Worker:
    """Twenty callers, each of which calls again a fifth of a second after its last call."""

    def __init__(self, name, script, draws):
        self.name, self.script, self.draws = name, script, draws
        self.ready_at = [draws.uniform(0, 0.1)] * 20
        self.sent = self.throttled = self.pace = self.reports_at = 0

    def tick(self, now, server):
        ready = [caller for caller, at in enumerate(self.ready_at) if at <= now]
        if self.pace:
            ready = ready[: self.report(now, len(ready))]
        elif now >= self.reports_at:
            self.report(now, 0)
        for caller in ready:
            self.sent += 1
            self.throttled += not server.accepts(now)
            self.ready_at[caller] = now + self.draws.uniform(0.2, 0.25)

    def report(self, now, waiting):
        limits, news = [15, 0, 0, 0], [0, 0, self.sent, self.throttled, self.sent - self.throttled, 0]
        granted, _, pace, _ = self.script(
            ["state", "workers", 1000 + now], [self.name, *limits, *news, *[1] * waiting]
        )
        self.pace, self.sent, self.throttled, self.reports_at = float(pace), 0, 0, now + 0.5
        return granted


def play(workers, server, start, end, draws):
    now = start
    while now < end:
        for worker in workers:
            worker.tick(now, server)
        now += (
            draws.uniform(0.05, 0.3) if draws.random() < 0.05 else TICK * draws.uniform(0.8, 1.2)
        )  # a busy machine stalls


def between(times, start, end):
    return sum(start <= at < end for at in times)


@pytest.fixture
def script(redis_url):
    with Redis.from_url(redis_url) as redis:
        yield redis.register_script(SCRIPT.replace("redis.call('TIME')", "{KEYS[3], 0}"))


@pytest.mark.parametrize("seed", range(10))
def test_the_pace_stays_near_what_the_server_allows_and_ends_with_its_limit(script, seed):
    draws, server = random.Random(seed), Server()
    workers = [Worker(name, script, draws) for name in "abc"]
    play(workers, server, 0, 7, draws)
    server.limited = False
    play(workers, server, 7, 20, draws)
    assert between(server.accepted, 3, 7) > 0.75 * 4 * ALLOWED
    assert between(server.refused, 3, 7) < 80  # without pacing, about 800
    assert [worker.pace for worker in workers] == [0, 0, 0]


def test_one_second_of_nothing_but_refusals_only_halves_the_pace(script):
    worker = Worker("a", script, random.Random(0))
    for now, sent, throttled in [(0, 1, 0), (1, 299, 270), (2, 100, 100)]:
        worker.sent, worker.throttled = sent, throttled
        worker.report(now, 0)
    assert worker.pace == pytest.approx(ALLOWED / 2)
