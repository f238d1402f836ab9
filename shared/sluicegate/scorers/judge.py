"""The scorer `judge`."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Literal, Self

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import REFUSALS, Score, StopReason, Trajectory
from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.rubrics import (
    COMPOSITE_CRITERIA,
    MOST_CALLS_PER_JUDGE,
    Rubric,
    RubricName,
    RubricOrName,
)
from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject, Name
from sluicegate.envs.columns import has_context, passages_of
from sluicegate.matching.matches import is_blank, quoted
from sluicegate.matching.targets import refuse_cases
from sluicegate.scorers.judging.built_in import BUILT_IN, Judgement
from sluicegate.scorers.judging.faults import criteria_about_faults
from sluicegate.scorers.judging.grades import instructions, read_grades, reply_schema
from sluicegate.scorers.judging.question import Question
from sluicegate.scorers.judging.transcript import Transcript, transcript_of
from sluicegate.scorers.kind import Planning, ScorerKind, Surroundings, TextMatch, Tools
from sluicegate.specs.agent import Agent, AgentOrModel

_NO_SOURCES = (
    "there is nothing to ground on: no case has a `context` column, an image or a system message, there are "
    "no tools, and no app's model can be seen; add one of these, or choose another rubric"
)


class JudgeSpec(ScorerKind):
    """A model grades the transcript. Gives the score `NAME`, and `NAME.criterion` for each criterion."""

    type: Literal["judge"] = "judge"
    """The kind of scorer."""
    name: Name = "judge"
    """The name of the score that it gives."""
    agent: AgentOrModel
    """The agent that judges, or just its model's name."""
    rubric: RubricOrName | None = None
    """What to grade: a built-in rubric's name, a question, named criteria, or `{criteria, scale,
    instructions}`. By default it is `correct` if the cases have targets and no actions, and otherwise
    `trajectory`."""

    version = "1"

    @property
    def chosen_rubric(self) -> Rubric | RubricName:
        return self.rubric or "trajectory"

    @property
    def judgement(self) -> Judgement:
        rubric = self.chosen_rubric
        return BUILT_IN[rubric] if isinstance(rubric, str) else Judgement(rubric)

    @property
    def grades_trajectory(self) -> bool:
        return self.chosen_rubric == "trajectory"

    @property
    def full_rubric(self) -> Rubric:
        return self.judgement.rubric

    @property
    def higher_is_better(self) -> bool:  # type: ignore[override]
        return isinstance(self.chosen_rubric, str) and not self.grades_trajectory

    @property
    def reads_case(self) -> bool:  # type: ignore[override]
        return self.judgement.reads_case

    @property
    def text_match(self) -> TextMatch:  # type: ignore[override]
        return TextMatch.OPTIONAL if self.judgement.sees_target else TextMatch.NEEDED_FOR_TARGETS

    @property
    def score_names(self) -> list[str]:
        return [self.name, *(f"{self.name}.{criterion.name}" for criterion in self.full_rubric.criteria)]

    @property
    def doubts_of_direction(self) -> Mapping[str, str]:
        if isinstance(rubric := self.chosen_rubric, str):
            return {}
        doubts = {}
        for criterion in criteria_about_faults(rubric):
            doubts[self.name] = doubts[f"{self.name}.{criterion.name}"] = (
                f"the rubric's criterion {criterion.name!r} asks {quoted(criterion.description)}, so a worse "
                'reply may get the higher grade; name and ask what is good, as in "Is the reply polite?"'
            )
        return doubts

    @property
    def means_of_opposites(self) -> Mapping[str, Sequence[str]]:
        criteria = self.score_names[1:]
        faults = self.doubts_of_direction.keys() & criteria
        return {self.name: criteria} if 0 < len(faults) < len(criteria) else {}

    @property
    def met_by_refusal(self) -> list[str]:
        return self.score_names if self.judgement.met_by_refusal else []

    @property
    def agents(self) -> Mapping[str, Agent]:
        return {"agent": self.agent}

    @property
    def most_calls(self) -> int:
        return MOST_CALLS_PER_JUDGE

    @property
    def composite_scores(self) -> list[str]:
        return (
            [f"{self.name}.{criterion}" for criterion in COMPOSITE_CRITERIA] if self.grades_trajectory else []
        )

    def holds_for(self, case: Case, scored: Case) -> bool:
        same_target = as_text(case.target) == as_text(scored.target) or not self.judgement.sees_target
        return same_target and self._context(case) == self._context(scored)

    def with_defaults(self, surroundings: Surroundings, earlier: Self | None) -> Self:
        if self.rubric is not None:
            return self
        if earlier is not None and earlier.chosen_rubric in ("trajectory", "correct"):
            return self.model_copy(update={"rubric": earlier.chosen_rubric})
        has_targets = bool(surroundings.cases) and not any(is_blank(c.target) for c in surroundings.cases)
        rubric = "correct" if has_targets and not surroundings.has_actions else "trajectory"
        return self.model_copy(update={"rubric": rubric})

    def check(self, planning: Planning) -> None:
        if self.judgement.needs_target:
            problem = f"the rubric {self.rubric!r} compares with the target, but there is none"
            refuse_cases(planning.cases, lambda case: is_blank(case.target), problem, columns=True)
        if self.judgement.needs_sources and not (
            planning.shows_sources or any(map(has_context, planning.cases))
        ):
            raise InvalidInput(_NO_SOURCES, field=f"{planning.field}.rubric")

    def settings(self, planning: Planning) -> JsonObject:
        settings = super().settings(planning)
        settings.setdefault("rubric", self.chosen_rubric)
        for no_effect_on_grades in ("api_key_env", "price", "actions"):
            settings["agent"].pop(no_effect_on_grades, None)
        return settings

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        if self.judgement.met_by_refusal and not trajectory.steps and trajectory.stop_reason in REFUSALS:
            return dict.fromkeys(self.score_names, Score(1.0))
        if not trajectory.steps and trajectory.stop_reason != StopReason.DONE:
            # The model's own failure. A judge might find nothing wrong with an answer that isn't there.
            nothing = Score(0.0, f"not judged: the agent gave no answer ({trajectory.stop_reason})")
            return dict.fromkeys(self.score_names, Score(0.0)) | {self.name: nothing}
        rubric, whole = self.full_rubric, self._transcript(trajectory, 0)
        question = Question(
            self.name,
            self.agent,
            instructions(rubric),
            reply_schema(rubric),
            material=lambda halvings: (self._transcript(trajectory, halvings) if halvings else whole).text,
            read=lambda text: read_grades(text, rubric, trajectory.messages),
            images=whole.images,
        )
        grades, halvings = await tools.ask(question)
        return self._scores(grades, trajectory, halvings)

    def _context(self, case: Case) -> list[str]:
        return passages_of(case) if self.judgement.needs_sources else []

    def _transcript(self, trajectory: Trajectory, halvings: int) -> Transcript:
        context = self._context(trajectory.case)
        return transcript_of(trajectory, halvings, with_target=self.judgement.sees_target, context=context)

    def _scores(self, grades: dict[str, Score], trajectory: Trajectory, halvings: int) -> dict[str, Score]:
        value = (
            grades["overall"].value
            if self.grades_trajectory
            else fmean(grade.value for grade in grades.values())
        )
        lines = [f"{name}: {grade.reason}" for name, grade in grades.items()]
        if halvings and (shortening := self._transcript(trajectory, halvings).shortening):
            lines.insert(0, shortening)
        by_criterion = {f"{self.name}.{name}": Score(grade.value) for name, grade in grades.items()}
        return {self.name: Score(value, "\n".join(lines)), **by_criterion}
