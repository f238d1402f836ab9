"""Where a gate under way gets a side's scores: from a run's episodes, or from what it was given."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from datetime import datetime

from sluicegate.agents.traits import RECORDED, Traits, has_fixed_seed, traits_of
from sluicegate.core.values import JsonObject
from sluicegate.lanes.lifecycle import fetch
from sluicegate.lanes.state import EpisodeState, PlannedCase, count_never_begun, episodes_of_cases
from sluicegate.stats.reading import ReadingPlan
from sluicegate.store.database import Session
from sluicegate.store.tables import GateRow, RunRow

Scores = dict[str, float]


class SideReader(ABC):
    traits: Traits = RECORDED
    run_id: str | None = None
    agent: JsonObject | None = None
    repeats: int | None = None
    """Those that its run asked for. Only rounds read any that it got later."""
    can_replay = False
    """Whether further rounds would give fresh samples."""
    reuses_before: datetime | None = None
    """Set under `reuse`. Its plays from before then were taken from other runs."""
    met_by_refusal: frozenset[str] = frozenset()

    async def episodes(
        self, session: Session, case_ids: Collection[str], plan: ReadingPlan, pair: int
    ) -> list[EpisodeState]:
        """Of these cases, in the round that `pair` belongs to."""
        return []

    def has_ended(self, episodes: Sequence[EpisodeState]) -> bool:
        return True

    @abstractmethod
    def scores(
        self, case: PlannedCase, episodes: Sequence[EpisodeState], plan: ReadingPlan, pair: int
    ) -> list[Scores]:
        """One mapping for each repeat."""

    async def never_begun(self, session: Session) -> int:
        """The episodes that the gate's end made needless."""
        return 0

    def kept(self, case: PlannedCase) -> JsonObject:
        """The columns of the gate's case that its evidence must leave as they are."""
        return {}


class PlayedSide(SideReader):
    run_id: str
    repeats: int

    def __init__(self, run: RunRow) -> None:
        record = run.record
        self.run_id, self.agent, self.repeats = run.id, record.agent_json, record.repeats
        self.traits = traits_of(record.agent_json)
        repeats_itself = has_fixed_seed(record.agent_json, record.paired_seed)
        self.reuses_before = run.created_at if record.reuse else None
        self.met_by_refusal = frozenset(name for each in record.scorers for name in each.met_by_refusal)
        self.can_replay = self.traits.can_play_again and not repeats_itself

    async def episodes(
        self, session: Session, case_ids: Collection[str], plan: ReadingPlan, pair: int
    ) -> list[EpisodeState]:
        return await episodes_of_cases(session, self.run_id, case_ids, plan.repeats(pair, self.repeats))

    def has_ended(self, episodes: Sequence[EpisodeState]) -> bool:
        """A round's episodes may not exist yet."""
        return bool(episodes) and all(episode.status in ("scored", "errored") for episode in episodes)

    def scores(
        self, case: PlannedCase, episodes: Sequence[EpisodeState], plan: ReadingPlan, pair: int
    ) -> list[Scores]:
        """An errored episode counts against every signal, even those that it has scores for."""
        return [(episode.scores or {}) if episode.status == "scored" else {} for episode in episodes]

    async def never_begun(self, session: Session) -> int:
        return await count_never_begun(session, self.run_id)


class GivenSide(SideReader):
    def __init__(self, role: str) -> None:
        self._column = f"{role}_scores"

    def scores(
        self, case: PlannedCase, episodes: Sequence[EpisodeState], plan: ReadingPlan, pair: int
    ) -> list[Scores]:
        given = getattr(case, self._column) or []
        return [given[repeat] for repeat in plan.repeats(pair, len(given))]

    def kept(self, case: PlannedCase) -> JsonObject:
        """They stay whole, as later rounds read on in them."""
        return {self._column: getattr(case, self._column)}


async def side_readers(session: Session, gate: GateRow) -> list[SideReader]:
    """The baseline's, then the candidate's."""
    run_ids = {"baseline": gate.baseline_run_id, "candidate": gate.candidate_run_id}
    return [
        PlayedSide(await fetch(session, RunRow, run_id)) if run_id else GivenSide(role)
        for role, run_id in run_ids.items()
    ]
