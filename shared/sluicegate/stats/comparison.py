"""Reads pairs one at a time and says when the verdict has fallen."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from sluicegate.core.causes import Failure
from sluicegate.stats.advice import ErrorOutlook, PairCost
from sluicegate.stats.decision import Decision
from sluicegate.stats.explaining.account import Account, Extent
from sluicegate.stats.explaining.approved import approved
from sluicegate.stats.explaining.blocked import blocked
from sluicegate.stats.explaining.inconclusive import inconclusive
from sluicegate.stats.guards.checks import ChecksHold
from sluicegate.stats.guards.criteria import CriteriaHold
from sluicegate.stats.guards.judge_noise import JudgeNoise
from sluicegate.stats.guards.protocol import Guard, Guards, Standing, describe_waivers
from sluicegate.stats.guards.signals import signal_guards
from sluicegate.stats.guards.tags import SHARE_OF_BLOCK_ALPHA, TagGuard
from sluicegate.stats.guards.worse_answers import WorseAnswers
from sluicegate.stats.means import ROUNDING, SideMeans, read_score
from sluicegate.stats.measures import with_worst_for_no_answer
from sluicegate.stats.other_scores import OtherScores
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Policy, Verdict
from sluicegate.stats.reading import least_lead, reading_plan
from sluicegate.stats.signals import main_score, planned_cases
from sluicegate.stats.stops import StopCount, describe_stops
from sluicegate.stats.track import Track


class Comparison:
    """A gate in progress.

    `tags` has one entry for each planned case, in the order of `case_order`. Pairs must be added in that
    order with none left out: taking them as they finish, or skipping errored ones, voids the guarantees.
    Under `rounds`, they go through that order once in each round. Only a pair that it doesn't `need` may
    be skipped: once all else has passed, it reads on in the cases of unsettled tags alone.

    `block_share` is this gate's part of `alpha` for wrong blocks, where other gates can block too.
    `guards` join those that scores alone allow. `pairwise` names a pairwise judge's score.
    """

    def __init__(
        self,
        policy: Policy,
        tags: Sequence[Collection[str]],
        block_share: float = 1.0,
        guards: Iterable[Guard] = (),
        pairwise: str | None = None,
    ) -> None:
        planned = planned_cases(policy, tags)
        self._policy = policy
        self._tags = tags
        self.plan = reading_plan(policy, len(tags))
        # Any one test can block, so they share alpha; approval needs them all, so it need not.
        block_alpha = policy.alpha * block_share
        self._tag_guard = TagGuard(policy, tags, self.plan, block_alpha * SHARE_OF_BLOCK_ALPHA, pairwise)
        if self._tag_guard.applies:
            block_alpha *= 1 - SHARE_OF_BLOCK_ALPHA
        block_alpha /= max(sum(not (signal.advisory or signal.counts) for signal, _ in planned), 1)
        judged = None if JudgeNoise.name in policy.waive else pairwise
        self._tracks = [
            Track(
                signal,
                policy,
                reading_plan(policy, len(tags), cases),
                block_alpha,
                is_preference=signal.score == pairwise,
                is_judged=signal.score == judged,
            )
            for signal, cases in planned
        ]
        self._deciding = [track for track in self._tracks if not track.signal.advisory]
        own = [*signal_guards(policy, self._deciding), self._tag_guard, JudgeNoise(self._deciding)]
        own += [
            WorseAnswers(policy, tags, self.plan),
            ChecksHold(policy),
            CriteriaHold(policy, tags, self.plan),
        ]
        self._guards = Guards([*own, *guards], policy.waive)
        self._task, self._main = SideMeans(), main_score(policy)
        self._others = OtherScores(track.signal for track in self._tracks)
        self._stops = StopCount(track.signal for track in self._deciding)
        self._pairs_read = self._counted = self._read_for_tags = 0
        self.next_pair = 0
        """The number of the first pair that it has neither read nor passed over."""
        self.reads_for_tags = False
        """All else has passed, and is read no further."""
        self._errored: set[int] = set()
        self._outcome: Verdict | None = None
        """What the pairs say. The guards have the last word on an approval."""

    @property
    def pairs_read(self) -> int:
        return self._pairs_read + self._read_for_tags

    @property
    def cases_read(self) -> int:
        return min(self.pairs_read, self.plan.cases)

    @property
    def verdict(self) -> Verdict | None:
        """`None` until it has fallen, and for a gate that has a `failure`."""
        if self._outcome is None or self.failure:
            return None
        return "inconclusive" if self._outcome == "approve" and self._objecting() else self._outcome

    @property
    def finished(self) -> bool:
        """No more pairs are needed."""
        return self._outcome is not None

    @property
    def failure(self) -> Failure | None:
        """Why the gate can have no verdict, if a guard says so."""
        for guard in self._guards.that_are(Standing.VOIDS):
            return Failure("; ".join(filter(None, [guard.detail(), guard.remedy()])), guard.cause())
        return None

    @property
    def unsettled_tags(self) -> int:
        return self._tag_guard.unsettled

    @property
    def score_of_tags(self) -> str:
        """The one that is tested on each tag."""
        return self._tag_guard.score

    def needs(self, number: int) -> bool:
        return not self.reads_for_tags or self._tag_guard.needs(number % self.plan.cases)

    def upcoming(self, most: int) -> Sequence[int]:
        """The numbers of the next pairs that it needs, all of one round."""
        position = self.next_pair % self.plan.cases
        round_start = self.next_pair - position
        if not self.reads_for_tags:
            return range(self.next_pair, min(self.next_pair + most, round_start + self.plan.cases))
        if next(self._tag_guard.needed_from(position), None) is None:
            position, round_start = 0, round_start + self.plan.cases
        return [round_start + each for each in islice(self._tag_guard.needed_from(position), most)]

    def within_reach(self, concurrency: int | None, episodes_per_pair: int) -> Sequence[int]:
        """The numbers of the pairs that may be played by now."""
        if self.reads_for_tags:
            return self.upcoming(least_lead(concurrency, episodes_per_pair))
        return range(self.next_pair, self.plan.horizon(self.next_pair, concurrency, episodes_per_pair))

    def add(self, pair: Pair, number: int | None = None) -> None:
        """Read the next pair, or skip to the one with this `number`.

        Pairs that it doesn't need are ignored, as are those after the verdict, so batching can't change it.
        Raises `InvalidInput`, and reads nothing, if a signal's score is NaN or outside its scale.
        """
        if self._outcome:
            return
        number = self.next_pair if number is None else number
        if self.needs(number):
            position = number % self.plan.cases
            tracks = [track for track in self._tracks if track.signal.covers(self._tags[position])]
            pair = with_worst_for_no_answer(pair, (track.measure for track in tracks))
            if self.reads_for_tags:
                self._read_for_unsettled_tags(position, pair)
            else:
                self._read(position, pair, tracks)
        self.next_pair = number + 1

    def _read(self, position: int, pair: Pair, tracks: Sequence[Track]) -> None:
        for track in tracks:
            track.measure.check_pair(pair)
        for track in tracks:
            if track.add(pair) and not track.signal.advisory:
                self._errored.add(position)
        if not pair.is_skipped:
            self._task.add(read_score(pair.baseline, self._main), read_score(pair.candidate, self._main))
            self._others.add(pair)
            self._stops.add(position, pair, [track.signal for track in tracks])
            self._counted += 1
        self._guards.add(position, pair)
        self._pairs_read += 1

        if self._pairs_read == self.plan.pairs:
            self._outcome = self._settled() or "inconclusive"
        elif self.plan.may_decide(self._pairs_read):
            self._outcome = self._settled() if self._policy.is_test else self._counted_block()
        if self._outcome == "approve" and self.unsettled_tags and not self._objecting():
            self._outcome, self.reads_for_tags = None, True

    def _read_for_unsettled_tags(self, position: int, pair: Pair) -> None:
        if self._tag_guard.add_to_unsettled(position, pair):
            self._errored.add(position)
        self._read_for_tags += 1
        if self._tag_blocks():
            self._outcome = "block"
        elif self._tag_guard.standing() is not Standing.PENDING:
            self._outcome = "approve"

    def decision(self, cost: PairCost | None = None, errors: ErrorOutlook | None = None) -> Decision:
        """The figures so far, with the verdict once it has fallen. `cost` is for sides that can play on."""
        stops, verdict, objecting = self._stops.result(), self.verdict, self._objecting()
        reason, statistics, advice = self._account(cost, errors or ErrorOutlook())
        if verdict and self._policy.waive:
            reason += f" {describe_waivers(self._policy.waive)}"
        if verdict and stops:
            reason += f" {describe_stops(stops, self._policy)}"
        falls = any(
            track.signal.score == self._main and track.signal.better == "lower" for track in self._tracks
        )
        gain = (self._task.delta or 0.0) * (-1 if falls else 1)
        return Decision(
            verdict=verdict,
            reason=reason,
            statistics=statistics,
            advice=advice.words if advice else None,
            remedies=[*advice.remedies] if advice else [],
            cases_used=self.cases_read,
            cases_total=self.plan.cases,
            rounds_used=self.plan.rounds(self._pairs_read),
            cases_errored=len(self._errored),
            candidate_is_better=gain > ROUNDING and gain >= self._policy.min_delta - ROUNDING,
            signals=[track.result(self._shown_verdict(track, objecting)) for track in self._tracks],
            other_scores=self._others.results(),
            abnormal_stops=stops,
            guards=self._guards.results(has_ended=bool(verdict or self.failure)),
        )

    def _account(self, cost: PairCost | None, errors: ErrorOutlook) -> Account:
        after = Extent(self.plan, self._pairs_read, self._read_for_tags, self._tag_guard.applies)
        match self.verdict:
            case "approve":
                return approved(self._deciding, after)
            case "block":
                return blocked(self._deciding, self._objecting(), after)
            case "inconclusive":
                return inconclusive(self._deciding, self._objecting(), after, cost, errors)
        return Account(f"No verdict yet, after {after}.")

    def _objecting(self) -> list[Guard]:
        return self._guards.that_are(Standing.UNMET, Standing.FAILED, Standing.BLOCKS, Standing.VOIDS)

    def _shown_verdict(self, track: Track, objecting: Sequence[Guard]) -> Verdict | None:
        verdict = self._verdict_of(track)
        if verdict == "approve" and any(guard.doubts(track.signal) for guard in objecting):
            verdict = None
        return verdict or ("inconclusive" if self.finished else None)

    def _settled(self) -> Verdict | None:
        verdicts = [self._verdict_of(track) for track in self._deciding]
        if "block" in verdicts or self._tag_blocks():
            return "block"
        if None not in verdicts:
            return None if self._guards.that_are(Standing.UNSURE, Standing.UNMET) else "approve"
        is_futile = self._pairs_read >= self._policy.min_cases and any(t.is_futile for t in self._deciding)
        return "inconclusive" if is_futile else None

    def _tag_blocks(self) -> bool:
        return self._tag_guard.standing() is Standing.BLOCKS and self._counted >= self._policy.min_cases

    def _counted_block(self) -> Verdict | None:
        """The one thing that ends a gate early under the threshold rule."""
        return "block" if any(t.signal.counts and t.verdict() == "block" for t in self._deciding) else None

    def _verdict_of(self, track: Track) -> Verdict | None:
        return track.verdict() if track.signal.counts or self._counted >= self._policy.min_cases else None
