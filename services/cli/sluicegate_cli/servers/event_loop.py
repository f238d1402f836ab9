"""The event loop that servers and one-shot commands run on."""

import asyncio
import contextlib
import gc
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

from sluicegate.telemetry.tracing import flush_traces

Result = TypeVar("Result")


def collect_garbage_often() -> None:
    """For a process that serves or plays. Until then, `main` has made collections rare."""
    gc.freeze()  # What imports made lives for ever.
    gc.set_threshold(100_000, 20, 20)  # Above what a wave of episodes allocates by itself.


def run_loop(main: Coroutine[Any, Any, Result]) -> Result:
    try:
        if sys.platform == "win32":
            return asyncio.run(main)
        import resource

        import uvloop

        # Each call in flight is a socket, and the usual soft limit is 1,024.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, hard if hard > 0 else 10_240), hard))
        return uvloop.run(main)
    finally:
        flush_traces()
