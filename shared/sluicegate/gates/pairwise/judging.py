"""A gate's pairwise judge: tested on controls first, then given each pair once both sides have played it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Self

from sluicegate.core.scoring.pairwise import LONGER_WON, ORDERS
from sluicegate.gates.pair_scores.protocol import Pairing, PairScorer
from sluicegate.gates.pairwise.controls import JudgeControls
from sluicegate.gates.pairwise.plan import PairwisePlan, pairwise_among
from sluicegate.gates.pairwise.rows import control_pool
from sluicegate.gates.side_guards.protocol import Sides
from sluicegate.lanes.state import EpisodeState, episodes_of_cases, episodes_of_run
from sluicegate.queue.job import Job
from sluicegate.resources import Explanation, PairwiseResult
from sluicegate.specs.records import PairwiseRecord
from sluicegate.stats.guards.protocol import Standing
from sluicegate.store.database import Session
from sluicegate.store.tables import GateRow


class PairwiseJudging(PairScorer):
    is_paid_for = True

    @classmethod
    def plan(cls, pairing: Pairing) -> PairwisePlan | None:
        judge = pairwise_among(pairing.request.scorers)
        return PairwisePlan(judge, pairing.repeats) if judge else None

    @classmethod
    def of(cls, gate: GateRow) -> Self | None:
        return cls(gate, gate.record.pairwise) if gate.record.pairwise else None

    def __init__(self, gate: GateRow, record: PairwiseRecord) -> None:
        self._gate, self.name, self._judge = gate, record.name, record.judge
        self.pairs_run_id, self.controls_run_id = record.pairs_run_id, record.controls_run_id
        place = [scorer["type"] for scorer in gate.record.scorers_json].index("pairwise")
        self.controls = JudgeControls(self._judge, self.name, f"scorers.{place}")
        self.guards, self.preference = [self.controls], self.name
        self.run_ids, self.paired_run_ids = gate.record.pairwise_run_ids, [self.pairs_run_id]
        self._counts = Counter[str]()
        self._judged: dict[str, list[EpisodeState]] = {}
        self._without_verdict = Counter[str]()
        """By case. Both are of the pairs that were last added."""

    @property
    def takes_pairs(self) -> bool:
        """Once it has passed its controls."""
        return self.controls_run_id is None or self.controls.standing() is Standing.HOLDS

    async def prepare(self, session: Session) -> list[Job]:
        """Settles the controls' guard once all have ended. Returns those that are ready to be asked."""
        if self.controls_run_id is None or self.controls.asked:
            return []
        controls = await episodes_of_run(session, self.controls_run_id)
        if not _have_ended(controls):
            ready = _have_ended(await control_pool(session, self._gate))
            return self._jobs(controls) if ready else []
        self.controls.take(controls)
        return []

    async def jobs_for(self, session: Session, pairs: Sequence[Sides], repeats: range) -> list[list[Job]]:
        return [self._jobs(each) for each in await self._episodes(session, pairs, repeats)]

    async def add(self, session: Session, pairs: Sequence[Sides], repeats: range) -> int:
        self._judged.clear()
        self._without_verdict.clear()
        for number, judged in enumerate(await self._episodes(session, pairs, repeats)):
            if judged and not (self.takes_pairs and _have_ended(judged)):
                return number
            self._without_verdict.update(each.case_id for each in judged if each.status == "errored")
            if judged and all(each.status == "scored" for each in judged):
                for each in judged:
                    self._judged.setdefault(each.case_id, []).append(each)
                baseline, candidate = pairs[number]
                self._score(baseline, judged, lambda share: 1 - share)
                self._score(candidate, judged, lambda share: share)
        return len(pairs)

    def _score(
        self, side: list[EpisodeState], judged: Sequence[EpisodeState], of_side: Callable[[float], float]
    ) -> None:
        """Each repeat gets its own judgement, and those beyond the ones that were judged get the mean."""
        unused = {episode.case_id: iter(self._judged.get(episode.case_id, ())) for episode in side}
        for n, episode in enumerate(side):
            own = next(unused[episode.case_id], None)
            share = fmean((each.scores or {})[self.name] for each in ([own] if own else judged))
            side[n] = episode._replace(scores={**(episode.scores or {}), self.name: of_side(share)})

    def orders_differ(self, case_ids: Sequence[str]) -> float:
        judged = self._judgements(case_ids)
        return fmean(len(self._answers(episode)) > 1 for episode in judged) if judged else 0.0

    def _judgements(self, case_ids: Sequence[str]) -> list[EpisodeState]:
        return [each for case_id in case_ids for each in self._judged.get(case_id, ())]

    def _answers(self, episode: EpisodeState) -> set[float | None]:
        """`None` if the judge wasn't asked."""
        return {(episode.scores or {}).get(f"{self.name}.{order}") for order in ORDERS}

    def count(self, case_ids: Sequence[str]) -> None:
        failed = sum(self._without_verdict[case_id] for case_id in case_ids)
        self._counts.update(no_verdict=failed, asked=failed)
        for episode in self._judgements(case_ids):
            scores = episode.scores or {}
            share, answers = scores[self.name], self._answers(episode)
            self._counts["wins" if share > 0.5 else "losses" if share < 0.5 else "ties"] += 1
            if None not in answers:
                self._counts.update(asked=1, agreed=int(len(answers) == 1))
            if (longer_won := scores.get(f"{self.name}.{LONGER_WON}")) is not None:
                self._counts.update(uneven=1, longer_won=int(longer_won))

    def explain(self, explanation: Explanation) -> None:
        counts = self._counts
        explanation.pairwise = PairwiseResult(
            name=self.name,
            judge=self._judge,
            **{name: counts[name] for name in ("wins", "ties", "losses", "no_verdict")},
            controls=self.controls.asked,
            controls_passed=self.controls.passed,
            orders_agreed=counts["agreed"] / counts["asked"] if counts["asked"] else None,
            longer_won=counts["longer_won"] / counts["uneven"] if counts["uneven"] else None,
            controls_run_id=self.controls_run_id,
        )

    async def _episodes(
        self, session: Session, sides: Sequence[Sides], repeats: range
    ) -> list[list[EpisodeState]]:
        """None for a pair in which a side errored: it counts against every signal whatever the judge says."""
        scored = (old for old, new in sides if all(e.status == "scored" for e in (*old, *new)))
        whole = {episode.case_id for old in scored for episode in old}
        by_case = defaultdict(list)
        for episode in await episodes_of_cases(session, self.pairs_run_id, whole, repeats) if whole else ():
            by_case[episode.case_id].append(episode)
        cases_of_pairs = (dict.fromkeys(episode.case_id for episode in old) for old, _ in sides)
        return [[each for case_id in case_ids for each in by_case[case_id]] for case_ids in cases_of_pairs]

    def _jobs(self, episodes: Sequence[EpisodeState]) -> list[Job]:
        return [Job(self._gate.id, each.run_id, each.id) for each in episodes if each.status == "pending"]


def _have_ended(episodes: Sequence[EpisodeState]) -> bool:
    return all(episode.status in ("scored", "errored") for episode in episodes)
