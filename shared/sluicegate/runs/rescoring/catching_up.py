"""Brings unfinished work up to today's scorers, so that it goes on with scores of one version.

A run that is still going is scored again in place. One that has ended stays, and its gate gets a copy.
"""

import asyncio
from collections.abc import Iterator

from sqlmodel import col, select

from sluicegate.lanes.lifecycle import fetch, move_episodes, read_again
from sluicegate.registry import Registry
from sluicegate.runs.rescoring.plan import (
    Rescoring,
    earlier_version_warning,
    scores_to_catch_up,
    todays_sources,
)
from sluicegate.runs.rescoring.rows import add_copy
from sluicegate.runs.rows import PASSES_AS_TEXT, REUSED
from sluicegate.scorers.versions import blind_judgements
from sluicegate.store.database import Session
from sluicegate.store.ids import is_gate
from sluicegate.store.suites import all_cases
from sluicegate.store.tables import ACTIVE, EpisodeRow, GateRow, RunRow, TurnRow
from sluicegate.store.tallies import add_to_tally, read_tallies

REVISED = "revised:"
"""Before a score's name in a run's tally: what its episodes have stored for it may be of another version."""


async def catch_up(session: Session, registry: Registry, lane_id: str) -> None:
    """For a run or gate, and whatever shares a run with it. Raises `InvalidInput` if today's refuse it."""
    gate_ids, run_ids = await _entangled(session, registry, lane_id)
    gates = [await fetch(session, GateRow, gate_id, lock=True) for gate_id in sorted(gate_ids)]
    runs = {run_id: await fetch(session, RunRow, run_id, lock=True) for run_id in sorted(run_ids)}
    warnings = {}
    for run in runs.values():
        if run.status in ACTIVE and (outdated := scores_to_catch_up(registry, run)):
            rescoring = await _planned(session, registry, run, outdated)
            await _rescore_in_place(session, rescoring, outdated)
            warnings[run.id] = rescoring.warning
    for gate in filter(_is_reading, gates):
        told = []
        for side, run_id in _sides(gate):
            if run_id in warnings:
                told.append(warnings[run_id])
            elif run_id in runs and (
                outdated := scores_to_catch_up(registry, runs[run_id], gate.record.policy)
            ):
                rescoring = await _planned(session, registry, runs[run_id], outdated)
                setattr(gate, side, await add_copy(session, rescoring, gate, rescoring.source.suite_id))
                told.append(rescoring.warning)
        if told:
            gate.warnings = [*dict.fromkeys([*gate.warnings, *told])]
            await read_again(session, gate)


async def _entangled(session: Session, registry: Registry, lane_id: str) -> tuple[set[str], set[str]]:
    """The gates and runs to lock. A run that changes in place takes along every gate that reads it."""
    found, due = set(), {lane_id}
    while due:
        found.add(current := due.pop())
        if is_gate(current):
            due |= {run_id for _, run_id in _sides(await fetch(session, GateRow, current))}
        elif (run := await fetch(session, RunRow, current)).status in ACTIVE and scores_to_catch_up(
            registry, run
        ):
            is_side = (col(GateRow.baseline_run_id) == run.id) | (col(GateRow.candidate_run_id) == run.id)
            due |= set(await session.exec(select(GateRow.id).where(is_side, col(GateRow.status).in_(ACTIVE))))
        due -= found
    gate_ids = set(filter(is_gate, found))
    return gate_ids, found - gate_ids


def _sides(gate: GateRow) -> Iterator[tuple[str, str]]:
    """Each run's id, with the column that holds it."""
    for column in ("baseline_run_id", "candidate_run_id"):
        if run_id := getattr(gate, column):
            yield column, run_id


def _is_reading(gate: GateRow) -> bool:
    return gate.status in ACTIVE and not gate.awaits_decoys


async def _planned(session: Session, registry: Registry, run: RunRow, outdated: list[str]) -> Rescoring:
    cases, rejudged = await all_cases(session, run.suite_id), blind_judgements(run.score_sources)
    sources = await asyncio.to_thread(todays_sources, registry, run, cases, rejudged)
    return Rescoring(run, sources, earlier_version_warning(run, outdated))


async def _set_judgements_aside(session: Session, run: RunRow) -> None:
    """Under another name they are still shown and counted as spent, but never replayed."""
    of_run = select(EpisodeRow.id).where(EpisodeRow.run_id == run.id)
    judgements = select(TurnRow).where(col(TurnRow.episode_id).in_(of_run), TurnRow.kind == "judge")
    for turn in await session.exec(judgements):
        details = turn.details or {}
        turn.details = details | {"scorer": f"{details.get('scorer')} (earlier)"}


async def _rescore_in_place(session: Session, rescoring: Rescoring, outdated: list[str]) -> None:
    """Every episode that has scores, or is about to, is pending again. It keeps its turns."""
    run = rescoring.source
    if blind_judgements(run.score_sources):
        await _set_judgements_aside(session, run)
    run.score_sources, run.warnings = (
        rescoring.score_sources,
        [*dict.fromkeys([*run.warnings, rescoring.warning])],
    )
    run.epoch += 1
    reopened = {"status": "pending", "error": None, "cause": None, "finished_at": None}
    has_scores = (col(EpisodeRow.status) == "running") | col(EpisodeRow.scores).is_not(None)
    before = (await read_tallies(session, [run.id]))[run.id]
    await move_episodes(session, run.id, ("running", "scored", "errored"), has_scores, **reopened)
    tallies = await read_tallies(session, [run.id, run.lane_id])
    # They are about to end once more, and would count twice.
    notes = [REUSED, *(PASSES_AS_TEXT + name for name in before.under(PASSES_AS_TEXT))]
    await add_to_tally(session, run.id, {note: -before[note] for note in notes})
    await add_to_tally(session, run.id, {REVISED + name: 1 for name in outdated})
    if is_gate(run.lane_id):
        counted = {status: before[status] - tallies[run.id][status] for status in ("scored", "errored")}
        counted[REUSED], of_gate = before[REUSED], tallies[run.lane_id]
        await add_to_tally(session, run.lane_id, {n: -min(count, of_gate[n]) for n, count in counted.items()})
