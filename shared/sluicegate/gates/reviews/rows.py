"""The reviews that a gate asks for, and the marks that it reads."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from math import ceil
from typing import Any

from sqlalchemy import ColumnElement, case, func, update
from sqlmodel import col, select

from sluicegate.gates.reviews.controls import ReviewerControls
from sluicegate.gates.reviews.questions import Mark, Question, Reply
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session, among
from sluicegate.store.ids import id_at
from sluicegate.store.tables import GateRow, ReviewRow

COPIED = "copied"
"""The state of a row that only holds a mark from an earlier gate. Nobody is shown it."""

_GATE_STARTED = select(GateRow.started_at).where(GateRow.id == ReviewRow.gate_id).correlate(ReviewRow)
IS_FROM_BEFORE_RETRY = col(ReviewRow.answered_at) < _GATE_STARTED.scalar_subquery()
STATE: Any = case(((col(ReviewRow.state) == "skipped") & IS_FROM_BEFORE_RETRY, "open"), else_=ReviewRow.state)
"""A retry opens the skipped ones again, as it plays errored episodes again."""


def _has_key(session: Session, keys: Collection[str]) -> ColumnElement[bool]:
    return among(session, ReviewRow.first_key, keys) | among(session, ReviewRow.second_key, keys)


def _marks_in(rows: Iterable[ReviewRow]) -> dict[str, Mark]:
    marks = {}
    for row in rows:
        answer = row.first_mark, row.second_mark
        marks[row.first_key] = Mark(row.first_mark, answer)
        if row.second_key:
            marks[row.second_key] = Mark(row.second_mark, answer)
    return marks


async def read_marks(session: Session, gate_id: str, keys: Collection[str]) -> dict[str, Mark]:
    """Of the replies that have been answered for."""
    settled = select(ReviewRow).where(ReviewRow.gate_id == gate_id, _has_key(session, keys), STATE != "open")
    return _marks_in(await session.exec(settled))


async def count_revisions(session: Session, gate_id: str) -> int:
    """Goes up with every answer."""
    return await session.scalar(select(func.sum(ReviewRow.revision)).where(ReviewRow.gate_id == gate_id)) or 0


async def withdraw_all(session: Session, gate_id: str) -> None:
    """None is offered until it is asked for again. An answer that is on its way is still taken."""
    await session.exec(update(ReviewRow).where(col(ReviewRow.gate_id) == gate_id).values(is_needed=False))


async def add_reviews(
    session: Session, gate_id: str, questions: Sequence[Question], *, copies: bool, balanced: bool = False
) -> None:
    """For a locked gate. No reply is asked about twice, nor with `copies` one that another has marked.

    With `balanced`, each side comes first in exactly half of them.
    """
    keys = {reply.key for question in questions for reply in question.replies}
    own = (ReviewRow.gate_id == gate_id, _has_key(session, keys))
    stored = (await session.exec(select(ReviewRow).where(*own))).all()
    for row in stored:
        row.is_needed = True
    asked, rows = set(_marks_in(stored)), []
    for key, mark in (await _final_marks(session, keys - asked)).items() if copies else ():
        rows.append(
            ReviewRow(
                gate_id=gate_id, state=COPIED, first_key=key, first_mark=mark.value, shown={}, revision=1
            )
        )
        asked.add(key)
    for question, order in zip(questions, _orders(len(questions), balanced=balanced), strict=True):
        if due := [*{reply.key: reply for reply in question.replies if reply.key not in asked}.values()]:
            rows.append(_open_row(gate_id, question, due[::order]))
            asked.update(reply.key for reply in due)
    now = await time_in(session)
    for row, row_id in zip(rows, sorted(id_at("rev", now) for _ in rows), strict=True):
        row.id = row_id
    session.add_all(rows)


def _orders(count: int, *, balanced: bool) -> list[int]:
    if not balanced:
        return [secrets.choice((1, -1)) for _ in range(count)]
    return secrets.SystemRandom().sample([1, -1] * ceil(count / 2), count)


async def _final_marks(session: Session, keys: Collection[str]) -> dict[str, Mark]:
    """Where gates differ, the earliest's. None are from reviewers who failed their controls."""
    marked = select(ReviewRow).where(_has_key(session, keys), ReviewRow.state == "answered")
    rows = (await session.exec(marked.order_by(col(ReviewRow.id).desc()))).all()
    theirs = among(session, GateRow.id, {row.gate_id for row in rows})
    decided = await session.exec(select(GateRow).where(theirs, GateRow.status == "completed"))
    trusted = {gate.id for gate in decided if not _failed_controls(gate)}
    marks = _marks_in(row for row in rows if row.gate_id in trusted)
    return {key: mark for key, mark in marks.items() if key in keys}


def _failed_controls(gate: GateRow) -> bool:
    return any((each.name, each.status) == (ReviewerControls.name, "failed") for each in gate.decided.guards)


def _open_row(gate_id: str, question: Question, replies: Sequence[Reply]) -> ReviewRow:
    first, second = replies[0], replies[1] if len(replies) > 1 else None
    texts = {"first": first.text, "second": second.text if second else None}
    return ReviewRow(
        gate_id=gate_id,
        state="open",
        first_key=first.key,
        second_key=second.key if second else None,
        shown={
            "input": question.input,
            "context": question.context,
            "images": question.images,
            "target": question.target,
            **texts,
        },
    )
