"""Reads a gate's pairs in their seeded order, and only the finished prefix, so timing can't sway it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate import Comparison, Pair
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.reading import LEAD_PAIRS
from sluicegate.core.values import JsonObject
from sluicegate.scheduling.evidence import Evidence
from sluicegate.scheduling.swaps import SwapCheck
from sluicegate.store.database import Session
from sluicegate.store.lanes import EpisodeState, PlannedCase, episodes_of_cases, planned_cases
from sluicegate.store.paging import CHUNK
from sluicegate.store.tables import GateRow

_HOPELESS_ERRORS = 32
"""A side whose first episodes, in reading order, all errored can't be used at all."""

Sides = tuple[list[EpisodeState], list[EpisodeState]]


class GateReader:
    def __init__(self, gate: GateRow, tags: Sequence[Sequence[str]]) -> None:
        self.gate = gate
        self.policy = Policy.model_validate(gate.policy)
        self.comparison = Comparison(self.policy, tags)
        self.evidence = Evidence(self.policy)
        self.run_ids = (gate.baseline_run_id, gate.candidate_run_id)
        self.unsaved: list[JsonObject] = []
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
            start = self.comparison.cases_read
            for position, (case, sides) in enumerate(await self.pairs(session, start, start + size), start):
                if self.comparison.finished or not self._take(position, case, sides):
                    return False
            size *= 2
        return False

    async def pairs(self, session: Session, start: int, stop: int) -> list[tuple[PlannedCase, Sides]]:
        cases = await planned_cases(session, self.gate.id, start, stop)
        episodes: dict[str, Sides] = defaultdict(lambda: ([], []))
        for side, run_id in enumerate(self.run_ids):
            if run_id is not None:
                for episode in await episodes_of_cases(session, run_id, [case.case_id for case in cases]):
                    episodes[episode.case_id][side].append(episode)
        return [(case, episodes[case.case_id]) for case in cases]

    def _take(self, position: int, case: PlannedCase, sides: Sides) -> bool:
        if any(episode.status not in ("scored", "errored") for side in sides for episode in side):
            return False
        # An errored episode counts against every signal, even those that it has scores for.
        baseline, candidate = (
            [(e.scores or {}) if e.status == "scored" else {} for e in side] if run_id else given or []
            for run_id, side, given in zip(
                self.run_ids, sides, (case.baseline_scores, case.candidate_scores), strict=True
            )
        )
        stops = ([e.stop_reason for e in side if e.status == "scored" and e.stop_reason] for side in sides)
        pair = Pair(case.case_id, baseline, candidate, *stops)
        try:
            self.comparison.add(pair)
        except InvalidInput as error:
            self.failure = str(error)
            return False
        self.unsaved.append({"at": position, **self.evidence.add(pair, case.tags, sides)})
        self.failure = self._hopeless_side(sides, is_last=position + 1 == self.gate.case_count)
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
