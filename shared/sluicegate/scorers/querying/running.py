"""Runs queries in a process of their own, where time and memory can be limited whatever SQLite is doing."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sluicegate.core.errors import EpisodeError
from sluicegate.processes import Launch, TooMuchOutput, run_to_end

Row = Sequence[str | int | float | None]

_HOST = Launch(
    [sys.executable, "-I", "-S", str(Path(__file__).with_name("host.py"))], variables={}, memory_bytes=2**29
)
_MOST_OUTPUT_BYTES = 2**28


class Database(NamedTuple):
    """One of the two is set."""

    setup: str | None = None
    file: Path | None = None


@dataclass(frozen=True, slots=True)
class Result:
    columns: int = 0
    rows: Sequence[Row] = field(default_factory=list)
    error: str | None = None
    database_error: str | None = None


class Limits(NamedTuple):
    seconds: float
    """Of CPU, for each query."""
    most_rows: int
    kept_rows: int
    clock_seconds: float
    """For all of them."""


def run_queries(queries: Mapping[Database, Sequence[str]], limits: Limits) -> list[Result]:
    """In order. Raises `OutOfTime` and `EpisodeError`."""
    databases = [
        {"setup": setup, "uri": file and f"{file.as_uri()}?mode=ro", "queries": listed}
        for (setup, file), listed in queries.items()
    ]
    work = json.dumps({"databases": databases, **limits._asdict()}).encode()
    try:
        code, output = run_to_end(
            _HOST, work, seconds=limits.clock_seconds, most_output_bytes=_MOST_OUTPUT_BYTES
        )
    except (OSError, TooMuchOutput) as error:
        raise EpisodeError(f"SQLite's process failed: {error!r}") from None
    if code != 0:
        raise EpisodeError(f"SQLite's process failed with exit code {code}")
    return [Result(**result) for result in json.loads(output)]
