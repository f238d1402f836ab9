"""The guard `reviewer_controls`: people who gave nearly every pair one answer can tell a wrong reply.

Equal sides tie honestly, so sameness alone proves nothing. Before such answers approve, the reviewers get a
few more pairs, in which one reply belongs to another case.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sluicegate.core.scoring.pairwise import controls_needed
from sluicegate.core.text.json_text import as_text
from sluicegate.gates.reviews.questions import Mark, Question, Reply
from sluicegate.specs.reviews import ReviewMode
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.policy import Signal
from sluicegate.stats.signals import HUMAN, TASK
from sluicegate.store.suites import digest_of

_CONTROLS = 6
_POOL = 200
_SHARE_ALIKE = 0.95
_NO_REPLY = "(no reply)"
"""Stands in where every other case's reply might be right too."""


class ReviewerControls(Guard):
    name = "reviewer_controls"

    def __init__(self, mode: ReviewMode) -> None:
        self._mode = mode
        self._answers = Counter[tuple[float | None, float | None]]()
        self._keys: set[str] = set()
        self._pool: dict[str, Question] = {}
        self._asked = self._passed = 0

    def note(self, question: Question, marks: Mapping[str, Mark]) -> None:
        """A pair that the gate has read. Equal replies have no marks, but serve as material."""
        fresh = {r.key for r in question.replies if r.key in marks and marks[r.key].value is not None}
        fresh -= self._keys
        self._keys |= fresh
        self._answers.update({marks[key].answer for key in fresh})
        if len(self._pool) < _POOL:
            self._pool.setdefault(question.baseline.episode.case_id, question)

    def controls(self) -> list[Question]:
        """Empty if the answers vary. In each, the `baseline` is the case's own reply."""
        if (
            not self._answers
            or max(map(self._answers_like, self._answers)) < _SHARE_ALIKE * self._answers.total()
        ):
            return []
        # Where the scorer liked a reply first, since two wrong ones may honestly tie.
        pool = sorted(self._pool.values(), key=lambda question: -_score(_better(question)))
        basis = digest_of(sorted(self._keys))  # So that a pass vouches for no other answers.
        return [
            _control(
                question, next(_wrong_for(question, [*pool[place + 1 :], *pool[:place]]), _NO_REPLY), basis
            )
            for place, question in enumerate(pool[:_CONTROLS])
        ]

    def _answers_like(self, answer: tuple[float | None, float | None]) -> int:
        """A reply that is shown alone stands in the first place."""
        return sum(self._answers[each] for each in {answer, (answer[0], None)})

    def take(self, controls: Sequence[Question], marks: Mapping[str, Mark]) -> None:
        """Once all of them have been answered. One that was skipped isn't passed."""
        foreign = [marks[each.candidate.key].value for each in controls]
        self._asked, self._passed = len(controls), sum(mark is not None and mark < 0.5 for mark in foreign)

    def standing(self) -> Standing | None:
        if not self._asked:
            return None
        return Standing.HOLDS if self._passed >= controls_needed(self._asked) else Standing.FAILED

    def detail(self) -> str:
        return (
            "the reviewers gave nearly every pair the same answer, and when shown a reply that doesn't "
            f"belong to the case, they marked it {'wrong' if self._mode == 'each' else 'the worse'} in "
            f"{self._passed} of {self._asked} pairs ({controls_needed(self._asked)} must be)"
        )

    def remedy(self) -> str:
        return "ask a question that such a reply fails, and have every pair read with care"

    def doubts(self, signal: Signal) -> bool:
        return signal.score == HUMAN


def _score(reply: Reply) -> float:
    return (reply.episode.scores or {}).get(TASK, 0)


def _better(question: Question) -> Reply:
    return max(question.replies, key=_score)


def _wrong_for(question: Question, others: Sequence[Question]) -> Iterator[str]:
    targets, own = _targets(question), {reply.text for reply in question.replies}
    for other in others:
        text = _better(other).text
        if other.input != question.input and text not in own and targets.isdisjoint(_targets(other)):
            yield text


def _targets(question: Question) -> set[str]:
    given = question.target if isinstance(question.target, list) else [question.target]
    return {as_text(each).casefold() for each in given if each is not None}


def _control(question: Question, foreign: str, basis: str) -> Question:
    own = _better(question)
    return question._replace(
        baseline=own._replace(key=digest_of([basis, own.key])),
        candidate=own._replace(text=foreign, key=digest_of([basis, own.key, foreign])),
    )
