"""Why a run's calls are being retried, passed from workers to whoever watches. Nothing depends on it."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress

from redis.asyncio import Redis
from redis.exceptions import RedisError

_PREFIX = "{sluicegate}:waits:"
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
        with suppress(RedisError, OSError):  # A timeout is an OSError.
            async with asyncio.timeout(_REDIS_SECONDS):
                for owner_id in {run_id, lane_id}:
                    await self._redis.set(_PREFIX + owner_id, cause, px=int(lasts * 1000))


async def read_waits(redis: Redis, owner_ids: Collection[str]) -> list[str]:
    """Of these runs and lanes. Empty if Redis is away."""
    with suppress(RedisError, OSError):
        async with asyncio.timeout(_REDIS_SECONDS):
            notes = await redis.mget([_PREFIX + owner_id for owner_id in owner_ids])
            return sorted({note.decode() for note in notes if note})
    return []
