"""The scorer `tests`."""

import asyncio
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.errors import EpisodeError, InvalidInput
from sluicegate.core.values import JsonObject, Name
from sluicegate.sandbox.running import MOST_OUTPUT_BYTES, Outcome, Report, Test, clock_seconds, sandbox_for
from sluicegate.scorers.coding.problem import BadTest, Problem, problem_of
from sluicegate.scorers.coding.program import program_of
from sluicegate.scorers.coding.syntax import MOST_CHARACTERS
from sluicegate.scorers.kind import Planning, ScorerKind, TextMatch, Tools
from sluicegate.scorers.refusals import no_answer, refuse_faults

_LONGEST_SHOWN_LINE = 200


class TestsSpec(ScorerKind):
    """Gives 1 if the reply's Python passes the case's `test` or `test_list` in a sandbox, else 0."""

    type: Literal["tests"] = "tests"
    """The kind of scorer."""
    name: Name = "tests"
    """The name of the score that it gives."""
    seconds: int = Field(default=10, ge=1, le=60)
    """The seconds of CPU time that a reply may take for all of a case's tests."""

    version = "1"
    text_match = TextMatch.REPLACED

    def check(self, planning: Planning) -> None:
        imports: set[str] = set()

        def fault(case: Case) -> str | None:
            try:
                imports.update(problem_of(case).test.imports)
            except BadTest as bad:
                return str(bad)
            return None

        refuse_faults(planning.cases, map(fault, planning.cases))
        if planning.config.sandbox.only_on_workers:
            return
        try:
            trial = Test("", imports=sorted(imports))
            report = sandbox_for(planning.config.sandbox).check("", trial, seconds=60)
        except EpisodeError as failure:
            raise InvalidInput(str(failure), field=planning.field) from None
        if report.outcome is Outcome.BROKEN_TEST:
            advice = "name a Python that has what they import as `sandbox.python` in the config"
            raise InvalidInput(f"the tests can't run ({report.detail}); {advice}", field=planning.field)

    def settings(self, planning: Planning) -> JsonObject:
        chosen = planning.config.sandbox.model_dump(include={"python", "memory_mb"}, exclude_defaults=True)
        return super().settings(planning) | chosen

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        if missing := no_answer(trajectory):
            return {self.name: missing}
        if len(trajectory.answer) > MOST_CHARACTERS:
            return {self.name: Score(0.0, f"the reply has more than {MOST_CHARACTERS:,} characters")}
        problem, program = await asyncio.to_thread(_read, trajectory)
        report = await sandbox_for(tools.config.sandbox).run(program, problem.test, self.seconds)
        if report.outcome is Outcome.PASSED:
            return {self.name: Score(1.0)}
        return {self.name: Score(0.0, self._reason(report, problem.test))}

    def _reason(self, report: Report, test: Test) -> str:
        match report.outcome:
            case Outcome.FAILED if report.line:
                line = test.test.split("\n")[report.line - 1].strip()[:_LONGEST_SHOWN_LINE]
                return f"the test failed at `{line}`: {report.detail}"
            case Outcome.FAILED:
                return f"the test failed: {report.detail}"
            case Outcome.NOT_LOADED:
                return f"the code doesn't run: {report.detail}"
            case Outcome.EXITED:
                return "the code exited or crashed before the test had ended"
            case Outcome.TIME:
                in_all = clock_seconds(self.seconds)
                return f"the code took more than {self.seconds} s of CPU, or {in_all} s in all"
            case Outcome.OUTPUT:
                return f"the code printed more than {MOST_OUTPUT_BYTES // 2**20} MB"
            case Outcome.IDLE_TEST:
                raise EpisodeError("the test ended without having used the reply's code")
            case _:
                raise EpisodeError(f"the test can't run: {report.detail}")


def _read(trajectory: Trajectory) -> tuple[Problem, str]:
    problem = problem_of(trajectory.case)
    return problem, program_of(trajectory.answer, problem)
