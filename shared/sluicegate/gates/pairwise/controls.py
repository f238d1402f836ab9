"""The guard `judge_controls`: a pairwise judge can tell a case's own reply from another case's."""

from collections.abc import Sequence

from sluicegate.core.causes import Cause, CauseCode, Failure, commonest
from sluicegate.core.scoring.pairwise import controls_needed
from sluicegate.lanes.state import EpisodeState
from sluicegate.stats.guards.protocol import Guard, Standing


class JudgeControls(Guard):
    name = "judge_controls"

    def __init__(self, judge: str, score: str, path: str | None = None) -> None:
        """`path` is the judge's among the request's scorers."""
        self._judge, self._score, self._path = judge, score, path
        self._errors: list[Failure] = []
        self.asked = self.passed = 0

    def take(self, controls: Sequence[EpisodeState]) -> None:
        """Once all of them have ended."""
        self.asked = len(controls)
        self.passed = sum(
            each.status == "scored" and (each.scores or {})[self._score] == 0 for each in controls
        )
        self._errors = [each.failure for each in controls if each.status == "errored"]

    def standing(self) -> Standing | None:
        if not self.asked:
            return None
        return Standing.HOLDS if self.passed >= controls_needed(self.asked) else Standing.VOIDS

    def detail(self) -> str:
        outcome = "passed" if self.standing() is Standing.HOLDS else "failed"
        return (
            f"the judge {self._judge} {outcome} its controls: in both orders, it told a case's own reply "
            f"from another's in {self.passed:,} of {self.asked:,}, "
            f"and needs {controls_needed(self.asked):,}"
        )

    def cause(self) -> Cause:
        cause = (
            commonest(self._errors).cause if self._errors_are_why else Cause(code=CauseCode.CONTROLS_FAILED)
        )
        return cause.at(self._path)

    @property
    def _errors_are_why(self) -> bool:
        return len(self._errors) > self.asked - controls_needed(self.asked)

    def remedy(self) -> str:
        if self._errors_are_why:
            return f"{len(self._errors):,} errored: {commonest(self._errors).message}"
        return (
            "use a stronger judge, or a rubric that asks for the better reply. "
            "If any reply suits any of these cases, set `controls: 0`"
        )
