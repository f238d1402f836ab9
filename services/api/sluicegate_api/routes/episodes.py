from typing import Annotated

from fastapi import Query

from sluicegate.resources import Episode, EpisodeSummary, Page
from sluicegate.store import episodes
from sluicegate.store.episodes import EpisodeFilter
from sluicegate.store.lifecycle import fetch
from sluicegate.store.tables import RunRow
from sluicegate_api.dependencies import Paging, ReadyBackend, api_router
from sluicegate_api.traces import with_trace_url

router = api_router("episodes")


class EpisodeQuery(Paging, EpisodeFilter):
    pass


@router.get("/runs/{run_id}/episodes")
async def list_episodes(
    run_id: str, query: Annotated[EpisodeQuery, Query()], backend: ReadyBackend
) -> Page[EpisodeSummary]:
    """In the order in which they are played."""
    async with backend.database.read() as session:
        await fetch(session, RunRow, run_id)
        page = await episodes.list_episodes(session, run_id, query, cursor=query.cursor, limit=query.limit)
    page.items = [with_trace_url(backend.settings, episode) for episode in page.items]
    return page


@router.get("/episodes/{episode_id}")
async def get_episode(episode_id: str, backend: ReadyBackend) -> Episode:
    async with backend.database.read() as session:
        return with_trace_url(backend.settings, await episodes.read_episode(session, episode_id))
