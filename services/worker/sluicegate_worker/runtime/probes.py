"""A worker's small HTTP server: liveness, readiness and metrics."""

import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from socket import socket
from typing import Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from sluicegate.backend import Backend
from sluicegate.core.errors import Unavailable


class Probed(Protocol):
    def is_alive(self) -> bool: ...

    async def check_ready(self) -> None: ...


@asynccontextmanager
async def serving_probes(worker: Probed, backend: Backend, listener: socket) -> AsyncIterator[None]:
    async def live(_request: web.Request) -> web.Response:
        return _answer(None if worker.is_alive() else "the poll loop has stopped")

    async def ready(_request: web.Request) -> web.Response:
        try:
            await worker.check_ready()
            await backend.check_writable()
        except Unavailable as error:
            return _answer(str(error))
        return _answer(None)

    async def metrics(request: web.Request) -> web.Response:
        key = backend.settings.metrics_key
        if key is not None and not _carries(request, key.get_secret_value()):
            refusal = _answer("send `Authorization: Bearer SECRET` with SLUICEGATE_METRICS_KEY's secret", 401)
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", live), web.get("/readyz", ready), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    try:
        yield
    finally:
        await runner.cleanup()


def _carries(request: web.Request, secret: str) -> bool:
    scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
    given, wanted = (text.strip().encode(errors="replace") for text in (offered, secret))
    return scheme.lower() == "bearer" and bool(given) and hmac.compare_digest(given, wanted)


def _answer(problem: str | None, status: int = 503) -> web.Response:
    if problem is None:
        return web.json_response({"status": "ok"})
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": problem}
    return web.json_response(body, status=status, content_type="application/problem+json")
