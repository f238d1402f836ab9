"""What playing an app costs, with `sluicegate serve` on a data folder: `python -m benchmarks.apps`."""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psutil

from tests.support.cluster import Api, Process
from tests.support.model_server import ModelServer

DRIVERS = Path(__file__).with_name("drivers")
TURNS, EPISODES, ROUNDS = 20, 4, 3


class Bench:
    def __init__(self, folder: Path, model: ModelServer) -> None:
        self.folder, self.model = folder, model
        app = {"python": "calling_app.py:converse", "directory": str(DRIVERS)}
        (folder / "config.json").write_text(
            json.dumps({"apps": {"app": app, "wide": app | {"concurrency": 20}}})
        )

    @contextmanager
    def serving(self, **env: str) -> Iterator[tuple[Process, Api]]:
        env |= {
            "SLUICEGATE_DATA_DIR": str(self.folder),
            "SLUICEGATE_CONFIG": str(self.folder / "config.json"),
        }
        with Process("serve", env=env) as server, Api(server.url) as api:
            yield server, api

    def agent(self, app: str | None, model: str = "m,echo=0") -> dict[str, Any]:
        return {"app": app, "model": model, "base_url": self.model.base_url}


def cases(count: int, calls: int) -> list[dict[str, Any]]:
    return [{"input": str(calls), "target": "done"}] * count


def completed(run: Any) -> Any:
    if run["status"] != "completed" or run["scores"]["task"]["mean"] != 1:
        raise RuntimeError(f"the run didn't score 1: {run['error']}")
    return run


def overhead(bench: Bench) -> None:
    """The same conversations in turn: by the app alone, by the app through the proxy, and by `chat`."""
    follow_ups = [f"Question {number}: {'word ' * 40}[[done]]" for number in range(TURNS - 1)]
    chats = [{"input": "[[done]]", "target": "done", "params": {"follow_ups": follow_ups}}] * EPISODES
    alone = f"import calling_app as app; [app.converse({TURNS}) for _ in range({EPISODES})]"
    rounds = []
    with bench.serving() as (server, api):

        def timed(**spec: Any) -> tuple[float, float]:
            cpu = -sum(psutil.Process(server.pid).cpu_times()[:2])
            bench.model.reset()
            completed(api.run(**spec, limits={"concurrency": 1}))
            cpu += sum(psutil.Process(server.pid).cpu_times()[:2])
            return between_calls(), cpu / (TURNS * EPISODES) * 1000

        def between_calls() -> float:
            stats = bench.model.stats()
            return float((stats["last_at"] - stats["first_at"]) / (stats["requests"] - 1) * 1000)

        for _ in range(ROUNDS):
            bench.model.reset()
            env = os.environ | {"OPENAI_BASE_URL": bench.model.base_url}
            subprocess.run([sys.executable, "-c", alone], cwd=DRIVERS, env=env, check=True)
            floor = between_calls()
            direct, direct_cpu = timed(agent=bench.agent(None), cases=chats)
            proxied, proxied_cpu = timed(agent=bench.agent("app"), cases=cases(EPISODES, TURNS))
            rounds.append((proxied - floor, direct - floor, proxied_cpu, direct_cpu))
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, (ours, theirs) in (("time added", medians[:2]), ("worker's CPU", medians[2:])):
        print(f"{name}: {ours:.1f} ms by the proxy, {theirs:.1f} directly: {ours / theirs:.2f}x (target: 3x)")


def imports(bench: Bench) -> None:
    log = bench.folder / "imports"
    with bench.serving(BENCHMARK_IMPORTS=str(log)) as (_, api):
        completed(api.run(agent=bench.agent("app"), cases=cases(200, 1)))
    print(f"200 cases, 8 at a time: imported {len(log.read_text().split())} times (target: 8)")


def killed(bench: Bench) -> None:
    bench.model.reset()
    with bench.serving() as (server, api):
        run = api.submit("/runs", {"agent": bench.agent("wide", "m,echo=0,delay=2"), "cases": cases(20, 6)})
        while (stats := bench.model.stats())["requests"] < 60 or stats["in_flight"] < 20:
            if stats["requests"] == 120:
                raise RuntimeError("20 calls were never in flight at once")
            time.sleep(0.05)
        children = psutil.Process(server.pid).children(recursive=True)
        server.kill()
    left = [child for child in psutil.wait_procs(children, 3)[1] if child.status() != psutil.STATUS_ZOMBIE]
    with bench.serving() as (_, api):
        completed(api.ended(run))
    twice = bench.model.stats()["requests"] - 120
    print(
        f"kill -9: {twice} calls paid twice (target: 20); {len(left)} of {len(children)} processes left (0)"
    )


def stored(bench: Bench) -> None:
    size = "SUM(LENGTH(messages) + COALESCE(LENGTH(steps), 0) + COALESCE(LENGTH(details), 0))"
    query = f"SELECT {size} FROM turns JOIN episodes ON episodes.id = episode_id WHERE run_id = ?"
    with bench.serving() as (_, api):
        runs = [completed(api.run(agent=bench.agent("app"), cases=cases(1, calls))) for calls in (10, 100)]
    with closing(sqlite3.connect(bench.folder / "sluicegate.db")) as database:
        few, many = (database.execute(query, [run["id"]]).fetchone()[0] for run in runs)
    print(f"stored: {many:,} bytes for 100 calls, {few:,} for 10: {many / few:.1f}x (target: 12x)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, ModelServer() as model_server:
        for measure in (overhead, imports, killed, stored):
            measure(Bench(Path(directory), model_server))
