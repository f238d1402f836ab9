"""A run's page, and an episode's."""

from typing import Literal

from fastapi import Request, Response
from pydantic import BaseModel, Field

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import NotFound
from sluicegate.resources import Transcript
from sluicegate.runs.episodes import count_episodes
from sluicegate.store.clock import time_at
from sluicegate_api.dependencies import ReadyBackend
from sluicegate_api.routes.classes import classes_of_run
from sluicegate_api.routes.episodes import EpisodeQuery, TagQuery, get_episode, list_episodes, list_run_tags
from sluicegate_api.routes.runs import get_run
from sluicegate_api.ui.rendering import ROWS, page_router, query_of, render
from sluicegate_api.ui.steps import shown_steps
from sluicegate_api.ui.tags import TagsQuery

router = page_router()


class _TranscriptQuery(BaseModel):
    view: Literal["steps", "messages"] = "steps"
    abandoned: int | None = Field(default=None, ge=1)
    cursor: int = Field(default=0, ge=0)


@router.get("/ui/runs/{run_id}")
async def run_page(run_id: str, request: Request, backend: ReadyBackend) -> Response:
    run = await get_run(run_id, backend)
    chosen = request.query_params.get("score") or next(iter(run.scores), "task")
    query = query_of(request, EpisodeQuery, limit=ROWS, score=chosen)
    page = await list_episodes(run_id, query, backend)
    paging, tags = query_of(request, TagsQuery), None
    if run.by_tag and chosen in run.scores:
        wanted = TagQuery(score=chosen, cursor=paging.tags_after, limit=paging.limit)
        tags = await list_run_tags(run_id, wanted, backend)
    filters = query.model_dump(exclude={"cursor", "limit", "score"}, exclude_none=True)
    async with backend.database.read() as session:
        matching = await count_episodes(session, run_id, query) if filters else None
    return render(
        request,
        "run",
        run=run,
        chosen=chosen,
        page=page,
        matching=matching,
        tags=tags,
        classes=await classes_of_run(run, backend),
        filters=filters | {"score": chosen} if filters else {},
        stop_reasons=list(StopReason),
        now=await time_at(backend.database),
    )


@router.get("/ui/episodes/{episode_id}")
async def episode_page(episode_id: str, request: Request, backend: ReadyBackend) -> Response:
    query = query_of(request, _TranscriptQuery)
    episode = await get_episode(episode_id, backend)
    transcript: Transcript = episode
    if query.abandoned:
        if query.abandoned > len(episode.abandoned):
            raise NotFound(f"episode {episode_id} has no abandoned play {query.abandoned}")
        transcript = episode.abandoned[query.abandoned - 1]
    steps = shown_steps(transcript)
    items = steps if query.view == "steps" else transcript.messages
    end = query.cursor + ROWS
    return render(
        request,
        "episode",
        episode=episode,
        run=await get_run(episode.run_id, backend),
        now=await time_at(backend.database),
        query=query,
        transcript=transcript,
        step_count=len(steps),
        items=items[query.cursor : end],
        next_cursor=end if end < len(items) else None,
    )
