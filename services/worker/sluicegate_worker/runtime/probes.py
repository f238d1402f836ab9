"""A worker's small HTTP server: liveness, readiness and metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from socket import socket
from typing import Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from sluicegate.core.errors import Unavailable


class Probed(Protocol):
    def is_alive(self) -> bool: ...

    async def check_ready(self) -> None: ...


@asynccontextmanager
async def serving_probes(worker: Probed, listener: socket) -> AsyncIterator[None]:
    async def live(_request: web.Request) -> web.Response:
        return _answer(None if worker.is_alive() else "the poll loop has stopped")

    async def ready(_request: web.Request) -> web.Response:
        try:
            await worker.check_ready()
        except Unavailable as error:
            return _answer(str(error))
        return _answer(None)

    async def metrics(_request: web.Request) -> web.Response:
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


def _answer(problem: str | None) -> web.Response:
    if problem is None:
        return web.json_response({"status": "ok"})
    body = {"type": "about:blank", "title": "Service Unavailable", "status": 503, "detail": problem}
    return web.json_response(body, status=503, content_type="application/problem+json")
