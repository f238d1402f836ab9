"""The scorer `match`."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import CHECK
from sluicegate.core.episode.trajectory import Score, StopReason, Trajectory
from sluicegate.core.values import Name
from sluicegate.envs.echoes import match_reply
from sluicegate.matching.fields import field_checks, with_extra_fields
from sluicegate.matching.matches import MATCH_VERSION, Extraction, Match
from sluicegate.matching.settling import settled_match
from sluicegate.matching.targets import check_targets
from sluicegate.scorers.kind import Planning, ScorerKind, Tools


class MatchSpec(ScorerKind, Extraction):
    """Compares the last reply with the case's target."""

    type: Literal["match"] = "match"
    """The kind of scorer."""
    name: Name = "match"
    """The name of the score that it gives."""
    match: Match = "auto"
    """How the answer is compared with the target. `auto` chooses by the suite's targets."""

    version = MATCH_VERSION

    @property
    def comparison(self) -> tuple[Match, Extraction]:
        return self.match, self

    def settled(self, cases: Sequence[Case], earlier: Self | None) -> Self:
        if self.match == "auto" and earlier is not None:
            return self.model_copy(update=earlier.model_dump(include={"match", "classes"}))
        return self.model_copy(update=settled_match(self.match, self, cases, is_optional=False))

    def check(self, planning: Planning) -> None:
        check_targets(planning.cases, self.match, self)

    def gives(self, score: str) -> bool:
        return score == self.name or (self.match == "json" and score.startswith(self._check_prefix))

    @property
    def _check_prefix(self) -> str:
        return CHECK if self.name == self.type else f"{CHECK}{self.name}."

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        scores: dict[str, Score] = {}

        def compare() -> Score:
            scores.update(self._scores(trajectory))
            return scores[self.name]

        await tools.run_match(self.match, self, compare)
        # A check that the environment gives too stays the environment's.
        return {n: score for n, score in scores.items() if n == self.name or n not in trajectory.scores}

    def _scores(self, trajectory: Trajectory) -> dict[str, Score]:
        case, stop = trajectory.case, trajectory.stop_reason
        reply = trajectory.answer if stop == StopReason.DONE else None
        if reply is None:
            whole = Score(0.0, f"the agent gave no final answer ({stop})")
        else:
            whole = match_reply(reply, case, self.match, self)
        if self.match != "json":
            return {self.name: whole}
        checks = {
            self._check_prefix + f: score for f, score in field_checks(reply, case.target, self).items()
        }
        return {self.name: with_extra_fields(whole, reply, case.target, self), **checks}
