"""What a run is waiting for, passed from workers to whoever watches. Nothing depends on it."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress

from redis.asyncio import Redis
from redis.exceptions import RedisError

_PREFIX = "{sluicegate}:waits:"
_STARTING_PREFIX = "{sluicegate}:starting:"
_STARTING_SECONDS = 0.5
_REDIS_SECONDS = 0.25
_LINGER_SECONDS = 3
"""A note outlasts its wait by this, so that one write stands for all the retries of that time."""


class WaitReporter:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._noted_until: dict[str, float] = {}

    async def report(self, run_id: str, lane_id: str, cause: str, seconds: float) -> None:
        now = time.monotonic()
        if self._noted_until.get(run_id, 0) > now + seconds:
            return
        lasts = seconds + _LINGER_SECONDS
        self._noted_until = {each: until for each, until in self._noted_until.items() if until > now}
        self._noted_until[run_id] = now + lasts
        await self._note(_PREFIX, {run_id, lane_id}, cause, lasts)

    async def report_starting(self, run_id: str, lane_id: str) -> None:
        """Says that the run's app is starting, until it is cancelled."""
        while True:
            await asyncio.sleep(_STARTING_SECONDS)
            await self._note(_STARTING_PREFIX, {run_id, lane_id}, "app", 2 * _STARTING_SECONDS)

    async def _note(self, prefix: str, owner_ids: Collection[str], text: str, seconds: float) -> None:
        with suppress(RedisError, OSError):  # A timeout is an OSError.
            async with asyncio.timeout(_REDIS_SECONDS):
                for owner_id in owner_ids:
                    await self._redis.set(prefix + owner_id, text, px=int(seconds * 1000))


async def read_waits(redis: Redis, owner_ids: Collection[str]) -> list[str]:
    """Why the calls of these runs and lanes are being retried."""
    return await _read(redis, _PREFIX, owner_ids)


async def is_an_app_starting(redis: Redis, owner_ids: Collection[str]) -> bool:
    return bool(await _read(redis, _STARTING_PREFIX, owner_ids))


async def _read(redis: Redis, prefix: str, owner_ids: Collection[str]) -> list[str]:
    """Empty if Redis is away."""
    with suppress(RedisError, OSError):
        async with asyncio.timeout(_REDIS_SECONDS):
            notes = await redis.mget([prefix + owner_id for owner_id in owner_ids])
            return sorted({note.decode() for note in notes if note})
    return []
