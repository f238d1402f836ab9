"""How an audit log's import time and memory grow: `python benchmarks/audit_import.py`.

Exits 1 unless time follows the log's size, and memory follows its pipelines and not its bytes.

The time is the best of three, and the heap is measured with tracemalloc.
"""

import argparse
import json
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

from sluicegate.files.cases import read_cases

MIB = 1024 * 1024


class Measured(NamedTuple):
    seconds: float
    peak_bytes: int


def write_log(path: Path, pipelines: int, input_chars: int) -> None:
    """The pipelines interleave, so that none can be forgotten before the log's end."""
    with path.open("w", encoding="utf-8") as log:
        for stage in ("read", "decide"):
            for number in range(pipelines):
                entry = {
                    "pipeline_id": f"p{number}",
                    "stage_id": stage,
                    "input": "Decide on: {input_text}",
                    "output": {"summary": f"refund {number}"},
                    "state_snapshot": {"input_text": f"Order {number} ".ljust(input_chars, "x")},
                }
                print(json.dumps(entry), file=log)
        for number in range(pipelines):
            print(json.dumps({"pipeline_id": f"p{number}", "is_complete": True, "verdict": "PASS"}), file=log)


def measure(path: Path, pipelines: int, input_chars: int) -> Measured:
    write_log(path, pipelines, input_chars)
    times = []
    for _ in range(3):
        start = time.process_time()
        read_cases(path)
        times.append(time.process_time() - start)
    tracemalloc.start()  # in a run of its own, since tracing is slow
    read_cases(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    size = path.stat().st_size / MIB
    print(f"| {pipelines:,} | {input_chars:,} | {size:.0f} | {min(times):.2f} | {peak / MIB:.1f} |")
    return Measured(min(times), peak)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipelines", type=int, default=10_000, help="in the smallest log")
    pipelines = parser.parse_args().pipelines
    print("| Pipelines | Input characters | Log MiB | CPU seconds | Peak heap MiB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "audit.jsonl")
        base = measure(path, pipelines, 200)
        more = measure(path, pipelines * 10, 200)
        longer = measure(path, pipelines, 4000)
    time_ratio, memory_ratio = more.seconds / base.seconds, longer.peak_bytes / base.peak_bytes
    print(f"\nTen times the pipelines: {time_ratio:.1f} times the time (at most 15).")
    print(f"Ten times the bytes, in the same pipelines: {memory_ratio:.1f} times the memory (at most 2).")
    return 0 if time_ratio <= 15 and memory_ratio <= 2 else 1


if __name__ == "__main__":
    sys.exit(main())
