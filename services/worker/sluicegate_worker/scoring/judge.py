"""Asks a judge to grade one episode."""

from statistics import fmean

from sluicegate.core.episode.trajectory import Score, StopReason, Trajectory
from sluicegate.specs.scorers import JudgeSpec
from sluicegate_worker.scoring.asking import JudgeCalls, Question
from sluicegate_worker.scoring.grades import instructions, read_grades, reply_schema
from sluicegate_worker.scoring.transcript import transcript_of


async def judge(spec: JudgeSpec, trajectory: Trajectory, calls: JudgeCalls) -> dict[str, Score]:
    """The rubric's score under the scorer's name, and each criterion's under `NAME.criterion`."""
    if not trajectory.steps and trajectory.stop_reason != StopReason.DONE:
        # The model's own failure. A judge might find nothing wrong with an answer that isn't there.
        nothing = Score(0.0, f"not judged: the agent gave no answer ({trajectory.stop_reason})")
        return {spec.name: nothing} | {
            f"{spec.name}.{item.name}": nothing for item in spec.full_rubric.criteria
        }
    rubric = spec.full_rubric
    grades, halvings = await Question(
        spec.name,
        spec.agent,
        instructions(rubric),
        reply_schema(rubric),
        material=lambda halvings: transcript_of(trajectory, halvings).text,
        read=lambda text: read_grades(text, rubric, trajectory.messages),
    ).ask(calls)
    return _scores(spec, grades, trajectory, halvings)


def _scores(
    spec: JudgeSpec, grades: dict[str, Score], trajectory: Trajectory, halvings: int
) -> dict[str, Score]:
    value = grades["overall"].value if spec.is_built_in else fmean(grade.value for grade in grades.values())
    lines = [f"{name}: {grade.reason}" for name, grade in grades.items()]
    if halvings and (shortening := transcript_of(trajectory, halvings).shortening):
        lines.insert(0, shortening)
    by_criterion = {f"{spec.name}.{name}": Score(grade.value) for name, grade in grades.items()}
    return {spec.name: Score(value, "\n".join(lines)), **by_criterion}
