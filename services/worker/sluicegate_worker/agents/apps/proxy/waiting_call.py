"""One of an app's model calls, which the app may stop waiting for."""

import asyncio
import contextlib
import time

from sluicegate_worker.episode.episode import Episode

_HARMLESS_DELAY_SECONDS = 0.25
"""More than storing a reply takes."""


class GivenUp(Exception):
    """Nobody waits for the reply any more, so the call isn't sent."""


class WaitingCall:
    """The model layer waits through it: in a queue, before a retry, and for 0 seconds before it sends."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._began = time.monotonic()
        self._patience: float | None = None
        """How long the app waited, if it gave up."""
        self._was_held = False
        self._sleep: asyncio.Timeout | None = None

    def give_up(self) -> None:
        if self._patience is None:
            self._patience = time.monotonic() - self._began
            if self._sleep is not None:
                self._sleep.reschedule(0)

    def was_lost_by_us(self, model_seconds: float) -> bool:
        """Once it has ended. An app that gives up on a slow model would do so in service too."""
        if self._patience is None:
            return False
        delay = time.monotonic() - self._began - model_seconds
        return self._was_held or (model_seconds < self._patience and delay > _HARMLESS_DELAY_SECONDS)

    async def wait(self, seconds: float) -> None:
        self._was_held |= seconds > 0
        if seconds == 0:
            await self._episode.wait(0)
        elif self._patience is None:
            try:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None) as self._sleep:
                        await self._episode.wait(seconds)
            finally:
                self._sleep = None
        if self._patience is not None:
            raise GivenUp

    async def report_wait(self, cause: str, seconds: float) -> None:
        await self._episode.report_wait(cause, seconds)
