"""The queue in Redis: a bounded window of each lane's episodes, handed out fairly under leases.

A lane is a run, or a gate with the runs that it drives. All of this can be rebuilt from SQL.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import orjson
from arq.connections import ArqRedis
from redis.exceptions import ReadOnlyError, RedisError

from sluicegate.core.errors import Unavailable

_PREFIX = "{sluicegate}:queue:"


class Job(NamedTuple):
    lane_id: str
    run_id: str
    episode_id: str

    def encode(self) -> bytes:
        return orjson.dumps(tuple(self))


class Depth(NamedTuple):
    ready: int
    leased: int
    cap: int
    """The most that may be leased: 0 for no limit, and -1 if Redis doesn't know the lane."""


class Queue:
    def __init__(self, redis: ArqRedis) -> None:
        self.redis = redis
        self._script = redis.register_script(files("sluicegate").joinpath("queue.lua").read_text())

    async def offer(self, lane_id: str, concurrency: int | None, jobs: Iterable[tuple[int, Job]]) -> None:
        """Queue jobs by priority, lowest first, unless they are queued or leased already."""
        flat: list[int | bytes] = [part for priority, job in jobs for part in (priority, job.encode())]
        await self._call("offer", lane_id, concurrency or 0, *flat)

    async def exchange(
        self,
        owner: str,
        lease_seconds: float,
        *,
        done: Collection[Job] = (),
        handed_back: Collection[Job] = (),
        wanted: int = 0,
        at_most: Mapping[str, int] | None = None,
    ) -> list[Job]:
        """Give up leases and claim new ones, from the lanes that hold the fewest. `at_most` is by lane."""
        counts = (wanted, len(done), len(handed_back))
        jobs = (job.encode() for job in (*done, *handed_back))
        bounds: list[str | int] = [part for lane, most in (at_most or {}).items() for part in (lane, most)]
        return _jobs(await self._call("exchange", owner, lease_seconds, *counts, *jobs, *bounds))

    async def renew(self, owner: str, lease_seconds: float, jobs: Collection[Job]) -> list[Job]:
        """Extend leases, taking again any that Redis forgot. Returns the jobs that others now hold."""
        return _jobs(await self._call("renew", owner, lease_seconds, *(job.encode() for job in jobs)))

    async def hold_for_owners(self, lease_seconds: float, jobs: Collection[Job]) -> None:
        """Lease running jobs that Redis forgot to nobody: a live worker takes its own back in time."""
        await self._call("hold", lease_seconds, *(job.encode() for job in jobs))

    async def depth(self, lane_id: str) -> Depth:
        return Depth(*await self._call("depth", lane_id))

    async def gates_in_line(self) -> set[str]:
        """Those that have jobs ready, and have yet to have their first turn."""
        return {lane.decode() for lane in await self._call("in_line")}

    async def drop(self, lane_id: str) -> None:
        await self._call("drop", lane_id)

    async def notify(self, lane_id: str) -> None:
        """Ask the coordinator to look at a lane."""
        await self._call("notify", lane_id)

    async def lead(self, owner: str, seconds: float) -> tuple[bool, list[str]] | None:
        """If `owner` coordinates: whether it has only just begun to, and the lanes that changed."""
        reply = await self._call("lead", owner, seconds)
        return (bool(reply[0]), [lane.decode() for lane in reply[1:]]) if reply else None

    async def resign(self, owner: str) -> None:
        await self._call("resign", owner)

    async def report_full_disk(self, message: str, seconds: int) -> None:
        """Tell the other processes, for this long, what can't be written to the database."""
        await self._call("report_full_disk", message, seconds)

    async def full_disk(self) -> str | None:
        message: bytes | None = await self._call("full_disk")
        return message.decode() if message else None

    async def _call(self, *arguments: str | bytes | float) -> Any:
        try:
            return await self._script(keys=[_PREFIX], args=arguments)
        except (RedisError, OSError) as error:
            if isinstance(error, ReadOnlyError):  # After a failover, the name leads to another server.
                await self.redis.connection_pool.disconnect(inuse_connections=False)
            raise Unavailable(f"Redis can't be used: {error}") from error


def _jobs(payloads: Sequence[bytes]) -> list[Job]:
    return [Job(*orjson.loads(payload)) for payload in payloads]
