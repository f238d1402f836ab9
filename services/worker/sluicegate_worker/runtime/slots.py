"""An episode's place in a worker: how it waits, and how it is told to stop."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import Protocol

_STALLED_SECONDS = 5.0
"""An episode that has got no further for this long is only waiting, whatever it waits for."""


class Interrupted(Exception):
    """The episode must stop here: its run ended, its lease was lost, or the worker is shutting down."""


class Waiter(Protocol):
    async def wait(self, seconds: float) -> None:
        """Sleep without holding a worker slot. Raises `Interrupted`, also for 0 seconds."""


class Slot:
    def __init__(self) -> None:
        self.restarts_if_handed_back = False
        self._abortable: asyncio.Task[object] | None = None
        self._aborted = False
        self._interrupted = False
        self._draining = False
        self._sleepers: set[asyncio.Future[None]] = set()
        self._progress_at = time.monotonic()

    def progressed(self) -> None:
        self._progress_at = time.monotonic()

    def only_waits(self, now: float) -> bool:
        return bool(self._sleepers) or now - self._progress_at > _STALLED_SECONDS

    async def wait(self, seconds: float) -> None:
        if seconds > 0 and not self._must_stop():
            sleeper = asyncio.get_running_loop().create_future()
            self._sleepers.add(sleeper)
            try:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await sleeper
            finally:
                self._sleepers.discard(sleeper)
        if self._must_stop():
            raise Interrupted

    def interrupt(self) -> None:
        """Stop before the next call. One that is in flight is finished and stored."""
        self._interrupted = True
        self._wake()

    def drain(self) -> None:
        """Like `interrupt`, but an episode that can't be resumed plays on for as long as it may."""
        self._draining = True
        self._wake()

    def abort(self) -> None:
        """Stop now, and give up the call in flight."""
        self._interrupted = True
        if self._abortable is not None and not self._aborted:
            self._aborted = True
            self._abortable.cancel()

    @contextlib.contextmanager
    def abortable(self) -> Iterator[None]:
        """The only part that `abort` cuts short, with `Interrupted`. What was played is stored after it."""
        if self._must_stop():
            raise Interrupted
        task = self._abortable = asyncio.current_task()
        assert task is not None
        try:
            yield
        except asyncio.CancelledError:
            if self._aborted and task.uncancel() == 0:
                raise Interrupted from None
            raise
        finally:
            self._abortable = None

    def _must_stop(self) -> bool:
        return self._interrupted or (self._draining and not self.restarts_if_handed_back)

    def _wake(self) -> None:
        if self._must_stop():
            for sleeper in self._sleepers:
                if not sleeper.done():
                    sleeper.set_result(None)
