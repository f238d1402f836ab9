"""What is worked out from all of an ended run's episodes once, and then kept."""

import asyncio
from collections.abc import Collection, Sequence

from sqlalchemy import delete, update
from sqlmodel import col, select

from sluicegate.core.episode.environment import CHECK
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.scoring.summary import RunScores
from sluicegate.core.values import JsonObject
from sluicegate.lanes.lifecycle import error_causes, fetch
from sluicegate.resources import Page
from sluicegate.resources.tags import RunTag
from sluicegate.runs.copies import originals_in_runs
from sluicegate.store.bulk import insert_rows
from sluicegate.store.database import Database, Session, among
from sluicegate.store.paging import CHUNK, cut_page, position_in
from sluicegate.store.suites import all_cases
from sluicegate.store.tables import ACTIVE, EpisodeRow, RunRow, TagScoreRow

LARGE_RUN = 5000
"""From this many episodes on, a reader notices the wait for a summary."""


async def large_runs_without_summary(database: Database, run_ids: Collection[str]) -> Sequence[RunRow]:
    """Of those that have ended. A gate's own runs are left out, as few of them are ever opened."""
    query = select(RunRow).where(
        RunRow.episode_count >= LARGE_RUN,
        col(RunRow.status).not_in(ACTIVE),
        col(RunRow.summary).is_(None),
        col(RunRow.gate_id).is_(None),
    )
    async with database.read() as session:
        return (await session.exec(query.where(among(session, RunRow.id, run_ids)))).all()


async def keep_summary(database: Database, run: RunRow, score: str = "task") -> JsonObject:
    """Summarize an ended run, and rank its tags by one score. `ranked` lists the scores that have been."""
    async with database.read() as session:
        episodes, errors = await _episodes(session, run), await error_causes(session, run.id)

    def work_out() -> tuple[JsonObject, list[JsonObject]]:
        scores = RunScores(episodes)
        ranking = [{"tag": tag, **each.model_dump(mode="json")} for tag, each in scores.ranked(score).items()]
        return run.summary or {**scores.summary().model_dump(mode="json"), "errors": errors}, ranking

    summary, ranking = await asyncio.to_thread(work_out)
    summary = summary | {"ranked": [*summary.get("ranked", ()), score]}
    owner = {"run_id": run.id, "score": score}
    async with database.write() as session:
        unchanged = update(RunRow).where(col(RunRow.id) == run.id, col(RunRow.epoch) == run.epoch)
        if (await session.exec(unchanged.values(summary=summary))).rowcount:
            await session.exec(delete(TagScoreRow).filter_by(**owner))
            rows = (owner | {"position": n, "figures": figures} for n, figures in enumerate(ranking))
            await insert_rows(session, TagScoreRow, rows)
    return summary


async def list_run_tags(
    database: Database, run_id: str, *, score: str, cursor: str | None, limit: int
) -> Page[RunTag]:
    """Worst first. There are none until the run has ended."""
    query = select(TagScoreRow).filter_by(run_id=run_id, score=score)
    query = query.where(TagScoreRow.position > position_in(cursor)).order_by(col(TagScoreRow.position))
    async with database.read() as session:
        run = await fetch(session, RunRow, run_id)
    if run.status in ACTIVE:
        return Page(items=[], next_cursor=None)
    run.summary = summary = run.summary or await keep_summary(database, run)
    if score not in summary["scores"]:
        if score not in run.score_sources and not score.startswith(CHECK):
            raise InvalidInput(unknown_name("score", score, run.score_sources), field="score")
        return Page(items=[], next_cursor=None)
    if summary["by_tag"] and score not in summary.get("ranked", ()):
        await keep_summary(database, run, score)
    async with database.read() as session:
        found = (await session.exec(query.limit(limit + 1))).all()
    rows, next_cursor = cut_page(found, limit, lambda row: row.position)
    return Page(items=[RunTag(**row.figures) for row in rows], next_cursor=next_cursor)


async def _episodes(session: Session, run: RunRow) -> list[tuple[str, list[str], dict[str, float]]]:
    """A copy's episodes go by the id of its original."""
    cases = await all_cases(session, run.suite_id)
    originals = await asyncio.to_thread(originals_in_runs, cases, [run.record])
    tags = {case.id: case.tags for case in cases}
    query = select(EpisodeRow.case_id, EpisodeRow.scores).where(EpisodeRow.run_id == run.id)
    episodes: list[tuple[str, list[str], dict[str, float]]] = []
    async for rows in (await session.stream(query)).partitions(CHUNK):
        episodes += [
            (originals.get(id_, id_), tags[id_], scores or {}) for id_, scores in rows if id_ in tags
        ]
    return episodes
