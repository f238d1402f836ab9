import asyncio
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import psutil

from sluicegate import Action, Case, StopReason, Trajectory
from sluicegate.config import Config
from sluicegate.registry import load_registry
from sluicegate.settings import Settings
from sluicegate.specs.scorers import PythonScorerSpec
from sluicegate_worker.environments.sessions import Sessions

UNRULY = Path(__file__).with_name("unruly.py")


class Waiter:
    waits = 0

    async def wait(self, seconds):
        self.waits += 1
        await asyncio.sleep(seconds)


class Worker:
    """The part of a worker that plugins meet."""

    def __init__(self, config=None, timeout=30):
        config = config or Config(plugins=[str(UNRULY)])
        self.registry = load_registry(config)
        self.sessions = Sessions(Settings(step_timeout_seconds=timeout), config, self.registry)
        self.waiter = Waiter()

    @classmethod
    def running(cls, *args, **kwargs):
        return aclosing(cls(*args, **kwargs))

    async def aclose(self):
        await self.sessions.close()

    @asynccontextmanager
    async def session(self, name="unruly", **options):
        session = self.sessions.open(name, self.registry.environment(name).Options(**options), self.waiter)
        try:
            yield session
        finally:
            await session.close()

    async def score(self, source):
        trajectory = Trajectory(Case(), [], [], "", StopReason.DONE, {"task": 1.0})
        spec = PythonScorerSpec(name="unruly", options={"source": source})
        return await self.sessions.run_scorer(spec, trajectory)


def run(source):
    return Action("run", {"source": source})


def gone(*pids):
    def ended(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, pids))


async def until_gone(*pids):
    async with asyncio.timeout(20):
        while not gone(*pids):
            await asyncio.sleep(0.02)
