"""CPU of scoring HumanEval's canonical solutions, against running each in a fresh interpreter.

SLUICEGATE_TEST_PUBLIC_DATA=FOLDER python -m benchmarks.sandbox
"""

import asyncio
import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import StopReason, Trajectory
from sluicegate.core.values import JsonObject
from sluicegate.scorers.tests import TestsSpec
from sluicegate_worker.scoring.episode import score_episode

TARGET = 2


def cpu_seconds() -> float:
    """Of this process and all that it has waited for."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


async def sandboxed(problem: JsonObject) -> None:
    case = Case(input=problem["prompt"], metadata=problem)
    trajectory = Trajectory(case, [], [], problem["canonical_solution"], StopReason.DONE, {})
    unused: Any = None
    scoring = await score_episode(trajectory, [TestsSpec()], kept={}, calls=unused, run_python=unused)
    assert scoring.scores == {"tests": 1}, scoring


def bare(python: str, problem: JsonObject) -> None:
    program = "{prompt}{canonical_solution}\n{test}\ncheck({entry_point})\n".format(**problem)
    subprocess.run([python, "-c", program], check=True, capture_output=True)


async def main(problems: list[JsonObject], empty_python: str) -> None:
    await sandboxed(problems[0])  # A worker sets the sandbox up once.
    pythons = {"this environment's Python": sys.executable, "an empty environment's Python": empty_python}
    spent = dict.fromkeys(["sandbox", *pythons], 0.0)
    for problem in problems:  # In turns, so that the machine's load falls on all alike.
        for name in spent:
            before = cpu_seconds()
            if name == "sandbox":
                await sandboxed(problem)
            else:
                bare(pythons[name], problem)
            spent[name] += cpu_seconds() - before
    print(f"sandbox: {1000 * spent['sandbox'] / len(problems):.1f} ms of CPU a problem")
    for name in pythons:
        each, ratio = 1000 * spent[name] / len(problems), spent["sandbox"] / spent[name]
        print(f"{name}: {each:.1f} ms; the sandbox takes {ratio:.2f} times that (target: {TARGET})")


if __name__ == "__main__":
    file = Path(os.environ["SLUICEGATE_TEST_PUBLIC_DATA"], "humaneval/HumanEval.jsonl.gz")
    with gzip.open(file) as lines, tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=True)
        asyncio.run(main([*map(json.loads, lines)], f"{folder}/bin/python"))
