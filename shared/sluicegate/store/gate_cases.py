"""Listing the cases that a gate read."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import tuple_
from sqlmodel import col, select

from sluicegate.core.case import tag_key
from sluicegate.core.errors import Conflict
from sluicegate.core.gate import first_difference
from sluicegate.core.gate.measures import Measure, largest_change, measure_of
from sluicegate.core.gate.policy import Policy, Signal
from sluicegate.resources import Change, GateCase, Page
from sluicegate.store.database import Session
from sluicegate.store.gates import check_changes, mean_scores
from sluicegate.store.judging import judged_cases
from sluicegate.store.lifecycle import fetch
from sluicegate.store.paging import CHUNK, bad_cursor, cut_page, position_in
from sluicegate.store.tables import GateCaseRow, GateRow
from sluicegate.store.turns import Turn, plays_of, read_turns


async def gate_with_cases(session: Session, gate_id: str) -> GateRow:
    gate = await fetch(session, GateRow, gate_id)
    if parts := gate.spec.get("parts"):
        listed = ", ".join(f"{part_id} ({name})" for name, part_id in parts.items())
        raise Conflict(f"the cases of gate {gate_id} are in its parts: {listed}")
    return gate


def deciding_signals(gate: GateRow) -> list[Signal]:
    return [signal for signal in Policy.model_validate(gate.policy).signals or () if not signal.advisory]


async def list_gate_cases(
    session: Session,
    gate_id: str,
    *,
    change: Change | None,
    case_id: str | None = None,
    tag: str | None = None,
    cursor: str | None,
    limit: int,
) -> Page[GateCase]:
    """The cases that the gate read, the largest drop first."""
    gate = await gate_with_cases(session, gate_id)
    signals = deciding_signals(gate)
    order: tuple[Any, Any] = (col(GateCaseRow.delta), col(GateCaseRow.position))
    query = select(GateCaseRow).where(GateCaseRow.gate_id == gate_id, order[0].is_not(None)).order_by(*order)
    if change is not None:
        query = query.where(GateCaseRow.change == change)
    if case_id is not None:
        query = query.where(GateCaseRow.case_id == case_id)
    if cursor is not None:
        last = await session.get(GateCaseRow, (gate_id, position_in(cursor)))
        if last is None or last.delta is None:
            raise bad_cursor()
        query = query.where(tuple_(*order) > (last.delta, last.position))

    def is_wanted(tags: list[str]) -> bool:
        has_tag = tag is None or tag_key(tag) in map(tag_key, tags)
        return has_tag and (change is None or any(signal.covers(tags) for signal in signals))

    if tag is not None or all(signal.tag for signal in signals):
        query = query.where(order[1].in_(await _first_positions(session, query, is_wanted, limit + 1)))
    found = (await session.exec(query.limit(limit + 1))).all()
    rows, next_cursor = cut_page(found, limit, lambda row: row.position)
    episode_ids = [one for row in rows for one in (row.baseline_episode_id, row.candidate_episode_id) if one]
    turns = await read_turns(session, episode_ids, with_messages=False)
    deciding = [measure_of(signal) for signal in signals]
    judged = await judged_cases(session, gate, [row.case_id for row in rows])
    cases = [
        _gate_case(gate, row, turns, deciding).model_copy(update=row.texts or judged.get(row.case_id))
        for row in rows
    ]
    return Page(items=cases, next_cursor=next_cursor)


async def _first_positions(
    session: Session, cases: Any, is_wanted: Callable[[list[str]], bool], most: int
) -> list[int]:
    """Of the cases whose tags are wanted. SQL can't fold letter case as `tag_key` does."""
    found: list[int] = []
    result = await session.stream(cases.with_only_columns(GateCaseRow.position, GateCaseRow.tags))
    while len(found) < most and (rows := await result.fetchmany(CHUNK)):
        found += [position for position, tags in rows if is_wanted(tags)]
    await result.close()
    return found[:most]


def _gate_case(
    gate: GateRow, row: GateCaseRow, turns: Mapping[str, list[Turn]], deciding: Sequence[Measure]
) -> GateCase:
    rounds = (gate.decision or {}).get("rounds_used") or None  # Results may hold more than were read.
    baseline, candidate = (
        mean_scores((s or [])[:rounds]) for s in (row.baseline_scores, row.candidate_scores)
    )
    covering = [measure for measure in deciding if measure.signal.covers(row.tags)]
    _, signal = largest_change(covering, baseline, candidate)
    sides = [turns.get(one or "") for one in (row.baseline_episode_id, row.candidate_episode_id)]
    actions = [
        [
            (step["name"], step["arguments"])
            for turn in plays_of(side)[-1].replies
            for step in turn.steps or ()
        ]
        for side in sides
        if side
    ]
    copied = ("case_id", "position", "tags", "change")
    return GateCase(
        **{name: getattr(row, name) for name in copied},
        baseline_episode_id=row.baseline_episode_id if gate.baseline_run_id else None,
        candidate_episode_id=row.candidate_episode_id if gate.candidate_run_id else None,
        compared=bool(covering),
        delta=None if row.change == "errored" else row.delta,
        score=signal.score if signal and row.change != "errored" else None,
        baseline=baseline,
        candidate=candidate,
        regressed_checks=sorted(
            name for name, moved in check_changes(baseline, candidate).items() if moved < 0
        ),
        first_difference=first_difference(*actions) if len(actions) == 2 else None,
    )
