"""The one retry policy: when to send a failed call again, and when to give up."""

import random
import time
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from sluicegate_worker.models.failures import CallFailed, Kind
from sluicegate_worker.runtime.slots import Waiter


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    attempts: int = 8
    """Throttling and outages don't use these up; only time bounds them."""
    patience_seconds: float = 600
    first_contact_seconds: float = 6
    """How long to try a server that isn't known to have worked lately."""
    first_delay: float = 0.25
    longest_delay: float = 8
    longest_retry_after: float = 60


class Retries:
    """The failures of one call."""

    def __init__(self, policy: RetryPolicy) -> None:
        self.failures = 0
        self._policy = policy
        self._counted = 0
        self._seconds = 0.0
        self._began = time.monotonic()

    def delay_after(self, failure: CallFailed, took: float, *, server_worked: bool) -> float | None:
        """Seconds until the next attempt, or None to give up. `server_worked`: it answered someone lately."""
        policy = self._policy
        self.failures += 1
        self._seconds += took
        restarting = server_worked and failure.status in (502, 503)
        if failure.kind not in (Kind.THROTTLED, Kind.UNREACHABLE) and not restarting:
            self._counted += 1
        # Time in an endpoint's queue counts only while that queue leads nowhere.
        spent = self._seconds if server_worked else max(self._seconds, time.monotonic() - self._began)
        stranger = failure.kind is Kind.UNREACHABLE and not server_worked
        left = (policy.first_contact_seconds if stranger else policy.patience_seconds) - spent
        if left <= 0 or self._counted >= policy.attempts:
            return None
        if failure.retry_after:
            # Never early, and spread out, so that calls refused together don't return together.
            asked = min(max(failure.retry_after, 0.01 * self.failures), policy.longest_retry_after)
            delay = asked * random.uniform(1, 1.25)
        else:
            ceiling = policy.first_delay * 2 ** min(self.failures - 1, 20)
            delay = min(min(ceiling, policy.longest_delay) * random.uniform(0.5, 1), left)
        self._seconds += delay
        return delay


@runtime_checkable
class Watched(Protocol):
    """A waiter whose run someone may be watching."""

    async def report_wait(self, cause: str, seconds: float) -> None: ...


async def wait_to_retry(waiter: Waiter, seconds: float, cause: str) -> None:
    """`cause` is shown to users, so it must hold no key."""
    if isinstance(waiter, Watched):
        await waiter.report_wait(cause, seconds)
    await waiter.wait(seconds)
