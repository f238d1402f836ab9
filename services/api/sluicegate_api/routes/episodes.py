from typing import Annotated, Literal

from fastapi import Path, Query
from fastapi.responses import StreamingResponse

from sluicegate.lanes.lifecycle import fetch
from sluicegate.resources import Episode, EpisodeSummary, Page
from sluicegate.resources.tags import RunTag
from sluicegate.runs import episodes, summaries
from sluicegate.runs.episodes import EpisodeFilter
from sluicegate.store.tables import RunRow
from sluicegate_api.dependencies import Paging, QuerySpec, ReadyBackend, RunId, api_router
from sluicegate_api.exports import CSV, JSON_LINES
from sluicegate_api.exports.episodes import chat_lines, score_rows
from sluicegate_api.traces import with_trace_url

router = api_router("episodes")


class EpisodeQuery(Paging, EpisodeFilter):
    pass


class ExportQuery(QuerySpec, EpisodeFilter):
    format: Literal["chat", "csv"] = "chat"
    """`chat` for JSON Lines of chats, or `csv` for scores."""
    usage: bool = False
    """For `csv`: add the agent's own `usage.cost`, `usage.tokens` and `usage.latency`."""
    tags: bool = False
    """Add each case's `tags`."""


class TagQuery(Paging):
    score: str = "task"
    """The score to rank them by."""


@router.get("/runs/{run_id}/episodes")
async def list_episodes(
    run_id: RunId, query: Annotated[EpisodeQuery, Query()], backend: ReadyBackend
) -> Page[EpisodeSummary]:
    """List a run's episodes, in the order in which they are played."""

    async def read() -> Page[EpisodeSummary]:
        async with backend.database.read() as session:
            query.check(await fetch(session, RunRow, run_id))
            return await episodes.list_episodes(
                session, run_id, query, cursor=query.cursor, limit=query.limit
            )

    page = await read()
    if page.next_cursor is None and await episodes.create_unreached(backend.database, run_id, query):
        page = await read()
    page.items = [with_trace_url(backend.settings, episode) for episode in page.items]
    return page


@router.get("/runs/{run_id}/tags")
async def list_run_tags(
    run_id: RunId, query: Annotated[TagQuery, Query()], backend: ReadyBackend
) -> Page[RunTag]:
    """One score for every tag, worst first. There are none until the run has ended."""
    return await summaries.list_run_tags(backend.database, run_id, **query.model_dump())


@router.get(
    "/runs/{run_id}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {JSON_LINES: {}, CSV: {}}}},
)
async def export_run(
    run_id: RunId, query: Annotated[ExportQuery, Query()], backend: ReadyBackend
) -> StreamingResponse:
    """The episodes as JSON Lines of chats with their rewards, or their scores as CSV."""
    async with backend.database.read() as session:
        run = await fetch(session, RunRow, run_id)
    query.check(run)
    await episodes.create_unreached(backend.database, run_id, query)
    as_csv = query.format == "csv"
    return StreamingResponse(
        score_rows(backend.database, run, query, with_usage=query.usage, with_tags=query.tags)
        if as_csv
        else chat_lines(backend, run, query, with_tags=query.tags),
        media_type=CSV if as_csv else JSON_LINES,
        headers={"Content-Disposition": f'attachment; filename="{run.id}.{"csv" if as_csv else "jsonl"}"'},
    )


@router.get("/episodes/{episode_id}")
async def get_episode(
    episode_id: Annotated[str, Path(description="The episode's `id`.")], backend: ReadyBackend
) -> Episode:
    """An episode with its case and whole transcript."""
    async with backend.database.read() as session:
        return with_trace_url(backend.settings, await episodes.read_episode(session, episode_id))
