"""A gate's pairwise judge: tested on controls first, then given each pair once both sides have played it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from sluicegate.core.scoring.pairwise import LONGER_WON, ORDERS, controls_needed
from sluicegate.queue import Job
from sluicegate.resources import PairwiseResult
from sluicegate.store.database import Session
from sluicegate.store.judging import control_pool
from sluicegate.store.lanes import EpisodeState, episodes_of_cases, episodes_of_run
from sluicegate.store.tables import GateRow

Sides = tuple[list[EpisodeState], list[EpisodeState]]


class Judging:
    def __init__(self, gate: GateRow) -> None:
        self._gate, settings = gate, gate.spec["judging"]
        self._name, self._judge = settings["name"], settings["judge"]
        self.pairs_run_id: str = settings["pairs"]
        self.controls_run_id: str | None = settings["controls"]
        self.is_trusted = self.controls_run_id is None
        self.failure: str | None = None
        self._counts = Counter[str]()
        self._judged: dict[str, list[EpisodeState]] = {}

    async def check_controls(self, session: Session) -> list[Job]:
        """Sets `is_trusted` or `failure` once all have ended. Returns those that are ready to be asked."""
        if self.is_trusted or self.controls_run_id is None:
            return []
        controls = await episodes_of_run(session, self.controls_run_id)
        if not _have_ended(controls):
            ready = _have_ended(await control_pool(session, self._gate))
            return self._jobs(controls) if ready else []
        right = sum(each.status == "scored" and (each.scores or {})[self._name] == 0 for each in controls)
        self._counts.update(controls=len(controls), controls_passed=right)
        self.is_trusted = right >= controls_needed(len(controls))
        self.failure = None if self.is_trusted else self._why_untrusted(controls, right)
        return []

    def _why_untrusted(self, controls: Sequence[EpisodeState], right: int) -> str:
        errors = Counter(each.error for each in controls if each.status == "errored")
        if errors.total() > len(controls) - controls_needed(len(controls)):
            how = f"{errors.total():,} errored: {errors.most_common(1)[0][0]}"
        else:
            how = "use a stronger judge, or a rubric that asks for the better reply"
        return (
            f"the judge {self._judge} failed its controls: in both orders, it told a case's own reply from "
            f"another's in {right:,} of {len(controls):,}, and needs {controls_needed(len(controls)):,}; "
            f"{how}. If any reply suits any of these cases, set `controls: 0` (--controls 0)"
        )

    async def jobs_for(self, session: Session, sides: Sequence[Sides], repeats: range) -> list[list[Job]]:
        """For each of these finished pairs, what the judge has yet to do."""
        return [self._jobs(each) for each in await self._episodes(session, sides, repeats)]

    async def add_scores(self, session: Session, sides: Sequence[Sides], repeats: range) -> int:
        """Give finished pairs their scores, in order, as far as they are judged. Returns how many that is."""
        self._judged.clear()
        for number, judged in enumerate(await self._episodes(session, sides, repeats)):
            if judged and not (self.is_trusted and _have_ended(judged)):
                return number
            if judged and all(each.status == "scored" for each in judged):
                self._judged[judged[0].case_id] = judged
                share = fmean((each.scores or {})[self._name] for each in judged)
                for side, score in zip(sides[number], (1 - share, share), strict=True):
                    side[:] = [e._replace(scores={**(e.scores or {}), self._name: score}) for e in side]
        return len(sides)

    def count(self, case_id: str) -> None:
        """For a pair that the gate has read."""
        for episode in self._judged.get(case_id, ()):
            scores = episode.scores or {}
            share, answers = scores[self._name], {scores.get(f"{self._name}.{order}") for order in ORDERS}
            self._counts["wins" if share > 0.5 else "losses" if share < 0.5 else "ties"] += 1
            if None not in answers:
                self._counts.update(asked=1, agreed=int(len(answers) == 1))
            if (longer_won := scores.get(f"{self._name}.{LONGER_WON}")) is not None:
                self._counts.update(uneven=1, longer_won=int(longer_won))

    def result(self) -> PairwiseResult:
        counts = self._counts
        return PairwiseResult(
            name=self._name,
            judge=self._judge,
            **{name: counts[name] for name in ("wins", "ties", "losses", "controls", "controls_passed")},
            orders_agreed=counts["agreed"] / counts["asked"] if counts["asked"] else None,
            longer_won=counts["longer_won"] / counts["uneven"] if counts["uneven"] else None,
            controls_run_id=self.controls_run_id,
        )

    async def _episodes(
        self, session: Session, sides: Sequence[Sides], repeats: range
    ) -> list[list[EpisodeState]]:
        """None for a pair in which a side errored: it counts against every signal whatever the judge says."""
        whole = {old[0].case_id for old, new in sides if all(e.status == "scored" for e in (*old, *new))}
        by_case = defaultdict(list)
        for episode in await episodes_of_cases(session, self.pairs_run_id, whole, repeats) if whole else ():
            by_case[episode.case_id].append(episode)
        return [by_case[old[0].case_id] for old, _ in sides]

    def _jobs(self, episodes: Sequence[EpisodeState]) -> list[Job]:
        return [Job(self._gate.id, each.run_id, each.id) for each in episodes if each.status == "pending"]


def _have_ended(episodes: Sequence[EpisodeState]) -> bool:
    return all(episode.status in ("scored", "errored") for episode in episodes)
