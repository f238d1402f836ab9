"""Guards that ask of each deciding signal whether doing as well as the baseline shows anything."""

from abc import abstractmethod
from collections.abc import Sequence

from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.means import ROUNDING
from sluicegate.stats.policy import Policy, Signal
from sluicegate.stats.signals import checks_answers
from sluicegate.stats.stops import remedies
from sluicegate.stats.track import Track

_FORMAT = "format"
_MORE_SILENCE = 0.05
"""By how much more of its episodes the candidate may give no answer, where usage alone decides."""


def signal_guards(policy: Policy, deciding: Sequence[Track]) -> list[Guard]:
    usage_alone = [] if checks_answers(policy) else [track for track in deciding if track.signal.is_usage]
    return [
        BaselineAnswers(deciding),
        CandidateAnswers(usage_alone),
        LowScores([track for track in deciding if track.signal.score != _FORMAT]),
    ]


class _SignalGuard(Guard):
    def __init__(self, tracks: Sequence[Track]) -> None:
        self._tracks = tracks

    @abstractmethod
    def _applies_to(self, track: Track) -> bool: ...

    @abstractmethod
    def _objects_to(self, track: Track) -> bool: ...

    def _will_stay(self, track: Track) -> bool:
        """Further rounds would only play the same cases again."""
        return track.plan.replays

    def _doubted(self) -> list[Track]:
        return [track for track in self._tracks if self._applies_to(track) and self._objects_to(track)]

    def standing(self) -> Standing | None:
        if doubted := self._doubted():
            return Standing.FAILED if any(map(self._will_stay, doubted)) else Standing.UNMET
        return Standing.HOLDS if any(map(self._applies_to, self._tracks)) else None

    def doubts(self, signal: Signal) -> bool:
        return any(track.signal is signal for track in self._doubted())


class BaselineAnswers(_SignalGuard):
    """Doing no worse than a baseline that didn't answer shows nothing. A minimum decides in its place."""

    name = "baseline_answers"
    headline = "the baseline answered too rarely to be compared with"

    def _applies_to(self, track: Track) -> bool:
        return bool(track.baseline_answers.episodes)

    def _objects_to(self, track: Track) -> bool:
        return track.lacks_baseline and not track.signal.minimum

    def _will_stay(self, track: Track) -> bool:
        return track.mostly_answered.outcome == "block"

    def detail(self) -> str:
        if doubted := self._doubted():
            unanswered = doubted[0].baseline_answers.describe("baseline")
            return f"{unanswered}, so matching it in {doubted[0].measure.name} shows nothing"
        if any(track.lacks_baseline for track in self._tracks):
            return "a minimum decides where the baseline gave no answer"
        return "the baseline answered in at least half of its episodes"

    def remedy(self) -> str:
        track = self._doubted()[0]
        mend = remedies(track.baseline_answers.missing)
        if track.signal.takes_minimum:
            return f"{mend}; or give {track.signal.label} a minimum, which then decides"
        return mend


class CandidateAnswers(_SignalGuard):
    """Giving no answer is cheap and quick, and where usage alone decides no signal would notice."""

    name = "candidate_answers"
    headline = "the candidate gave no answer more often than the baseline"

    def _applies_to(self, track: Track) -> bool:
        return bool(track.candidate_answers.episodes)

    def _objects_to(self, track: Track) -> bool:
        allowed = track.baseline_answers.share_missing + _MORE_SILENCE + ROUNDING
        return track.candidate_answers.share_missing > allowed

    def detail(self) -> str:
        if doubted := self._doubted():
            return (
                f"{doubted[0].candidate_answers.describe('candidate')}, which flatters "
                f"{doubted[0].measure.name}, and no signal checks its answers"
            )
        return "the candidate answered about as often as the baseline, or more"

    def remedy(self) -> str:
        missing = self._doubted()[0].candidate_answers.missing
        return f"{remedies(missing)}; or add a signal for the answers, such as `score: task`"


class LowScores(_SignalGuard):
    """Where both sides are this near the worst value, the worst candidate there can be would pass too."""

    name = "low_scores"
    headline = "both sides did too badly to be compared"

    def _applies_to(self, track: Track) -> bool:
        # A side without scores, or a baseline without answers, is the better explanation.
        is_explained = track.lacks_baseline and not track.signal.minimum
        return bool(track.sides.baseline.count and track.sides.candidate.count) and not is_explained

    def _objects_to(self, track: Track) -> bool:
        sides = (track.sides.baseline, track.sides.candidate)
        return all(track.measure.is_near_worst(side.value or 0.0) for side in sides)

    def detail(self) -> str:
        causes = [_too_low(track) for track in self._doubted()]
        return "; ".join(causes) or "a side is clear of the worst value in each deciding score"

    def remedy(self) -> str:
        return "check the targets and the scorer, or add cases that the baseline can solve"

    def blames_errors(self) -> bool:
        return any(track.errored for track in self._doubted())


def _too_low(track: Track) -> str:
    measure = track.measure
    if track.sides.baseline.value == track.sides.candidate.value == measure.worst_score:
        cases = "every case that didn't error" if track.errored else "every case"
        return f"{measure.name} is {measure.worst_score:g} for both sides on {cases}"
    return (
        f"{measure.movement(track.sides)}, so even a candidate that always scores "
        f"{measure.worst_score:g} could pass"
    )
