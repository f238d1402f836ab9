"""The FastAPI application."""

import contextlib
from collections.abc import AsyncIterator, Callable, MutableMapping
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from sluicegate.backend import Backend
from sluicegate.core.errors import Unavailable
from sluicegate.telemetry.tracing import TRACING
from sluicegate_api.access.guard import guard
from sluicegate_api.long_polls import Waiters
from sluicegate_api.problems import answer_errors_as_problems
from sluicegate_api.routing import Routes
from sluicegate_api.summarizer import Summarizer
from sluicegate_api.urls import AllowedUrls
from sluicegate_api.webhooks.sender import WebhookSender


def create_app(backend: Backend, *, owner_token: str | None = None) -> FastAPI:
    """With every route and page. It also starts the checks of watched deployments."""
    from sluicegate_api.deploying.watcher import keeping_watch
    from sluicegate_api.routes.operations import probes
    from sluicegate_api.ui import add_pages

    watching = partial(keeping_watch, backend, has_owner=bool(owner_token))
    app = app_without_routes(backend, owner_token=owner_token, alongside=watching)
    app.include_router(probes)
    Routes(app).add_all()
    add_pages(app)
    return app


def app_without_routes(
    backend: Backend,
    *,
    delivers_webhooks: bool = True,
    alongside: Callable[[], contextlib.AbstractAsyncContextManager[None]] = contextlib.nullcontext,
    owner_token: str | None = None,
) -> FastAPI:
    """Raises `InvalidInput` for keys, allowed URLs or webhooks that are malformed.

    A guest on a fleet's database must not deliver webhooks: it would use events up by its own config.
    A request that carries `owner_token` may name any of the workers' variables.
    """
    AllowedUrls(backend.settings)
    waiters, summarizer = Waiters(backend), Summarizer(backend.database)
    delivering = (
        WebhookSender(backend, summarizer.hear).delivering if delivers_webhooks else contextlib.nullcontext
    )

    @contextlib.asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with contextlib.suppress(Unavailable):  # It says why, and stays unready.
            await backend.schema.check()
        async with summarizer.working(), delivering(), alongside():
            yield
        await waiters.close()

    app = FastAPI(
        title="sluicegate",
        summary="May this new model ship?",
        version=version("sluicegate"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={
            "tracer_provider": TRACING.provider,
            "exclude": _only_reads,
            "operation_spans": False,
            "metrics": False,
            "logs": False,
            "auto_configure": False,
        },
    )
    app.state.backend, app.state.waiters = backend, waiters
    answer_errors_as_problems(app)
    guard(app, backend.settings, owner_token)
    return app


def _only_reads(scope: MutableMapping[str, Any]) -> bool:
    """Polling and probes would bury the traces that matter."""
    return scope.get("method") in ("GET", "HEAD")
