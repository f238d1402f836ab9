"""Keeps the matches that can take long off the event loop."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sluicegate.matching.matches import Extraction

_Result = TypeVar("_Result")

# Each of these threads waits for a process. In the loop's own pool they would hold up all its other work.
_MATH_THREADS = ThreadPoolExecutor(min(4, os.cpu_count() or 1), thread_name_prefix="math")


def is_slow(match: str, extraction: Extraction) -> bool:
    """A user's regular expression may run until its time limit."""
    return match == "math" or extraction.extract is not None


async def run_match(match: str, extraction: Extraction, compare: Callable[[], _Result]) -> _Result:
    """Call `compare`, which makes this match, where it holds up nothing else."""
    if not is_slow(match, extraction):
        return compare()
    threads = _MATH_THREADS if match == "math" else None
    return await asyncio.get_running_loop().run_in_executor(threads, compare)
