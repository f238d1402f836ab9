"""Listing the cases that a gate read."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from sqlalchemy import tuple_
from sqlmodel import col, select

from sluicegate.core.case import tag_key
from sluicegate.core.errors import Conflict
from sluicegate.gates.pairwise.rows import judged_cases
from sluicegate.gates.showing.gates import check_changes, mean_scores
from sluicegate.gates.sides.result_texts import shown_texts
from sluicegate.gates.telling_repeats import telling_repeats
from sluicegate.lanes.lifecycle import fetch
from sluicegate.resources import Change, GateCase, Page
from sluicegate.runs.transcripts import transcript_of
from sluicegate.stats import Pair
from sluicegate.stats.measures import Measure, largest_change, measure_of
from sluicegate.stats.policy import Signal
from sluicegate.store.database import Session
from sluicegate.store.paging import CHUNK, bad_cursor, cut_page, position_in
from sluicegate.store.plays.turns import plays_of, read_turns
from sluicegate.store.tables import GateCaseRow, GateRow, RunRow
from sluicegate.wording.moves import moves_of, parting_step

_PAIRS_AT_ONCE = 50


async def gate_with_cases(session: Session, gate_id: str) -> GateRow:
    gate = await fetch(session, GateRow, gate_id)
    if parts := gate.record.parts:
        listed = ", ".join(f"{part_id} ({name})" for name, part_id in parts.items())
        raise Conflict(f"the cases of gate {gate_id} are in its parts: {listed}")
    return gate


def deciding_signals(gate: GateRow) -> list[Signal]:
    return [signal for signal in gate.record.policy.signals or () if not signal.advisory]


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
    deciding = [measure_of(signal) for signal in signals]
    partings = await _parting_steps(session, gate, rows)
    judged = await judged_cases(session, gate, [row.case_id for row in rows])
    cases = [
        _gate_case(gate, row, deciding).model_copy(
            update={"first_difference": partings.get(row.position), **judged.get(row.case_id, {})}
        )
        for row in rows
    ]
    return Page(items=cases, next_cursor=next_cursor)


async def _parting_steps(
    session: Session, gate: GateRow, rows: Sequence[GateCaseRow]
) -> dict[int, int | None]:
    """By position, for the cases that both sides played."""
    run_ids = gate.baseline_run_id, gate.candidate_run_id
    runs = [run for run_id in run_ids if run_id and (run := await session.get(RunRow, run_id))]
    steps = {}
    for start in range(0, len(rows) if len(runs) == 2 else 0, _PAIRS_AT_ONCE):
        pairs = {
            row.position: (row.baseline_episode_id or "", row.candidate_episode_id or "")
            for row in rows[start : start + _PAIRS_AT_ONCE]
        }
        turns = await read_turns(session, [one for pair in pairs.values() for one in pair])
        for position, pair in pairs.items():
            if all(turns[one] for one in pair):
                plays = (
                    transcript_of(plays_of(turns[one])[-1], run) for one, run in zip(pair, runs, strict=True)
                )
                steps[position] = parting_step(*map(moves_of, plays))
    return steps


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


def _gate_case(gate: GateRow, row: GateCaseRow, deciding: Sequence[Measure]) -> GateCase:
    rounds = gate.decided.rounds_used or None  # Results may hold more than were read.
    pair = Pair(row.case_id, (row.baseline_scores or [])[:rounds], (row.candidate_scores or [])[:rounds])
    baseline, candidate = mean_scores(pair.baseline), mean_scores(pair.candidate)
    covering = [measure for measure in deciding if measure.signal.covers(row.tags)]
    _, signal = largest_change(covering, baseline, candidate)
    shown = telling_repeats(pair, cast(Change, row.change), signal, [each.signal for each in covering])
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
        first_difference=None,
        repeats={"baseline": len(pair.baseline), "candidate": len(pair.candidate)},
        **shown_texts(row.texts or {}, {"baseline": shown[0], "candidate": shown[1]}),
    )
