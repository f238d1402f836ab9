"""Reads pairs one at a time and says when the verdict has fallen."""

from collections.abc import Collection, Sequence

from sluicegate.core.gate.advice import PairCost
from sluicegate.core.gate.decision import Decision
from sluicegate.core.gate.explain import explain
from sluicegate.core.gate.pairs import Pair
from sluicegate.core.gate.policy import Policy, Verdict
from sluicegate.core.gate.reading import reading_plan
from sluicegate.core.gate.signals import TASK, planned_cases
from sluicegate.core.gate.stops import StopCount, describe_stops
from sluicegate.core.gate.tally import ROUNDING, Tally, read_score
from sluicegate.core.gate.track import Track


class Comparison:
    """A gate in progress.

    `tags` has one entry for each planned case, in the order of `case_order`. Pairs must be added in that
    order with none left out: taking them as they finish, or skipping errored ones, voids the guarantees.
    Under `rounds`, they go through that order once in each round.

    `block_share` is this gate's part of `alpha` for wrong blocks, where other gates can block too.
    """

    def __init__(self, policy: Policy, tags: Sequence[Collection[str]], block_share: float = 1.0) -> None:
        planned = planned_cases(policy, tags)
        # Any one test can block, so they share alpha; approval needs them all, so it need not.
        tested = sum(not (signal.advisory or signal.counts) for signal, _ in planned)
        block_alpha = policy.alpha * block_share / max(tested, 1)
        self._policy = policy
        self._tags = tags
        self.plan = reading_plan(policy, len(tags))
        self._tracks = [
            Track(signal, policy, reading_plan(policy, len(tags), cases), block_alpha)
            for signal, cases in planned
        ]
        self._deciding = [track for track in self._tracks if not track.signal.advisory]
        self._task = Tally()
        self._stops = StopCount(track.signal for track in self._deciding)
        self._pairs_read = 0
        self._errored: set[int] = set()
        self._verdict: Verdict | None = None

    @property
    def pairs_read(self) -> int:
        return self._pairs_read

    @property
    def cases_read(self) -> int:
        return min(self._pairs_read, self.plan.cases)

    @property
    def verdict(self) -> Verdict | None:
        return self._verdict

    @property
    def finished(self) -> bool:
        """No more pairs are needed."""
        return self._verdict is not None

    def add(self, pair: Pair) -> None:
        """Read the next pair. Those after the verdict are ignored, so batching can't change it.

        Raises `InvalidInput`, and reads nothing, if a signal's score is NaN or outside its scale.
        """
        if self._verdict:
            return
        position = self._pairs_read % self.plan.cases
        tracks = [track for track in self._tracks if track.signal.covers(self._tags[position])]
        for track in tracks:
            track.measure.check(pair.baseline, pair.case_id, "baseline")
            track.measure.check(pair.candidate, pair.case_id, "candidate")

        for track in tracks:
            if track.add(pair) and not track.signal.advisory:
                self._errored.add(position)
        self._task.add(read_score(pair.baseline, TASK), read_score(pair.candidate, TASK))
        self._stops.add(position, pair, [track.signal for track in tracks])
        self._pairs_read += 1

        if self._pairs_read == self.plan.pairs:
            self._verdict = self._settled() or "inconclusive"
        elif self.plan.may_decide(self._pairs_read):
            self._verdict = self._settled() if self._policy.rule != "threshold" else self._counted_block()

    def decision(self, cost: PairCost | None = None) -> Decision:
        """The figures so far, with the verdict once it has fallen. `cost` is for sides that can play on."""
        stops = self._stops.result()
        reason, advice = explain(self._verdict, self._deciding, self.plan, self._pairs_read, cost)
        if self._verdict and stops:
            reason += f" {describe_stops(stops, self._policy)}"
        falls = any(track.signal.score == TASK and track.signal.better == "lower" for track in self._tracks)
        gain = (self._task.delta or 0.0) * (-1 if falls else 1)
        return Decision(
            verdict=self._verdict,
            reason=reason,
            advice=advice,
            cases_used=self.cases_read,
            cases_total=self.plan.cases,
            rounds_used=self.plan.rounds(self._pairs_read),
            cases_errored=len(self._errored),
            candidate_is_better=gain > ROUNDING and gain >= self._policy.min_delta - ROUNDING,
            signals=[
                track.result(self._verdict_of(track) or ("inconclusive" if self.finished else None))
                for track in self._tracks
            ],
            abnormal_stops=stops,
        )

    def _settled(self) -> Verdict | None:
        verdicts = [self._verdict_of(track) for track in self._deciding]
        if "block" in verdicts:
            return "block"
        if None not in verdicts:
            return "approve"
        is_futile = self._pairs_read >= self._policy.min_cases and any(t.is_futile for t in self._deciding)
        return "inconclusive" if is_futile else None

    def _counted_block(self) -> Verdict | None:
        """The one thing that ends a gate early under the threshold rule."""
        return "block" if any(t.signal.counts and t.verdict() == "block" for t in self._deciding) else None

    def _verdict_of(self, track: Track) -> Verdict | None:
        return track.verdict() if track.signal.counts or self._pairs_read >= self._policy.min_cases else None
