"""A whole sluicegate on loopback, with a meter on each process."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from tests.support.cluster import Api, Cluster, Process
from tests.support.model_server import ModelServer
from tests.support.services import Postgres, Redis

NOW, EARLIER = "this release", "earlier release"


def releases() -> dict[str, dict[str, str]]:
    """The variables that run this checkout, and the one that EARLIER_CHECKOUT names, if any."""
    if "EARLIER_CHECKOUT" not in os.environ:
        return {NOW: {}}
    checkout = Path(os.environ["EARLIER_CHECKOUT"]).resolve(strict=True)
    roots = [checkout / "shared", checkout / "migrations", *checkout.glob("services/*")]
    return {NOW: {}, EARLIER: {"PYTHONPATH": os.pathsep.join(map(str, roots))}}


def cpu_seconds(pid: int) -> float:
    """Of a process and all its descendants, living or not."""
    root = psutil.Process(pid)
    total = 0.0
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def memory_mb(pid: int) -> float:
    return float(psutil.Process(pid).memory_info().rss) / 1e6


@dataclass
class Rig:
    api: Api
    api_process: Process
    workers: list[Process]
    postgres: Postgres
    redis: Redis
    model: ModelServer
    database_url: str

    def cpu(self) -> dict[str, float]:
        return {
            "api": cpu_seconds(self.api_process.pid),
            "worker": sum(cpu_seconds(worker.pid) for worker in self.workers),
            "postgres": cpu_seconds(self.postgres.pid),
            "redis": cpu_seconds(self.redis.pid),
        }

    def cpu_since(self, before: dict[str, float]) -> dict[str, float]:
        return {part: seconds - before[part] for part, seconds in self.cpu().items()}

    def submit(self, episodes: int, model: str = "m", **agent: str) -> Any:
        cases = [{"params": {"task_name": "card_completion_easy"}}] * episodes
        return self.api.submit(
            "/runs", {"agent": {"model": model, "base_url": self.model.base_url, **agent}, "cases": cases}
        )

    def finish(self, run: Any) -> None:
        run = self.api.ended(run, seconds=3600)
        if run["status"] != "completed" or run["scores"]["task"]["mean"] != 1:
            raise RuntimeError(f"the run didn't score 1: {run['error']}")


@contextlib.contextmanager
def rig(*, workers: int = 1, slots: int = 64, **env: str) -> Iterator[Rig]:
    with Postgres(durable=True) as postgres, Redis() as redis, ModelServer() as model:
        database_url = postgres.create_database()
        with Cluster(database_url, redis.url, **env) as cluster:
            api_process = cluster.start("api")
            started = [cluster.start_worker(slots) for _ in range(workers)]
            with Api(api_process.url) as api:
                yield Rig(api, api_process, started, postgres, redis, model, database_url)


@contextlib.contextmanager
def rig_of_each_release() -> Iterator[dict[str, Rig]]:
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(rig(workers=1, slots=64, **env)) for name, env in releases().items()}
