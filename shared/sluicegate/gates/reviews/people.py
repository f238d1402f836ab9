"""Scores a gate's pairs by what people answer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple, Self

from sluicegate.gates.pair_scores.protocol import Pairing, PairScorer
from sluicegate.gates.reviews import rows
from sluicegate.gates.reviews.agreeing import ReviewAgreement
from sluicegate.gates.reviews.controls import ReviewerControls
from sluicegate.gates.reviews.guard import LowMarks
from sluicegate.gates.reviews.plan import ReviewPlan, people_decide
from sluicegate.gates.reviews.questions import Mark, Question, questions_of
from sluicegate.gates.side_guards.protocol import Sides
from sluicegate.lanes.state import episodes_of_cases
from sluicegate.queue.job import Job
from sluicegate.resources import Explanation
from sluicegate.specs.reviews import ReviewedGateSpec, ReviewRecord
from sluicegate.stats.signals import HUMAN, signals_of
from sluicegate.store.database import Session
from sluicegate.store.tables import GateRow

_TIE = 0.5


class _Answered(NamedTuple):
    question: Question
    marks: list[float]
    judged: float | None


class People(PairScorer):
    asks_ahead = 200

    @classmethod
    def plan(cls, pairing: Pairing) -> ReviewPlan | None:
        return ReviewPlan(pairing.request.review) if isinstance(pairing.request, ReviewedGateSpec) else None

    @classmethod
    def of(cls, gate: GateRow) -> Self | None:
        return cls(gate, gate.record.review) if gate.record.review else None

    def __init__(self, gate: GateRow, review: ReviewRecord) -> None:
        self._gate_id, self._review, policy = gate.id, review, gate.record.policy
        # A minimum is on the candidate's own mean, which a tie leaves unknown.
        self._asks_ties = review.mode == "each" and any(
            signal.score == HUMAN and signal.minimum and not signal.advisory for signal in signals_of(policy)
        )
        self._low_marks, self._controls = LowMarks(), ReviewerControls(review.mode)
        self.guards = [self._controls] if "low_scores" in policy.waive else [self._controls, self._low_marks]
        self._decides = people_decide(policy)
        self._marks: Mapping[str, Mark] = {}
        self._agreement = ReviewAgreement(review)
        self._answered: dict[str, list[_Answered]] = defaultdict(list)
        self._questions: dict[str, list[Question]] = defaultdict(list)
        self._is_waiting = False

    async def prepare(self, session: Session) -> list[Job]:
        self.news = await rows.count_revisions(session, self._gate_id)
        return []

    async def add(self, session: Session, pairs: Sequence[Sides], repeats: range) -> int:
        self._answered.clear()
        self._questions.clear()
        questions = await questions_of(session, self._review, pairs)
        keys = {reply.key for each in self._to_ask(questions) for reply in each.replies}
        marks = self._marks = await rows.read_marks(session, self._gate_id, keys)
        judged = await self._judged(session, pairs, repeats)
        for number, (sides, of_pair) in enumerate(zip(pairs, questions, strict=True)):
            self._is_waiting = any(r.key not in marks for q in self._to_ask([of_pair]) for r in q.replies)
            if self._is_waiting:
                return number
            self._score(sides, of_pair, marks, judged)
        self._is_waiting = False
        return len(pairs)

    def _to_ask(self, questions: Sequence[Sequence[Question]]) -> list[Question]:
        return [each for of_pair in questions for each in of_pair if self._is_asked(each)]

    def _is_asked(self, question: Question) -> bool:
        return self._asks_ties or not question.is_tie

    def _score(
        self,
        sides: Sides,
        questions: Sequence[Question],
        marks: Mapping[str, Mark],
        judged: Mapping[tuple[str, int], float],
    ) -> None:
        """An episode that was skipped gets no score, and so counts as errored."""
        given: dict[str, list[float | None]] = defaultdict(list)
        for question in questions:
            self._questions[question.candidate.episode.case_id].append(question)
            is_asked = self._is_asked(question)
            both = [marks[reply.key].value if is_asked else _TIE for reply in question.replies]
            for reply, mark in zip(question.replies, both, strict=True):
                given[reply.episode.id].append(mark)
            if is_asked and None not in both:
                episode, known = question.candidate.episode, [mark for mark in both if mark is not None]
                share = judged.get((episode.case_id, episode.repeat))
                self._answered[episode.case_id].append(_Answered(question, known, share))
        for side in sides:
            for place, episode in enumerate(side):
                known = [mark for mark in given[episode.id] if mark is not None]
                if known and len(known) == len(given[episode.id]):
                    side[place] = episode._replace(scores={**(episode.scores or {}), HUMAN: fmean(known)})

    async def _judged(
        self, session: Session, pairs: Sequence[Sides], repeats: range
    ) -> dict[tuple[str, int], float]:
        """What the first gate's pairwise judge said, by case and repeat."""
        name, run_id = self._review.preference, self._review.preference_run_id
        if name is None or run_id is None:
            return {}
        case_ids = {episode.case_id for _, candidate in pairs for episode in candidate}
        episodes = await episodes_of_cases(session, run_id, case_ids, repeats)
        return {(e.case_id, e.repeat): e.scores[name] for e in episodes if e.status == "scored" and e.scores}

    async def ask(
        self, session: Session, gate: GateRow, pairs: Sequence[Sides], *, anew: bool, is_idle: bool
    ) -> None:
        if anew:
            await rows.withdraw_all(session, gate.id)
        if questions := self._to_ask(await questions_of(session, self._review, pairs)):
            await rows.add_reviews(session, gate.id, questions, copies=self._review.mode == "each")
            gate.status = "running"
        has_news = self.news != await rows.count_revisions(session, gate.id)
        gate.awaits_people = is_idle and self._is_waiting and not has_news

    async def confirm(self, session: Session, gate: GateRow, *, is_idle: bool) -> bool:
        if not (self._decides and (controls := self._controls.controls())):
            return True
        await rows.withdraw_all(session, gate.id)
        await rows.add_reviews(session, gate.id, controls, copies=self._review.mode == "each", balanced=True)
        keys = {reply.key for each in controls for reply in each.replies}
        marks = await rows.read_marks(session, gate.id, keys)
        if not keys <= marks.keys():
            gate.awaits_people = is_idle
            return False
        self._controls.take(controls, marks)
        return True

    def count(self, case_ids: Sequence[str]) -> None:
        for question in (each for case_id in case_ids for each in self._questions.get(case_id, ())):
            self._controls.note(question, self._marks if self._is_asked(question) else {})
        for answered in (each for case_id in case_ids for each in self._answered.get(case_id, ())):
            self._agreement.add(*answered)
            for mark in answered.marks:
                self._low_marks.take(mark)

    def explain(self, explanation: Explanation) -> None:
        explanation.agreement = self._agreement.results()
