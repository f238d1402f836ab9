"""The cost of sampling a large log, and of refusing an archive: `python benchmarks/log_import.py`.

Each file is read in a new process, whose CPU time for the read and peak resident memory are measured.
Exits 1 if a target is missed.

The logs hold requests of about 1.2 kB, in conversations of one to four calls with no ids, and 500 cases are
sampled.
"""

import argparse
import gzip
import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

MB = 1_000_000
SAMPLE = 500
MOST_MEMORY_MB, MOST_TIME_RATIO, MOST_SECONDS_TO_REFUSE = 300, 12, 5


class Measured(NamedTuple):
    outcome: str
    seconds: float
    peak_mb: float


def write_log(path: Path, size: int) -> None:
    """Requests and responses in conversations of one to four calls, which no id ties together."""
    noise = random.Random(0)
    with path.open("wb") as log:
        while log.tell() < size:
            messages = [{"role": "system", "content": "Answer the customer's question."}]
            for _ in range(noise.randint(1, 4)):
                messages.append({"role": "user", "content": noise.randbytes(60).hex()})
                reply = {"role": "assistant", "content": noise.randbytes(150).hex()}
                usage = {"prompt_tokens": 100 * len(messages), "completion_tokens": 80}
                response = {"model": "old", "choices": [{"message": reply}], "usage": usage}
                log.write(
                    json.dumps({"request": {"messages": messages}, "response": response}).encode() + b"\n"
                )
                messages.append(reply)


def write_gzip(path: Path) -> None:
    path.write_bytes(gzip.compress(b"\n" * 10 * MB) * 1000)


def write_eval(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.json", "{}")
        for number in range(100):
            archive.writestr(f"samples/{number}.json", b" " * 10 * MB)


def write_parquet(path: Path) -> None:
    import pyarrow.parquet  # type: ignore[import-untyped]

    column = pyarrow.DictionaryArray.from_arrays([0] * 10_000, ["x" * MB])
    pyarrow.parquet.write_table(pyarrow.table({"input": column}), path, store_schema=False)


def read(path: Path) -> Measured:
    from sluicegate.core.errors import InvalidInput
    from sluicegate.files.cases import read_cases
    from sluicegate.files.options import ImportOptions
    from sluicegate.files.results import read_results

    start = time.process_time()
    try:
        if path.suffix == ".eval":
            outcome = f"{len(read_results(path))} results"
        else:
            outcome = f"{len(read_cases(path, ImportOptions(max_cases=SAMPLE)).cases)} cases"
    except InvalidInput as error:
        outcome = "refused" if "unpacks to more than the limit" in str(error) else str(error)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(outcome, time.process_time() - start, peak / MB)


def measure(label: str, path: Path, write: Callable[..., None], *arguments: Any) -> Measured:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(write, path, *arguments).result()
        measured = pool.submit(read, path).result()
    path.unlink()
    print(f"| {label} | {measured.outcome} | {measured.seconds:.2f} | {measured.peak_mb:.0f} |", flush=True)
    return measured


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100, help="in the smaller log")
    size = parser.parse_args().megabytes
    print("| File | Outcome | CPU seconds | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        logs = [measure(f"A log of {n:,} MB", folder / "log", write_log, n * MB) for n in (size, size * 10)]
        packed = [
            measure("Gzip that unpacks to 10 GB", folder / "log.gz", write_gzip),
            measure("An `.eval` that unpacks to 1 GB", folder / "log.eval", write_eval),
            measure("Parquet that unpacks to 10 GB", folder / "log.parquet", write_parquet),
        ]
    ratio = logs[1].seconds / logs[0].seconds
    print(f"\nTen times the log: {ratio:.1f} times the time (at most {MOST_TIME_RATIO}).")
    met = (
        ratio <= MOST_TIME_RATIO
        and all(each.outcome == f"{SAMPLE} cases" for each in logs)
        and all(each.outcome == "refused" and each.seconds < MOST_SECONDS_TO_REFUSE for each in packed)
        and all(each.peak_mb < MOST_MEMORY_MB for each in logs + packed)
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
