"""What reviewers read and write. An answer is stored under its gate's lock, so no verdict can miss it."""

from collections.abc import Sequence
from datetime import timedelta
from math import ceil
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, func, update
from sqlmodel import col, select

from sluicegate.core.errors import Conflict, InvalidInput, NotFound
from sluicegate.gates.parts.rows import fetch_parts
from sluicegate.gates.reviews.people import People
from sluicegate.gates.reviews.rows import COPIED, STATE
from sluicegate.lanes.lifecycle import fetch, read_again
from sluicegate.resources import Page
from sluicegate.resources.reviews import Review, ReviewAnswer, ReviewProgress, ReviewState
from sluicegate.specs.reviews import AnswerSpec, ClaimSpec, ReviewRecord
from sluicegate.stats.agreement import preference
from sluicegate.stats.reach import round_up
from sluicegate.stats.signals import HUMAN
from sluicegate.store.clock import NOW, time_in
from sluicegate.store.database import Session, among
from sluicegate.store.paging import CHUNK, bad_cursor, cut_page
from sluicegate.store.tables import ACTIVE, GateRow, ReviewRow, RunRow
from sluicegate.store.tallies import read_tally

_HELD_FOR = timedelta(seconds=90)
_USUAL_PAIRS = 150
"""What a verdict is guessed to take before there is any evidence."""
_SHARES = {"first": 1.0, "tie": 0.5, "second": 0.0}


class Reviewed(NamedTuple):
    """A gate that people score."""

    gate: GateRow
    review: ReviewRecord
    parts: dict[str, GateRow]
    """Those that have reviews, by id. A plain gate is its own one part."""

    @property
    def is_going(self) -> bool:
        return any(map(_takes_answers, self.parts.values()))

    def holds(self, session: Session) -> ColumnElement[bool]:
        return among(session, ReviewRow.gate_id, self.parts) & (col(ReviewRow.state) != COPIED)

    def offers(self, session: Session) -> ColumnElement[bool]:
        going = [part.id for part in self.parts.values() if _takes_answers(part)]
        return and_(among(session, ReviewRow.gate_id, going), col(ReviewRow.is_needed), STATE == "open")


def _takes_answers(gate: GateRow) -> bool:
    return gate.status in ACTIVE and not gate.awaits_decoys


async def fetch_reviewed(session: Session, gate_id: str, *, lock: bool = False) -> Reviewed:
    gate = await fetch(session, GateRow, gate_id, lock=lock)
    parts = {part.id: part for part in await fetch_parts(session, gate) if part.record.review}
    for part_id in parts if lock else ():
        await fetch(session, GateRow, part_id, lock=True)
    for part in parts.values():
        if part.record.review:
            return Reviewed(gate, part.record.review, parts)
    raise Conflict(f"gate {gate_id} isn't a review; `POST /gates/{gate_id}/review` makes one from it")


async def unfinished_reviews(session: Session) -> list[ReviewProgress]:
    going = select(GateRow).where(col(GateRow.status).in_(ACTIVE), col(GateRow.awaits_people).is_not(None))
    gate_ids = {gate.parent_id or gate.id for gate in await session.exec(going.limit(CHUNK))}
    return [await progress_of(session, await fetch_reviewed(session, id_)) for id_ in sorted(gate_ids)]


async def list_reviews(
    session: Session, reviewed: Reviewed, *, state: ReviewState | None, cursor: str | None, limit: int
) -> Page[Review]:
    if cursor is not None and not cursor.startswith("rev_"):
        raise bad_cursor()
    query = select(ReviewRow, STATE).where(reviewed.holds(session), col(ReviewRow.id) > (cursor or ""))
    if state is not None:
        query = query.where(reviewed.offers(session) if state == "open" else STATE == state)  # noqa: SIM300
    found = (await session.exec(query.order_by(col(ReviewRow.id)).limit(limit + 1))).all()
    rows, next_cursor = cut_page(found, limit, lambda each: each[0].id)
    return Page(items=[shown(*each) for each in rows], next_cursor=next_cursor)


def shown(row: ReviewRow, state: str) -> Review:
    return Review(id=row.id, **row.shown, state=state, revision=row.revision, history=row.history)


async def fetch_review(session: Session, reviewed: Reviewed, review_id: str) -> tuple[ReviewRow, str]:
    """With its state."""
    query = select(ReviewRow, STATE).where(reviewed.holds(session), ReviewRow.id == review_id)
    if (found := (await session.exec(query)).first()) is None:
        raise NotFound(f"gate {reviewed.gate.id} has no review {review_id!r:.100}")
    return found[0], found[1]


async def claim(session: Session, reviewed: Reviewed, spec: ClaimSpec) -> Review | None:
    """For a locked gate: the review that was asked for if it is free, or else the first that is."""
    own = update(ReviewRow).where(reviewed.holds(session), col(ReviewRow.held_by) == spec.reviewer)
    await session.exec(own.values(held_by=None, held_until=None))
    if spec.release:
        return None
    offered = select(ReviewRow).where(reviewed.offers(session)).order_by(col(ReviewRow.id)).limit(1)
    is_free = col(ReviewRow.held_until).is_(None) | (col(ReviewRow.held_until) < NOW)
    for wanted in (is_free & (col(ReviewRow.id) == spec.review), is_free):
        if row := (await session.exec(offered.where(wanted))).first():
            row.held_by, row.held_until = spec.reviewer, await time_in(session) + _HELD_FOR
            return shown(row, "open")
    return None


async def store_answer(
    session: Session, reviewed: Reviewed, review_id: str, given: AnswerSpec | None, by: str | None
) -> str | None:
    """For a locked gate. `None` withdraws the answer. Returns the state before, unless nothing changed."""
    row, state = await fetch_review(session, reviewed, review_id)
    gate, now = reviewed.parts[row.gate_id], await time_in(session)
    entry = ReviewAnswer(state="open" if given is None else "skipped", by=by, at=now)
    if given is not None:
        entry.comment = given.comment or None
        if not given.skip:
            entry.state, (entry.first, entry.second) = "answered", _marks(reviewed.review, row, given)
    marks_stay = (entry.state, entry.first, entry.second) == (state, row.first_mark, row.second_mark)
    if marks_stay and (given is None or entry.comment == row.history[-1]["comment"]):
        return None
    if not _takes_answers(gate):
        raise Conflict(f"gate {gate.id} has ended, so its answers can't be changed or added to")
    if state == "answered" and row.answered_at and row.answered_at < gate.started_at:
        raise Conflict(f"review {row.id} was answered before gate {gate.id} was retried, and is final")
    if given is not None and given.revision not in (None, row.revision):
        raise Conflict(f"somebody else has answered review {row.id} meanwhile")
    row.state, row.first_mark, row.second_mark = entry.state, entry.first, entry.second
    row.history, row.revision = [*row.history, entry.model_dump(mode="json")], row.revision + 1
    row.answered_at, row.is_needed, gate.awaits_people = now, True, False
    if state != "open" and not marks_stay:
        await read_again(session, gate)
    return state


def _marks(review: ReviewRecord, row: ReviewRow, given: AnswerSpec) -> Sequence[float | None]:
    if given.winner is not None:
        if review.mode == "each":
            raise InvalidInput("this review marks each reply; give `first` and `second`", field="winner")
        return _SHARES[given.winner], 1 - _SHARES[given.winner]
    if given.first is None:
        raise InvalidInput("the first reply needs a mark too", field="first")
    if row.second_key is None:
        return given.first, None
    if given.second is None:
        raise InvalidInput("the second reply needs a mark too", field="second")
    if review.mode == "each":
        return given.first, given.second
    return preference(given.second, given.first), preference(given.first, given.second)


async def progress_of(session: Session, reviewed: Reviewed) -> ReviewProgress:
    count = select(func.count()).select_from(ReviewRow)
    answered = await session.scalar(count.where(reviewed.holds(session), STATE != "open")) or 0
    still_open = await session.scalar(count.where(reviewed.offers(session))) or 0
    going = [part for part in reviewed.parts.values() if _takes_answers(part)]
    offered = sum([await _pairs_offered(session, part) for part in reviewed.parts.values()])
    answers_per_pair = (answered + still_open) / offered if offered else 1  # Equal replies take none.
    return ReviewProgress(
        gate_id=reviewed.gate.id,
        mode=reviewed.review.mode,
        question=reviewed.review.question,
        ended=not going,
        answered=answered,
        open=still_open,
        about_left=round_up(ceil(round(answers_per_pair * sum(map(_pairs_left, going)), 9))),
    )


async def _pairs_offered(session: Session, gate: GateRow) -> float:
    """About how many have been looked through for replies to ask about."""
    run = await session.get(RunRow, gate.candidate_run_id or "")
    played = (await read_tally(session, run.id))["scored"] / run.record.repeats if run else 0
    return max(min(played, _pairs_read(gate) + People.asks_ahead), _pairs_read(gate))


def _pairs_read(gate: GateRow) -> int:
    return max(gate.decided.cases_used, gate.case_count * (gate.decided.rounds_used or 0))


def _pairs_left(gate: GateRow) -> float:
    """If the evidence goes on growing as it has."""
    policy, read = gate.record.policy, _pairs_read(gate)
    most = gate.case_count * (policy.max_rounds or 1) - read
    if not (policy.is_test and policy.early_stop):
        return most
    latest = [each.evidence[-1] for each in gate.decided.signals if each.score == HUMAN and each.evidence]
    gathered = min((max(point.approve, point.block) for point in latest), default=0)
    guess = read * (1 - gathered) / gathered if gathered > 0.1 else max(_USUAL_PAIRS - read, read)
    return min(max(guess, 1), most)
