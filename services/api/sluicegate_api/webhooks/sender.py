"""The loop that delivers webhooks. Every API replica runs one, and SQL shares the work out."""

import asyncio
import contextlib
import random
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import timedelta

import structlog

from sluicegate.backend import Backend
from sluicegate.core.errors import InvalidInput, Unavailable
from sluicegate.store import deliveries
from sluicegate.store.hidden_urls import with_whole_urls
from sluicegate.store.tables import DeliveryRow, EventRow
from sluicegate.telemetry.metrics import WEBHOOK_ATTEMPTS
from sluicegate_api.webhooks.posting import TIMEOUT_SECONDS, Failure, Poster
from sluicegate_api.webhooks.receivers import Receivers

log = structlog.get_logger(__name__)

MOST_ATTEMPTS = 84
"""About three days."""
KEPT = timedelta(days=30)

_POLL_SECONDS = 1
_LAST_TRY_SECONDS = 3
_HOUR = 3600
_LEASE = timedelta(seconds=2 * TIMEOUT_SECONDS)
# A slow receiver can hold only its own share of the places.
_AT_ONCE, _AT_ONE_SERVER, _AT_ONE_URL = 128, 16, 4


class WebhookSender:
    def __init__(self, backend: Backend, listener: Callable[[EventRow], None]) -> None:
        """`listener` hears of each event that this replica takes."""
        self._backend = backend
        self._listener = listener
        self._receivers = Receivers(backend.settings, backend.config)
        self._poster = Poster()
        self._under_way: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._wake = asyncio.Event()
        self._stopping = False
        self._next_sweep = 0.0

    @contextlib.asynccontextmanager
    async def delivering(self) -> AsyncIterator[None]:
        """On the way out it makes one last quick try, so that a one-shot command delivers too."""
        async with contextlib.aclosing(self._poster):
            loop = asyncio.create_task(self._run())
            try:
                yield
            finally:
                self._stopping = True
                self._wake.set()
                await asyncio.wait([loop], timeout=_LAST_TRY_SECONDS)
                left = [loop, *self._under_way.values()]
                for task in left:
                    task.cancel()  # Its delivery is due again when the lease runs out.
                await asyncio.wait(left, timeout=1)

    async def _run(self) -> None:
        while True:
            self._wake.clear()
            is_last, found_work = self._stopping and not self._under_way, False
            with _surviving_errors():
                found_work = await self._look()
            if found_work:
                continue
            if is_last:
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _POLL_SECONDS)

    async def _look(self) -> bool:
        database = self._backend.database
        await self._backend.schema.require()
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _HOUR
            await deliveries.forget_given_up(database, KEPT)
        has_events, has_due = await deliveries.waiting(database)
        events = await deliveries.fan_out(database, self._receivers.deliveries_of) if has_events else ()
        for event in events:
            self._listener(event)
        started = bool(events or has_due) and await self._start_due()
        return bool(events) or started

    async def _start_due(self) -> bool:
        full_urls, full_servers = self._full()
        due = await deliveries.due(self._backend.database, full_urls, full_servers, limit=_AT_ONCE)
        started = False
        for delivery in due:
            key = delivery.event_id, delivery.url
            full_urls, full_servers = self._full()
            is_full = delivery.url in full_urls or _server_of(delivery.url) in full_servers
            if not is_full and key not in self._under_way and len(self._under_way) < _AT_ONCE:
                self._under_way[key], started = asyncio.create_task(self._deliver(delivery)), True
        return started

    def _full(self) -> tuple[list[str], list[str]]:
        urls = Counter(url for _, url in self._under_way)
        servers = Counter(map(_server_of, urls.elements()))
        return (
            [url for url, count in urls.items() if count >= _AT_ONE_URL],
            [server for server, count in servers.items() if count >= _AT_ONE_SERVER],
        )

    async def _deliver(self, delivery: DeliveryRow) -> None:
        with _surviving_errors():
            try:
                if await deliveries.claim(self._backend.database, delivery, lease=_LEASE):
                    await self._settle(delivery, await self._attempt(delivery))
            except Exception:
                await asyncio.sleep(_POLL_SECONDS)  # It may still be due, and must not spin.
                raise
        del self._under_way[delivery.event_id, delivery.url]
        self._wake.set()

    async def _attempt(self, delivery: DeliveryRow) -> Failure | None:
        try:
            signer = self._receivers.signer_for(delivery)
        except InvalidInput as error:  # Not final: in a rolling update, the next replica may know it.
            return Failure(str(error))
        url = await with_whole_urls(self._backend.database, delivery.url)
        return await self._poster.post(delivery, url, signer)

    async def _settle(self, delivery: DeliveryRow, failure: Failure | None) -> None:
        if failure is None:
            WEBHOOK_ATTEMPTS.labels("delivered").inc()
            await deliveries.delivered(self._backend.database, delivery)
            return
        gives_up = failure.final or delivery.attempts >= MOST_ATTEMPTS
        WEBHOOK_ATTEMPTS.labels("given_up" if gives_up else "failed").inc()
        (log.error if gives_up else log.warning)(
            "gave up on a webhook" if gives_up else "a webhook failed",
            event_id=delivery.event_id,
            receiver=_server_of(delivery.url),
            attempt=delivery.attempts,
            cause=failure.cause,
        )
        again_in = None if gives_up else _pause_after(delivery.attempts)
        await deliveries.failed(self._backend.database, delivery, failure.cause, again_in)


def _pause_after(attempts: int) -> timedelta:
    return timedelta(seconds=min(2 ** (attempts - 1), _HOUR) * random.uniform(0.9, 1.1))


def _server_of(url: str) -> str:
    """As it is spelt, so that SQL can match it."""
    return re.split(r"(?<![:/])/|\?", url, maxsplit=1)[0]


@contextlib.contextmanager
def _surviving_errors() -> Iterator[None]:
    try:
        yield
    except Unavailable:
        pass  # Readiness reports it, and the rows wait.
    except Exception:
        log.exception("can't deliver webhooks")
