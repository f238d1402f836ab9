"""Stores a run whose episodes take their plays from another run's."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy.orm import aliased
from sqlmodel import col, select

from sluicegate.core.causes import Failure
from sluicegate.lanes.lifecycle import fetch, move_episodes
from sluicegate.runs.rescoring.plan import Rescoring
from sluicegate.runs.rows import add_run, case_order_of, driven_by
from sluicegate.scorers.versions import free_scores, scores_of_environment
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session, among
from sluicegate.store.ids import id_at
from sluicegate.store.tables import EpisodeRow, GateRow, RunRow, SuiteRow

_UNJUDGED = Failure("its judge saw another target, and is asked again only on a retry")


class Source(NamedTuple):
    run: RunRow
    serving: Mapping[str, str] | None
    """As in `Rescoring`."""


async def add_rescoring(
    session: Session, run: RunRow, source: RunRow, serving: Mapping[str, str] | None = None
) -> None:
    """`serving` is as in `Rescoring`. The run gets as many repeats as its source has by now."""
    source = await fetch(session, RunRow, source.id, lock=True)
    played_order = await case_order_of(session, source.id)
    served_by = {played: case_id for case_id, played in (serving or {}).items()}
    if serving is None:
        served_by = {case_id: case_id for case_id in played_order}
    episodes = select(EpisodeRow.case_id, EpisodeRow.repeat, EpisodeRow.id).where(
        EpisodeRow.run_id == source.id
    )
    source_ids = {
        (served_by[played], repeat): episode_id
        for played, repeat, episode_id in await session.exec(episodes)
        if played in served_by
    }
    theirs = source.score_sources
    # What only play can tell stays the work of the version that played.
    from_play = scores_of_environment(theirs, source.record) - free_scores(theirs, source.record)
    run.score_sources = run.score_sources | {name: theirs[name] for name in from_play}
    run.source_run_id, run.episode_count = source.id, len(source_ids)
    await add_run(
        session, run, (served_by[played] for played in played_order if played in served_by), source_ids
    )


async def add_copy(session: Session, rescoring: Rescoring, gate: GateRow, suite_id: str) -> str:
    """The stored run stays as it is, and the gate drives a copy. Returns the copy's id."""
    source = rescoring.source
    record = source.record.replacing(webhook=None)
    if rescoring.serving is not None:
        suite = await session.get_one(SuiteRow, suite_id)
        record = record.replacing(suite=suite.name and f"{suite.name}@{suite.version}")
    copy = RunRow(
        **source.model_dump(include={"model", "environment", "labels", "episode_count"}),
        id=id_at("run", await time_in(session)),
        **driven_by(gate),
        suite_id=suite_id,
        spec=record.stored(),
        score_sources=rescoring.score_sources,
        warnings=[*source.warnings, rescoring.warning],
    )
    await add_rescoring(session, copy, source, rescoring.serving)
    await _hold_back_paid_calls(session, copy.id, rescoring.unjudged)
    return copy.id


async def _hold_back_paid_calls(session: Session, run_id: str, unjudged: Collection[str]) -> None:
    """Episodes that only a paid call would mend are errored until a retry asks for it."""
    source = aliased(EpisodeRow)
    is_source = col(source.id) == EpisodeRow.source_id
    errored = select(source.id).where(is_source, source.status == "errored").exists()
    failure = {
        name: select(getattr(source, name)).where(is_source).scalar_subquery() for name in ("error", "cause")
    }
    await move_episodes(session, run_id, ("pending",), errored, status="errored", **failure)
    if unjudged:
        was_judged = select(source.id).where(is_source, source.status == "scored").exists()
        chosen = among(session, EpisodeRow.case_id, unjudged), was_judged
        await move_episodes(
            session, run_id, ("pending",), *chosen, status="errored", **_UNJUDGED.episode_columns()
        )
