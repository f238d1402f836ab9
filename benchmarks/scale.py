"""How sluicegate holds up when things get large: `python -m benchmarks.scale [NAME…]`."""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

import redis

from benchmarks.rig import Rig, cpu_seconds, memory_mb, rig
from tests.support.processes import program, wait_until


def watch(system: Rig, run: Any, sample: Callable[[], float], *, every: float = 0.5) -> list[float]:
    """Samples taken until the run has ended."""
    samples = []
    while system.api.read(f"/runs/{run['id']}", wait=every)["status"] in ("queued", "running"):
        samples.append(sample())
    system.finish(run)
    return samples


def deep() -> None:
    """One worker with 2,000 episodes in flight and 4 s replies, through two full waves."""
    slots, delay = 2000, 4
    with rig(slots=slots) as system:
        run = system.submit(2 * slots, f"m,delay={delay}")
        peak_mb = max(watch(system, run, lambda: memory_mb(system.workers[0].pid)))
        stats = system.model.stats()
    rate = stats["replies"] / (stats["last_at"] - stats["first_at"])
    print(f"  {rate:.0f} calls a second, {rate / (slots / delay):.1%} of the ideal; {peak_mb:.0f} MB at most")


def wide() -> None:
    """Eight workers of 50 slots with replies in 1 to 3 s, and what they cost the database and Redis."""
    with rig(workers=8, slots=50) as system, redis.Redis.from_url(system.redis.url) as client:

        def counters() -> list[float]:
            query = "SELECT pg_current_wal_lsn() - '0/0', txid_current(), count(*) FROM pg_stat_activity"
            chosen = "WHERE application_name = 'sluicegate'"
            psql = [program("psql"), "-At", "-c", f"{query} {chosen}", system.database_url]
            row = subprocess.run(psql, capture_output=True, text=True, check=True).stdout
            info: Any = client.info("commandstats")
            return [*map(float, row.split("|")), info["cmdstat_evalsha"]["calls"], time.monotonic()]

        idle = [cpu_seconds(worker.pid) for worker in system.workers]
        time.sleep(20)
        shares = [(cpu_seconds(w.pid) - before) / 20 for w, before in zip(system.workers, idle, strict=True)]
        print(
            f"  an idle worker uses {statistics.median(shares):.2%} of a core, the busiest {max(shares):.2%}"
        )

        run = system.submit(2000, "m,delay=2,spread=1")
        wait_until(lambda: system.model.stats().get("replies", 0) > 1000)
        first, calls, used = counters(), system.model.stats()["replies"], system.cpu()
        busy, calling = [], []
        for _ in range(160):
            time.sleep(0.3)
            busy.append(system.api.read(f"/runs/{run['id']}")["counts"]["running"])
            calling.append(system.model.stats()["in_flight"])
        last, calls = counters(), system.model.stats()["replies"] - calls
        used = {part: seconds - used[part] for part, seconds in system.cpu().items()}
        system.finish(run)
    wal, commits, _, scripts, seconds = (b - a for a, b in zip(first, last, strict=True))
    print(f"  {statistics.mean(busy):.1f} of 400 slots busy, {statistics.mean(calling):.1f} in a call")
    print(f"  {calls / seconds:.0f} calls, {commits / seconds:.0f} commits, {scripts / seconds:.0f} scripts")
    print(f"  and {wal / seconds / 1e3:.0f} kB of WAL a second, on {last[2]:.0f} connections")
    print(
        "  cores: "
        + ", ".join(f"{part} {used[part] / seconds:.3f}" for part in ("worker", "postgres", "redis"))
    )


def long() -> None:
    """A run of 100,000 episodes against one of 10,000, each on a new system."""
    small, large = _measure_run(10_000), _measure_run(100_000)
    for name in small:
        print(f"  {name:28}{small[name]:9.2f}{large[name]:9.2f}  ×{large[name] / small[name]:.2f}")


def _measure_run(episodes: int) -> dict[str, float]:
    with rig() as system:

        def read_ms(path: str, **params: object) -> float:
            began = time.perf_counter()
            system.api.read(path, **params)
            return 1000 * (time.perf_counter() - began)

        def usual_ms(path: str, **params: object) -> float:
            return statistics.median(read_ms(path, **params) for _ in range(51))

        before = sum(system.cpu().values())
        run = system.submit(episodes)
        path = f"/runs/{run['id']}"
        while_running = usual_ms(path)
        memory = watch(system, run, lambda: memory_mb(system.workers[0].pid), every=2)
        return {
            "CPU ms an episode": 1000 * (sum(system.cpu().values()) - before) / episodes,
            "worker MB at most": max(memory),
            "ms to read it while running": while_running,
            "ms to read it once ended": usual_ms(path),
            "ms for the first page": usual_ms(f"{path}/episodes"),
            "ms for a late page": usual_ms(f"{path}/episodes", cursor=episodes - 200),
        }


MEASURES = {measure.__name__: measure for measure in (deep, wide, long)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(MEASURES)}; all by default")
    for name in parser.parse_args().names or MEASURES:
        print(f"{name}: {MEASURES[name].__doc__}", flush=True)
        MEASURES[name]()


if __name__ == "__main__":
    main()
