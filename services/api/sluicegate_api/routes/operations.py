import contextlib
import math
from datetime import timedelta

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from sluicegate import retention
from sluicegate.coordinator.backlog import backlog
from sluicegate.core.errors import Unavailable
from sluicegate.resources import Backlog, Pruned
from sluicegate.specs.requests import PruneSpec
from sluicegate.store.clock import time_at
from sluicegate.telemetry.metrics import BACKLOG
from sluicegate_api.dependencies import ReadyBackend, api_router
from sluicegate_api.deploying.metrics import watch_metrics

probes = api_router("operations")
router = api_router("operations")


@probes.get("/healthz")
async def check_health() -> dict[str, str]:
    """Answers as long as the process is serving."""
    return {"status": "ok"}


@probes.get("/readyz")
async def check_readiness(request: Request) -> dict[str, str]:
    """Answers 200 if the database takes writes and has a known schema. Without Redis, runs wait in SQL."""
    await request.app.state.backend.schema.check()
    await request.app.state.backend.check_writable()
    return {"status": "ok"}


@router.get("/backlog")
async def get_backlog(backend: ReadyBackend) -> Backlog:
    """Count the episodes that are running or could run now, to scale workers on."""
    async with backend.database.read() as session:
        return Backlog(episodes=await backlog(session))


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """The metrics, in Prometheus's text format."""
    episodes, watches = math.nan, b""
    with contextlib.suppress(Unavailable):  # The other metrics matter most when the database is down.
        await request.app.state.backend.schema.require()
        episodes = (await get_backlog(request.app.state.backend)).episodes
        watches = await watch_metrics(request.app.state.backend.database)
    BACKLOG.set(episodes)
    return Response(generate_latest() + watches, media_type=CONTENT_TYPE_LATEST)


@router.post("/prune")
async def prune(spec: PruneSpec, backend: ReadyBackend) -> Pruned:
    """Delete old runs and gates, except those that a deployment's history rests on."""
    ended_before = await time_at(backend.database) - timedelta(days=spec.older_than_days)
    return await retention.prune(backend.database, ended_before, dry_run=spec.dry_run)
