"""Reads a gate's pairs in their seeded order, and only the finished prefix, so timing can't sway it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile

from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate import Comparison, Decision, Pair
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.reading import LEAD_PAIRS
from sluicegate.core.scoring.usage import USAGE
from sluicegate.core.values import JsonObject
from sluicegate.resources import Explanation
from sluicegate.scheduling.evidence import Evidence
from sluicegate.scheduling.judging import Judging, Sides
from sluicegate.scheduling.swaps import SwapCheck
from sluicegate.store.database import Session
from sluicegate.store.lanes import EpisodeState, PlannedCase, episodes_of_cases, planned_cases
from sluicegate.store.lifecycle import fetch
from sluicegate.store.paging import CHUNK
from sluicegate.store.tables import ACTIVE, GateRow
from sluicegate.store.usage import read_agent_usage

_HOPELESS_ERRORS = 32
"""A side whose first episodes, in reading order, all errored can't be used at all."""


class GateReader:
    def __init__(self, gate: GateRow, tags: Sequence[Sequence[str]], specs: Mapping[str, JsonObject]) -> None:
        """`specs` are those of the gate's runs, by id."""
        self.gate = gate
        self.policy = Policy.model_validate(gate.policy)
        self.comparison = Comparison(self.policy, tags, 1 / gate.spec.get("part_of", {}).get("parts", 1))
        self.plan = self.comparison.plan
        self._repeats: dict[str, int] = {run_id: spec["repeats"] for run_id, spec in specs.items()}
        """Those that each run asked for. Only rounds read any that it got later."""
        self._has_logged_side = any("logged" in spec["agent"] for spec in specs.values())
        self._usage = USAGE.keys() & {signal.score for signal in self.policy.signals or ()}
        self.evidence = Evidence(self.policy)
        self.judging = Judging(gate) if "judging" in gate.spec else None
        self.run_ids = (gate.baseline_run_id, gate.candidate_run_id)
        self.unsaved: dict[int, JsonObject] = {}
        """By the case's position."""
        self.failure: str | None = None
        """Why the next pair can never be read."""
        self._swaps = SwapCheck()
        self._first_errors: dict[str, list[str]] = {"baseline": [], "candidate": []}
        """Of each side that has scored nothing so far."""

    async def read_on(self, session: Session) -> bool:
        """Take in the pairs that have finished. Returns whether it stopped only to let others have a turn."""
        size = LEAD_PAIRS
        while not (self.comparison.finished or self.failure):
            if size > CHUNK:
                return True
            start = self.comparison.pairs_read
            pairs = await self.pairs(session, start, start + size)
            finished = list(takewhile(lambda pair: self.is_played(pair[1]), pairs))
            if judging := self.judging:
                played, repeats = [sides for _, sides in finished], self.repeats(start, judging.pairs_run_id)
                del finished[await judging.add_scores(session, played, repeats) :]
            if self._usage:
                await self._add_usage(session, [side for _, sides in finished for side in sides])
            for number, (case, sides) in enumerate(finished, start):
                if self.comparison.finished or not self._take(number, case, sides):
                    return False
            if len(finished) < len(pairs):
                return False
            size *= 2
        return False

    async def locked_gate(self, session: Session) -> GateRow | None:
        """The gate, unless it has ended or been started again since the reading began."""
        gate = await fetch(session, GateRow, self.gate.id, lock=True)
        return gate if gate.status in ACTIVE and gate.epoch == self.gate.epoch else None

    def repeats(self, pair: int, run_id: str) -> range:
        return self.plan.repeats(pair, self._repeats[run_id])

    def decision(self) -> Decision:
        if None in self.run_ids:
            return self.comparison.decision()
        cost = self.evidence.pair_cost(max(self._repeats.values()), self._has_logged_side)
        return self.comparison.decision(cost)

    async def pairs(self, session: Session, start: int, stop: int) -> list[tuple[PlannedCase, Sides]]:
        """No further than the last case."""
        first = start % self.plan.cases
        cases = await planned_cases(session, self.gate.id, first, first + stop - start)
        case_ids = [case.case_id for case in cases]
        episodes: dict[str, Sides] = defaultdict(lambda: ([], []))
        for side, run_id in enumerate(self.run_ids):
            if run_id is not None:
                for episode in await episodes_of_cases(
                    session, run_id, case_ids, self.repeats(start, run_id)
                ):
                    episodes[episode.case_id][side].append(episode)
        return [(case, episodes[case.case_id]) for case in cases]

    def explanation(self, unplayed: Sequence[int] | None = None) -> Explanation:
        explanation = self.evidence.explanation(unplayed)
        explanation.pairwise = self.judging.result() if self.judging else None
        return explanation

    def is_played(self, sides: Sides) -> bool:
        """A round's episodes may not exist yet."""
        return all(
            side and all(episode.status in ("scored", "errored") for episode in side)
            for run_id, side in zip(self.run_ids, sides, strict=True)
            if run_id
        )

    async def _add_usage(self, session: Session, sides: Sequence[list[EpisodeState]]) -> None:
        """Beside the episodes' scores, where a scorer of the same name comes first."""
        used = await read_agent_usage(session, [episode.id for side in sides for episode in side])
        for side in sides:
            for n, episode in enumerate(side):
                figures = {
                    name: value for name, value in used.get(episode.id, {}).items() if name in self._usage
                }
                side[n] = episode._replace(scores=figures | (episode.scores or {}))

    def _take(self, number: int, case: PlannedCase, sides: Sides) -> bool:
        given = {"baseline_scores": case.baseline_scores, "candidate_scores": case.candidate_scores}
        # An errored episode counts against every signal, even those that it has scores for.
        baseline, candidate = (
            [(e.scores or {}) if e.status == "scored" else {} for e in side]
            if run_id
            else [results[n] for n in self.plan.repeats(number, len(results))]
            for run_id, side, results in zip(
                self.run_ids, sides, (r or [] for r in given.values()), strict=True
            )
        )
        stops = ([e.stop_reason for e in side if e.status == "scored" and e.stop_reason] for side in sides)
        pair = Pair(case.case_id, baseline, candidate, *stops)
        try:
            self.comparison.add(pair)
        except InvalidInput as error:
            self.failure = str(error)
            return False
        if self.judging:
            self.judging.count(case.case_id)
        position = number % self.plan.cases
        # Results stay whole, as later rounds read on in them.
        kept = {name: given[name] for name, run_id in zip(given, self.run_ids, strict=True) if not run_id}
        self.unsaved[position] = {"at": position, **self.evidence.add(pair, case.tags, sides), **kept}
        self.failure = self._hopeless_side(sides, is_last=position + 1 == self.plan.cases)
        self.failure = self.failure or self._swaps.failure_after(sides, is_last=self.comparison.finished)
        return self.failure is None

    def _hopeless_side(self, sides: Sides, *, is_last: bool) -> str | None:
        for side, episodes in zip(("baseline", "candidate"), sides, strict=True):
            if not episodes or any(episode.status == "scored" for episode in episodes):
                self._first_errors.pop(side, None)
            elif (errors := self._first_errors.get(side)) is not None:
                errors += [episode.error or "unknown" for episode in episodes]
                if is_last or len(errors) >= _HOPELESS_ERRORS:
                    return f"{side}: every episode errored: {Counter(errors).most_common(1)[0][0]}"
        return None
