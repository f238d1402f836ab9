"""One OpenEnv server as a worker knows it: its schemas, and who is waiting for a place on it."""

import asyncio
import bisect
import heapq
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

import aiohttp

from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.values import JsonObject
from sluicegate_worker.environments.openenv.wire import (
    Connection,
    Disconnected,
    Observed,
    Refusal,
    Unreachable,
    fetch_schemas,
)
from sluicegate_worker.runtime.slots import Waiter

_SCHEMA_SECONDS = 10.0
"""Short, because another environment may be deployed at the same address."""
_PROBE_SECONDS = 0.25
"""How often a full server is tried for a place that another client gave up."""
_FIRST_CONTACT_SECONDS = 1.0
_RESTART_SECONDS = 15.0
"""How long a server that was just in use gets to come back."""
_FULL_TIMEOUTS = 30
"""A full server is given up on after this many step timeouts without a place for this worker."""


@dataclass(frozen=True, slots=True)
class Place:
    """A connection whose reset succeeded."""

    connection: Connection
    schemas: JsonObject
    first: Observed
    taken_at: float


class Server:
    def __init__(self, url: str, http: Callable[[], aiohttp.ClientSession], timeout: float) -> None:
        self.url = url
        self._http = http
        self._timeout = timeout
        self._schemas: asyncio.Task[JsonObject] | None = None
        self._schemas_expire = 0.0
        self._playing = 0
        self._last_played = -math.inf
        self._line: list[float] = []
        """When each waiting episode first asked. A gate can stop early only if its cases come in order."""
        self._vacancies: list[float] = []
        """A heap of the times from which one more waiting episode may try."""
        self._next_probe = 0.0

    async def enter(self, params: JsonObject, waiter: Waiter) -> Place:
        """Connect and reset, waiting while the server is full or restarting."""
        began = monotonic()
        failing_since: float | None = None
        crowded = bool(self._line)
        while True:
            if crowded:
                await self._wait_for_turn(waiter, began)
            tried_at = monotonic()
            try:
                return await self._try_to_enter(params)
            except Refusal as refusal:
                if refusal.code != "CAPACITY_REACHED":
                    raise EpisodeError(f"{self.url} could not reset the case: {refusal.reason}") from None
                crowded, failing_since = True, None
                self._next_probe = monotonic() + _PROBE_SECONDS
            except (Unreachable, Disconnected) as failure:
                # This includes a full server that hung up before its error could be read.
                crowded, failing_since = False, failing_since or tried_at
                self._give_up_if_overdue(failure, failing_since)
                await waiter.wait(_PROBE_SECONDS * random.uniform(1, 2))

    async def leave(self, place: Place) -> None:
        try:
            await place.connection.close()
        finally:
            self._playing -= 1
            now = self._last_played = monotonic()
            # After a long episode the place stays open for a moment, so that other workers get turns too.
            self._offer_vacancy(now + min(_PROBE_SECONDS, (now - place.taken_at) / 20))

    async def _try_to_enter(self, params: JsonObject) -> Place:
        schemas = await self._current_schemas()
        connection = await Connection.open(self._http(), self.url, self._timeout)
        try:
            first = await connection.observe("reset", params)
        except BaseException as error:
            await connection.close()
            if isinstance(error, Refusal) and error.code == "FACTORY_ERROR":
                raise Unreachable(error.reason) from None  # No other case would do better.
            raise
        self._playing += 1
        # Where there was one place there may be more; two tries for each success soon fill a large server.
        for _ in range(2):
            self._offer_vacancy(monotonic())
        return Place(connection, schemas, first, monotonic())

    async def _current_schemas(self) -> JsonObject:
        if self._schemas is None or (self._schemas.done() and monotonic() > self._schemas_expire):
            self._schemas = asyncio.create_task(fetch_schemas(self._http(), self.url, self._timeout))
            self._schemas.add_done_callback(self._keep_schemas)
            self._schemas_expire = 0.0
        # Episodes share one request, so cancelling one of them must not cancel it.
        return await asyncio.shield(self._schemas)

    def _keep_schemas(self, fetch: asyncio.Task[JsonObject]) -> None:
        if not fetch.cancelled() and fetch.exception() is None:
            self._schemas_expire = monotonic() + _SCHEMA_SECONDS

    def _give_up_if_overdue(self, failure: Unreachable | Disconnected, since: float) -> None:
        self._schemas_expire = 0.0
        restarting = isinstance(failure, Unreachable) and self._idle_seconds() < 4 * _RESTART_SECONDS
        grace = min(self._timeout, _RESTART_SECONDS if restarting else _FIRST_CONTACT_SECONDS)
        if monotonic() - since < grace:
            return
        if isinstance(failure, Disconnected):
            raise failure
        message = f"can't use the OpenEnv server {self.url}: {failure}"
        raise Unusable(message, Cause(code=CauseCode.UNREACHABLE)) from None

    def _idle_seconds(self) -> float:
        return 0.0 if self._playing else monotonic() - self._last_played

    def _offer_vacancy(self, at: float) -> None:
        if len(self._vacancies) < len(self._line):
            heapq.heappush(self._vacancies, at)

    async def _wait_for_turn(self, waiter: Waiter, began: float) -> None:
        """Return when a try is worth a connection, so that a crowd doesn't hammer the server."""
        patience = _FULL_TIMEOUTS * self._timeout
        bisect.insort(self._line, began)
        try:
            while True:
                # The further back it stands, the less often it looks.
                ahead = bisect.bisect_left(self._line, began)
                await waiter.wait(min(5.0, 0.01 * (ahead + 1)) * random.uniform(0.5, 1.5))
                is_first = self._line[0] == began
                now = monotonic()
                if is_first and self._vacancies and self._vacancies[0] <= now:
                    heapq.heappop(self._vacancies)
                    return
                if min(now - began, self._idle_seconds()) > patience:
                    raise Unusable(f"the OpenEnv server {self.url} has been full for {patience:g} s")
                if is_first and now >= self._next_probe:
                    self._next_probe = now + _PROBE_SECONDS
                    return
        finally:
            self._line.remove(began)
