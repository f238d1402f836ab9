from pathlib import Path

import psutil
import pytest

from sluicegate import Action, Case, Score, Step, StopReason, Trajectory
from sluicegate.config import load_config
from sluicegate.core.episode.environment import ANSWER
from sluicegate.specs.scorers import PythonScorerSpec
from tests.worker.environments.plugins.harness import Worker

EXAMPLES = Path(__file__).parents[4] / "examples" / "plugins"


async def test_the_example_environment_is_played_and_the_example_scorer_scores_it():
    async with Worker.running(load_config(EXAMPLES / "config.yaml")) as worker:
        guess = worker.registry.environment("guess")
        case = next(case for case in guess.cases(guess.Options()) if case.target == 37)
        async with worker.session("guess", tries=4) as session:
            assert (await session.reset(case)).observation["tries"] == 4
            steps = []
            for number in (50, 25, "many", 37):
                action = Action("guess", {"number": number})
                result = await session.step(action)
                steps.append(Step(action, result.observation, result.reward, result.done, result.error))
            scores = await session.scores()

        assert [step.observation.get("hint") for step in steps] == ["lower", "higher", None, "correct"]
        assert steps[-1].done
        assert scores == {"task": 1}
        spec = PythonScorerSpec(name="few_steps", options={"within": 3})
        trajectory = Trajectory(case, [], steps, "", StopReason.DONE, scores)
        assert await worker.sessions.run_scorer(spec, trajectory) == Score(0.75, "solved in 4 steps")


@pytest.mark.parametrize("options", [{"match": "contains"}, {"extract": r"is (\w+)"}])
async def test_a_built_in_environment_starts_no_process(options):
    before = set(psutil.Process().children())
    async with Worker.running() as worker, worker.session("answer", **options) as session:
        await session.reset(Case(input="Capital of France?", target="Paris"))
        assert (await session.step(Action(ANSWER, {"text": "It is Paris."}))).done
        assert (await session.scores())["task"] == 1
        assert set(psutil.Process().children()) <= before
