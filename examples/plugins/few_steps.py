"""A scorer: full marks for solving the task within a number of steps, and less for each step beyond."""

from pydantic import PositiveInt

from sluicegate import Options, Score, Scorer, Trajectory


class FewStepsOptions(Options):
    within: PositiveInt = 5


class FewSteps(Scorer):
    name = "few_steps"
    Options = FewStepsOptions

    def score(self, trajectory: Trajectory) -> Score:
        if trajectory.scores["task"] < 1:
            return Score(0.0, "the task was not solved")
        steps, within = len(trajectory.steps), self.options.within
        return Score(within / max(steps, within), f"solved in {steps} steps")
