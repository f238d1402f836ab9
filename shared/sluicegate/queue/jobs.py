"""Episodes as arq jobs: a bounded window of each lane's, which become due fairly and run under leases.

A lane is a run, or a gate with the runs that it drives. All of this can be rebuilt from SQL.
"""

from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files
from itertools import chain
from typing import Any, NamedTuple

import orjson
from arq.connections import ArqRedis
from arq.constants import default_queue_name, in_progress_key_prefix, job_key_prefix, retry_key_prefix
from arq.jobs import serialize_job
from arq.utils import timestamp_ms
from redis.exceptions import ReadOnlyError, RedisError

from sluicegate.core.errors import Unavailable
from sluicegate.queue.job import Job as Job

PLAY_EPISODE = "play_episode"
"""The name of the jobs' function."""
EVERY_LANE = "*"
"""Among the lanes that changed, it asks the coordinator to compare them all with SQL."""

_PREFIX = "{sluicegate}:lanes:"
_KEYS = (_PREFIX, default_queue_name, job_key_prefix, in_progress_key_prefix, retry_key_prefix)
_to_json = partial(orjson.dumps, default=repr)  # The result of a failed job is an exception.

_Argument = str | bytes | int


def _payload(job: Job) -> bytes:
    return serialize_job(PLAY_EPISODE, tuple(job), {}, None, timestamp_ms(), serializer=_to_json)


class Depth(NamedTuple):
    ready: int
    leased: int
    """Those that run, or are about to."""
    cap: int
    """The most that may be leased: 0 for no limit, and -1 if Redis doesn't know the lane."""


class Room(NamedTuple):
    """How many more episodes a worker takes."""

    wanted: int
    by_lane: Mapping[str, int] = {}
    """The most that it takes of certain lanes."""


class Queue:
    def __init__(self, redis: ArqRedis) -> None:
        self.redis = redis
        redis.job_serializer, redis.job_deserializer = _to_json, orjson.loads  # arq's default is pickle.
        self._script = redis.register_script(files(__package__).joinpath("lanes.lua").read_text())

    async def offer(self, lane_id: str, concurrency: int | None, jobs: Iterable[tuple[int, Job]]) -> None:
        """Queue jobs by priority, lowest first, unless arq has them. They are deferred until admitted."""
        rows = [(priority, job.episode_id, _payload(job)) for priority, job in jobs]
        await self._call("offer", lane_id, concurrency or 0, *_rows(rows))

    async def admit(self, owner: str, lease_seconds: float, room: Room, ended: Collection[str] = ()) -> int:
        """Make jobs due for a worker's room, from the lanes that hold the fewest. Returns how many are.

        First it frees the places of the jobs that have `ended` there, and of those whose leases have.
        """
        due: int = await self._call("admit", owner, _ms(lease_seconds), len(ended), *ended, *_room(room))
        return due

    async def claim(self, owner: str, lease_seconds: float, room: Room, job_ids: Sequence[str]) -> list[str]:
        """Mark as in progress the first of these that are still due, and that there is room for."""
        return _texts(
            await self._call("claim", owner, _ms(lease_seconds), len(job_ids), *job_ids, *_room(room))
        )

    async def claim_timed(self, owner: str, lease_seconds: float, job_id: str) -> bool:
        """The same for a cron job, which has no lane and needs no room."""
        async with self.reaching_redis():
            key = in_progress_key_prefix + job_id
            return bool(await self.redis.set(key, owner, px=_ms(lease_seconds), nx=True))

    async def renew(self, owner: str, lease_seconds: float, jobs: Collection[Job]) -> list[str]:
        """Extend leases, taking again any that Redis forgot. Returns the ids of those that others hold."""
        return _texts(await self._call("renew", owner, _ms(lease_seconds), *_running(jobs)))

    async def holder(self, job_id: str) -> str | None:
        async with self.reaching_redis():
            name: bytes | None = await self.redis.get(in_progress_key_prefix + job_id)
        return name.decode() if name else None

    async def hold_for_owners(self, lease_seconds: float, jobs: Collection[Job]) -> None:
        """Lease running jobs that Redis forgot to nobody: a live worker takes its own back in time."""
        await self._call("hold", _ms(lease_seconds), *_running(jobs))

    async def sweep(self) -> None:
        """Free the places that dead workers didn't, and have the coordinator put back what Redis lost."""
        await self._call("sweep", EVERY_LANE)

    async def depth(self, lane_id: str) -> Depth:
        return Depth(*await self._call("depth", lane_id))

    async def gates_in_line(self) -> set[str]:
        """Those that have jobs ready, and have yet to have their first turn."""
        return set(_texts(await self._call("in_line")))

    async def withdraw(self, lane_id: str) -> None:
        """Take back the lane's offers that no worker has begun."""
        await self._call("withdraw", lane_id)

    async def drop(self, lane_id: str) -> None:
        await self._call("drop", lane_id)

    async def notify(self, lane_id: str) -> None:
        """Ask the coordinator to look at a lane."""
        await self._call("notify", lane_id)

    async def lead(self, owner: str, seconds: float) -> tuple[bool, list[str]] | None:
        """If `owner` coordinates: whether it has only just begun to, and the lanes that changed."""
        reply = await self._call("lead", owner, _ms(seconds))
        return (bool(reply[0]), _texts(reply[1:])) if reply else None

    async def resign(self, owner: str) -> None:
        await self._call("resign", owner)

    async def report_full_disk(self, message: str, seconds: int) -> None:
        """Tell the other processes, for this long, what can't be written to the database."""
        async with self.reaching_redis():
            await self.redis.set(_PREFIX + "full_disk", message, ex=seconds)

    async def full_disk(self) -> str | None:
        async with self.reaching_redis():
            message: bytes | None = await self.redis.get(_PREFIX + "full_disk")
        return message.decode() if message else None

    @asynccontextmanager
    async def reaching_redis(self) -> AsyncIterator[None]:
        """Turns Redis's errors into `Unavailable`."""
        try:
            yield
        except (RedisError, OSError) as error:
            if isinstance(error, ReadOnlyError):  # After a failover, the name leads to another server.
                await self.redis.connection_pool.disconnect(inuse_connections=False)
            raise Unavailable(f"Redis can't be used: {error}") from error

    async def _call(self, *arguments: _Argument) -> Any:
        async with self.reaching_redis():
            return await self._script(keys=_KEYS, args=arguments)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


def _rows(rows: Collection[Sequence[_Argument]]) -> list[_Argument]:
    return [len(rows), *chain.from_iterable(rows)]


def _running(jobs: Iterable[Job]) -> list[_Argument]:
    return _rows([(job.lane_id, job.episode_id, _payload(job)) for job in jobs])


def _room(room: Room) -> list[_Argument]:
    return [room.wanted, *_rows(room.by_lane.items())]


def _texts(replies: Iterable[bytes]) -> list[str]:
    return [reply.decode() for reply in replies]
