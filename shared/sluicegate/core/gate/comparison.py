"""Reads pairs one at a time and says when the verdict has fallen."""

from collections.abc import Collection, Sequence

from sluicegate.core.gate.decision import Decision
from sluicegate.core.gate.explain import explain
from sluicegate.core.gate.pairs import Pair
from sluicegate.core.gate.policy import Policy, Verdict
from sluicegate.core.gate.reading import ReadingPlan
from sluicegate.core.gate.signals import TASK, planned_cases
from sluicegate.core.gate.stops import StopCount
from sluicegate.core.gate.tally import ROUNDING, Tally, read_score, require_range
from sluicegate.core.gate.track import Track


class Comparison:
    """A gate in progress.

    `tags` has one entry for each planned case, in the order of `case_order`. Pairs must be added in that
    order with none left out: taking them as they finish, or skipping errored ones, voids the guarantees.
    """

    def __init__(self, policy: Policy, tags: Sequence[Collection[str]]) -> None:
        planned = planned_cases(policy, tags)
        deciding = sum(not signal.advisory for signal, _ in planned)
        self._policy = policy
        self._tags = tags
        self._tracks = [Track(signal, policy, deciding, cases) for signal, cases in planned]
        self._deciding = [track for track in self._tracks if not track.signal.advisory]
        self.plan = ReadingPlan(policy, len(tags))
        self._task = Tally()
        self._stops = StopCount(track.signal for track in self._deciding)
        self._cases_read = 0
        self._cases_errored = 0
        self._verdict: Verdict | None = None

    @property
    def cases_read(self) -> int:
        return self._cases_read

    @property
    def verdict(self) -> Verdict | None:
        return self._verdict

    @property
    def finished(self) -> bool:
        """No more pairs are needed."""
        return self._verdict is not None

    def add(self, pair: Pair) -> None:
        """Read the next pair. Those after the verdict are ignored, so batching can't change it.

        Raises `InvalidInput`, and reads nothing, if a signal's score is NaN or outside [0, 1].
        """
        if self._verdict:
            return
        tags = self._tags[self._cases_read]
        tracks = [track for track in self._tracks if track.signal.covers(tags)]
        for track in tracks:
            require_range(pair.baseline, track.signal.score, pair.case_id, "baseline")
            require_range(pair.candidate, track.signal.score, pair.case_id, "candidate")

        errored = False
        for track in tracks:
            gain = track.measure.gain(pair)
            track.add(gain, pair.baseline_stops)
            if not track.signal.advisory and (gain.baseline.errored or gain.candidate.errored):
                errored = True
        self._task.add(read_score(pair.baseline, TASK), read_score(pair.candidate, TASK))
        self._stops.add(pair, [track.signal for track in tracks])
        self._cases_errored += errored
        self._cases_read += 1

        if self._cases_read == self.plan.pairs:
            self._verdict = self._settled() or "inconclusive"
        elif self.plan.may_decide(self._cases_read):
            self._verdict = self._settled()

    def decision(self) -> Decision:
        """The figures so far, with the verdict once it has fallen."""
        stops = self._stops.result()
        reason, advice = explain(self._verdict, self._deciding, self._cases_read, len(self._tags), stops)
        gain = self._task.delta or 0.0
        return Decision(
            verdict=self._verdict,
            reason=reason,
            advice=advice,
            cases_used=self._cases_read,
            cases_total=len(self._tags),
            cases_errored=self._cases_errored,
            candidate_is_better=gain > ROUNDING and gain >= self._policy.min_delta - ROUNDING,
            signals=[track.result(self._signal_verdict(track)) for track in self._tracks],
            abnormal_stops=stops,
        )

    def _settled(self) -> Verdict | None:
        if self._cases_read < self._policy.min_cases:
            return None
        verdicts = [track.verdict() for track in self._deciding]
        if "block" in verdicts:
            return "block"
        if any(track.is_futile for track in self._deciding):
            return "inconclusive"
        return None if None in verdicts else "approve"

    def _signal_verdict(self, track: Track) -> Verdict | None:
        verdict = track.verdict() if self._cases_read >= self._policy.min_cases else None
        return verdict or ("inconclusive" if self.finished else None)
