"""What a worker does for an episode's scorers."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from sluicegate.config import Config
from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.values import JsonObject
from sluicegate.matching.matches import Extraction
from sluicegate.scorers.judging.question import Answer, Question
from sluicegate.scorers.python import PythonScorerSpec
from sluicegate_worker.runtime.threads import run_match
from sluicegate_worker.scoring.asking import JudgeCalls, ask

RunPython = Callable[[PythonScorerSpec, Trajectory], Awaitable[Score | Mapping[str, Score]]]


class WorkerTools:
    def __init__(self, calls: JudgeCalls, run_python: RunPython, config: Config) -> None:
        self.config = config
        self._calls = calls
        self._run_python = run_python
        self._turn = asyncio.Lock()

    async def ask(self, question: Question[Answer]) -> tuple[Answer, int]:
        # One at a time, so that a kill loses at most one call of an episode, however many judges it has.
        async with self._turn:
            return await ask(question, self._calls)

    async def run_plugin(
        self, name: str, options: JsonObject, trajectory: Trajectory
    ) -> Score | Mapping[str, Score]:
        return await self._run_python(PythonScorerSpec(name=name, options=options), trajectory)

    async def run_match(self, match: str, extraction: Extraction, compare: Callable[[], Score]) -> Score:
        return await run_match(match, extraction, compare)
