"""Holds calls to an endpoint's limits, and to its 429s, across all workers.

Calls queue in their own worker. One task for each endpoint in use speaks to Redis for all of them.
"""

import asyncio
import contextlib
import math
import time
import uuid
from collections import OrderedDict
from dataclasses import dataclass
from importlib.resources import files
from itertools import islice

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from sluicegate.config import Endpoint
from sluicegate_worker.runtime.slots import Waiter

_SCRIPT = files(__package__).joinpath("ledger.lua").read_text()
_REPORT_SECONDS = 0.5  # below the script's SETTLE
_ASK_SECONDS = 0.05  # below its TURN
_REDIS_TIMEOUT = 2.0
_BATCH = 500

log = structlog.get_logger()


@dataclass(slots=True, eq=False)
class _Ticket:
    number: int
    tokens: int
    granted: bool = False


@dataclass(slots=True)
class _News:
    """What Redis hasn't been told yet."""

    sent: int = 0
    throttled: int = 0
    answered: int = 0
    token_correction: int = 0


class Limiter:
    def __init__(self, name: str, limits: Endpoint, redis: Redis, lease_seconds: float) -> None:
        self.counts_tokens = limits.tokens_per_minute is not None
        self.answered_at = -math.inf
        """When the endpoint last answered any worker, on this one's monotonic clock."""
        self._name = name
        self._keys = [f"{{sluicegate}}:endpoint:{name}:{part}" for part in ("state", "workers")]
        self._script = redis.register_script(_SCRIPT)
        self._worker = uuid.uuid4().hex
        self._lease = lease_seconds
        self._concurrency = limits.concurrency or 0
        self._request_rate = (limits.requests_per_minute or 0) / 60
        self._token_rate = (limits.tokens_per_minute or 0) / 60
        self._limited = bool(self._concurrency or self._request_rate or self._token_rate)

        self._queue: OrderedDict[_Ticket, None] = OrderedDict()
        self._tickets = 0
        self._last_asked_for = 0
        self._in_flight = 0
        self._news = _News()
        self._task: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._exchanged = asyncio.Event()
        self._closed = False

        # What Redis last said, to go on with while it is down.
        self._pace = 0.0
        self._share = 0
        self._workers = 1
        self._down_since: float | None = None
        self._next_alone_at = 0.0

    async def acquire(self, tokens: int, waiter: Waiter) -> None:
        """Wait until a request that is expected to use `tokens` may be sent. Call `release` after it."""
        if not (self._limited or self._pace or self._queue):
            await waiter.wait(0)
            self._in_flight += 1
            self._start_reporting()
        else:
            await self._queue_up(tokens, waiter)
        self._news.sent += 1

    def release(self, *, answered: bool, throttled: bool, token_correction: int) -> None:
        self._in_flight -= 1
        self._news.throttled += throttled
        self._news.token_correction += token_correction
        if answered:
            self._news.answered += 1
            self.answered_at = time.monotonic()
        if self._concurrency:
            self._changed.set()

    @property
    def idle(self) -> bool:
        return self._task is None

    async def close(self) -> None:
        """Report once more, so that this worker's share is free at once."""
        self._closed = True
        self._changed.set()
        if self._task is not None:
            await self._task

    async def _queue_up(self, tokens: int, waiter: Waiter) -> None:
        self._tickets += 1
        ticket = _Ticket(self._tickets, tokens)
        near_front = len(self._queue) < _BATCH and not self._is_backed_up
        self._queue[ticket] = None
        self._start_reporting()
        try:
            if near_front:  # one round trip isn't worth giving up a worker slot for
                self._changed.set()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_ASK_SECONDS):
                        while not (ticket.granted or self._is_backed_up):
                            await self._exchanged.wait()
            while not ticket.granted:
                ahead = ticket.number - next(iter(self._queue)).number
                await waiter.wait(min(1.0, 0.01 + 0.002 * ahead))
            await waiter.wait(0)
        except BaseException:
            if ticket.granted:
                self.release(answered=False, throttled=False, token_correction=-tokens)
            else:
                del self._queue[ticket]
            raise

    @property
    def _is_backed_up(self) -> bool:
        """Whether the first call in the queue has already been turned down."""
        return bool(self._queue) and next(iter(self._queue)).number <= self._last_asked_for

    def _start_reporting(self) -> None:
        if self._task is None:
            self._task = asyncio.create_task(self._keep_in_touch())

    async def _keep_in_touch(self) -> None:
        interval = min(_REPORT_SECONDS, self._lease / 3)
        try:
            while True:
                closing = self._closed
                self._changed.clear()
                reported = await self._exchange()
                self._exchanged.set()
                self._exchanged.clear()
                if closing or not (self._queue or self._in_flight or reported or self._news != _News()):
                    return
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_ASK_SECONDS if self._queue else interval):
                        await self._changed.wait()
        finally:
            self._task = None

    async def _exchange(self) -> bool:
        """Report to Redis and start the calls that it allows. True if there was anything to report."""
        asked = list(islice(self._queue, _BATCH))
        news, self._news = self._news, _News()
        in_flight = self._in_flight
        limits = (self._lease, self._concurrency, self._request_rate, self._token_rate)
        report = (in_flight, self._share, news.sent, news.throttled, news.answered, news.token_correction)
        arguments: list[str | float] = [self._worker, *limits, *report, *(each.tokens for each in asked)]
        try:
            async with asyncio.timeout(_REDIS_TIMEOUT):
                granted, self._workers, pace, silence = await self._script(self._keys, arguments)
        except (RedisError, OSError) as error:
            if self._down_since is None:
                self._down_since = time.monotonic()
                if self._limited:
                    log.warning("endpoint limits go on without Redis", endpoint=self._name, error=repr(error))
            granted = self._allow_alone(asked, news.token_correction)
        else:
            self._down_since = None
            self._pace = float(pace)
            self._share = in_flight + granted
            self.answered_at = max(self.answered_at, time.monotonic() - float(silence))
        for ticket in asked[:granted]:
            if ticket in self._queue:
                del self._queue[ticket]
                ticket.granted = True
                self._in_flight += 1
        if asked:
            self._last_asked_for = asked[-1].number
        return bool(in_flight or granted) or news != _News()

    def _allow_alone(self, asked: list[_Ticket], token_correction: int) -> int:
        """Without Redis, keep the places last held and an even part of each rate."""
        assert self._down_since is not None
        now = time.monotonic()
        room = len(asked)
        if self._concurrency:
            # A worker that held nothing would otherwise stand still for as long as Redis does.
            room = max(self._share, now - self._down_since > self._lease) - self._in_flight
        rate = min(self._request_rate or math.inf, self._pace or math.inf) / self._workers
        token_rate = (self._token_rate or math.inf) / self._workers
        self._next_alone_at += max(0, token_correction) / token_rate
        self._next_alone_at = max(self._next_alone_at, now - _ASK_SECONDS)
        granted = 0
        while granted < min(room, len(asked)) and self._next_alone_at <= now:
            self._next_alone_at += max(1 / rate, asked[granted].tokens / token_rate)
            granted += 1
        return granted
