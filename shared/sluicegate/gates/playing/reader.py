"""Reads a gate's pairs in their seeded order, and only the finished prefix, so timing can't sway it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import Self

from sluicegate.core.causes import Cause, Failure
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.gates.pair_scores.catalog import PAIR_SCORERS, PairScorers
from sluicegate.gates.pair_scores.protocol import PairScorer
from sluicegate.gates.playing.errors import ErrorsRead
from sluicegate.gates.playing.evidence import Evidence
from sluicegate.gates.reuse.reading import ReusedPlays
from sluicegate.gates.side_guards.catalog import side_guards
from sluicegate.gates.side_guards.protocol import Sides
from sluicegate.gates.sides.reading import SideReader, side_readers
from sluicegate.lanes.lifecycle import failure_of_role, fetch
from sluicegate.lanes.state import PlannedCase, planned_cases_at, planned_tags
from sluicegate.resources import Explanation
from sluicegate.stats import Comparison, Decision, Pair
from sluicegate.stats.guards.other_scores import OtherScoresHold
from sluicegate.stats.reading import LEAD_PAIRS
from sluicegate.stats.signals import signals_of
from sluicegate.store.database import Session
from sluicegate.store.paging import CHUNK
from sluicegate.store.tables import ACTIVE, GateRow


class GateReader:
    @classmethod
    async def open(cls, session: Session, gate_id: str, kinds: PairScorers = PAIR_SCORERS) -> Self:
        gate = await fetch(session, GateRow, gate_id)
        scorers = [scorer for kind in kinds if (scorer := kind.of(gate))]
        return cls(gate, await planned_tags(session, gate_id), await side_readers(session, gate), scorers)

    def __init__(
        self,
        gate: GateRow,
        tags: Sequence[Sequence[str]],
        sides: Sequence[SideReader],
        scorers: Sequence[PairScorer],
    ) -> None:
        self.gate, self.policy = gate, gate.record.policy
        self.sides, self.scorers = sides, scorers
        self._side_guards = side_guards(gate, *(side.agent or {} for side in sides))
        guards = [*self._side_guards, *(guard for scorer in scorers for guard in scorer.guards)]
        guards.append(OtherScoresHold(gate.record.unnamed_falls))
        preference = next((scorer.preference for scorer in scorers if scorer.preference), None)
        self.comparison = Comparison(self.policy, tags, gate.record.block_share, guards, preference)
        self.plan = self.comparison.plan
        self._repeats = {side.run_id: side.repeats for side in sides if side.run_id and side.repeats}
        self.evidence = Evidence(self.policy, self.comparison.score_of_tags)
        self.reused = ReusedPlays(sides, gate.created_at)
        self.unsaved: dict[int, JsonObject] = {}
        """By the case's position."""
        self._last_planned: dict[int, PlannedCase] = {}
        self._errors = ErrorsRead()
        self._unreadable: Failure | None = None
        """Why the next pair can never be read."""

    @property
    def failure(self) -> Failure | None:
        """Why the gate can have no verdict."""
        return self.comparison.failure or self._unreadable

    @property
    def paired_run_ids(self) -> list[str]:
        """The runs that have an episode for each pair."""
        return [*sorted(self._repeats), *(id_ for scorer in self.scorers for id_ in scorer.paired_run_ids)]

    @property
    def scorers_in_use(self) -> list[PairScorer]:
        """Nothing is paid for a pair that is read for its tags alone."""
        for_tags = self.comparison.reads_for_tags
        return [scorer for scorer in self.scorers if not (for_tags and scorer.is_paid_for)]

    async def read_on(self, session: Session) -> bool:
        """Take in the pairs that have finished. Returns whether it stopped only to let others have a turn."""
        size = LEAD_PAIRS
        while not (self.comparison.finished or self._unreadable or self.reused.change):
            if size > CHUNK:
                return True
            numbers = self.comparison.upcoming(size)
            pairs = await self.pairs(session, numbers)
            finished = list(takewhile(lambda pair: self.is_played(pair[1]), pairs))
            for_tags = self.comparison.reads_for_tags
            for scorer in self.scorers_in_use:
                played = [sides for _, sides in finished]
                del finished[await scorer.add(session, played, self.shared_repeats(numbers[0])) :]
            for number, (case, sides) in zip(numbers, finished, strict=False):
                if self.comparison.finished:
                    return False
                if self.comparison.needs(number) and not self._take(number, case, sides):
                    return False
            is_as_asked = for_tags == self.comparison.reads_for_tags
            if len(finished) < len(pairs) and is_as_asked and self.comparison.needs(numbers[len(finished)]):
                return False
            size *= 2
        return False

    async def locked_gate(self, session: Session) -> GateRow | None:
        """The gate, unless it has ended or been started again since the reading began."""
        gate = await fetch(session, GateRow, self.gate.id, lock=True)
        is_reading = gate.status in ACTIVE and not gate.awaits_decoys
        return gate if is_reading and gate.epoch == self.gate.epoch else None

    def repeats(self, pair: int, run_id: str) -> range:
        """Of a side's run, or of one that has an episode for each pair."""
        if run_id in self._repeats:
            return self.plan.repeats(pair, self._repeats[run_id])
        return self.shared_repeats(pair)

    def shared_repeats(self, pair: int) -> range:
        """Those that both sides have."""
        return self.plan.repeats(pair, min(self._repeats.values(), default=1))

    def decision(self) -> Decision:
        errors = self._errors.outlook(self._side_guards, was_retried=self.gate.epoch > 0)
        decision = self.comparison.decision(self.evidence.pair_cost(self.sides), errors)
        for guard in self._side_guards if decision.verdict else ():
            if note := guard.note():
                decision.reason += f" {note}"
        for remedy in decision.remedies:
            if remedy.action == "more_cases":
                remedy.import_options = self.gate.record.import_options
        return decision

    async def pairs(self, session: Session, numbers: Sequence[int]) -> list[tuple[PlannedCase, Sides]]:
        """`numbers` rise, and are all of one round."""
        cases = await self._planned(session, [n % self.plan.cases for n in numbers])
        originals = {each: case.case_id for case in cases for each in case.with_copies}
        episodes: dict[str, Sides] = defaultdict(lambda: ([], []))
        for place, side in enumerate(self.sides):
            for episode in await side.episodes(session, originals, self.plan, numbers[0]):
                episodes[originals[episode.case_id]][place].append(episode)
        return [(case, episodes[case.case_id]) for case in cases]

    async def _planned(self, session: Session, positions: Sequence[int]) -> list[PlannedCase]:
        if not all(position in self._last_planned for position in positions):
            cases = await planned_cases_at(session, self.gate.id, positions)
            self._last_planned = dict(zip(positions, cases, strict=True))
        return [self._last_planned[position] for position in positions]

    def explanation(self, unplayed: Sequence[int] | None = None) -> Explanation:
        explanation = self.evidence.explanation(unplayed)
        explanation.reused = self.reused.told()
        for scorer in self.scorers:
            scorer.explain(explanation)
        return explanation

    def is_played(self, sides: Sides) -> bool:
        return all(side.has_ended(episodes) for side, episodes in zip(self.sides, sides, strict=True))

    def _take(self, number: int, case: PlannedCase, sides: Sides) -> bool:
        self.reused.add(sides)
        if self.reused.change:
            return False
        hopeless = self._errors.hopeless_side(sides, is_last=(number + 1) % self.plan.cases == 0)
        screened = [guard.screen(sides) for guard in self._side_guards]
        baseline, candidate = (
            side.scores(case, episodes, self.plan, number)
            for side, episodes in zip(self.sides, sides, strict=True)
        )
        old_stops, new_stops = ([e.stop_reason if e.status == "scored" else None for e in s] for s in sides)
        for_tags = self.comparison.reads_for_tags
        scorers = () if for_tags else self.scorers
        orders_differ = max((scorer.orders_differ(case.with_copies) for scorer in scorers), default=0.0)
        pair = Pair(
            case.case_id,
            baseline,
            candidate,
            old_stops,
            new_stops,
            orders_differ,
            is_skipped=not all(screened),
            met_by_refusal=self.sides[0].met_by_refusal | self.sides[1].met_by_refusal,
        )
        try:
            self.comparison.add(pair, number)
        except InvalidInput as error:
            self._unreadable = Failure(str(error), Cause(path=error.field))
            return False
        self._errors.add(sides, in_results=self._lacks_a_result(pair, case.tags))
        for scorer in scorers:
            scorer.count(case.with_copies)
        position = number % self.plan.cases
        self.unsaved[position] = {
            "at": position,
            **self.evidence.add(pair, case.tags, sides, for_tags=for_tags),
        }
        for side in self.sides:
            self.unsaved[position] |= side.kept(case)
        for guard in self._side_guards:
            guard.has_read_all = self.comparison.finished
        self._unreadable = self.comparison.failure or (hopeless and failure_of_role(self.gate, *hopeless))
        return self._unreadable is None

    def _lacks_a_result(self, pair: Pair, tags: Sequence[str]) -> bool:
        sides = zip(self.sides, (pair.baseline, pair.candidate), strict=True)
        return any(
            signal.score not in scores
            for side, repeats in sides
            if side.run_id is None
            for signal in signals_of(self.policy)
            if signal.covers(tags) and not signal.advisory
            for scores in repeats
        )
