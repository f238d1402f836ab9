"""The API, and a worker if one is needed, on a thread beside a one-shot command. Nothing listens."""

import asyncio
import concurrent.futures
import secrets
import threading
from collections.abc import Coroutine, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

import httpx

from sluicegate.core.errors import SluicegateError
from sluicegate.resources.callers import OWNER_HEADER
from sluicegate.settings import Settings
from sluicegate.telemetry.logs import configure_logs
from sluicegate.telemetry.tracing import configure_tracing
from sluicegate_api.app import app_without_routes
from sluicegate_api.routing import Routes
from sluicegate_cli.output.terminal import err
from sluicegate_cli.servers.asgi_call import AsgiCall
from sluicegate_cli.servers.backends import folder_backend, shared_backend
from sluicegate_cli.servers.event_loop import collect_garbage_often, run_loop
from sluicegate_cli.servers.folder import DataFolder

if TYPE_CHECKING:
    from sluicegate_worker.service import WorkerService

Result = TypeVar("Result")


class InProcess:
    """On a folder that the caller owns, or else on PostgreSQL and Redis."""

    def __init__(self, settings: Settings, folder: DataFolder | None) -> None:
        self._settings, self._folder = settings, folder
        self._worker: WorkerService | None = None
        self._started: concurrent.futures.Future[None] = concurrent.futures.Future()
        self._ended: concurrent.futures.Future[None] = concurrent.futures.Future()
        self._closing = asyncio.Event()
        self._token = secrets.token_hex(32)
        self._unanswered: set[AsgiCall] = set()

    def __enter__(self) -> Self:
        threading.Thread(target=self._thread, name="sluicegate", daemon=True).start()
        self._result(self._started)
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._ended.done():
            return
        self._loop.call_soon_threadsafe(self._closing.set)
        if self._worker:
            try:
                if concurrent.futures.wait([self._ended], timeout=2).not_done:
                    err.line("Storing the replies that are on their way. Ctrl-C gives them up.")
                self._ended.result()
            except KeyboardInterrupt:
                self._loop.call_soon_threadsafe(self._worker.stop)
        self._ended.result()

    def answer(self, request: httpx.Request) -> httpx.Response:
        """Unlike httpx's own ASGI transport this streams, so an export needn't fit in memory."""
        request.headers[OWNER_HEADER] = self._token  # The command has opened the database itself.

        async def begin() -> AsgiCall:
            self._routes.add_for(request.method, request.url.path)
            asgi_call = AsgiCall(self._app, request)
            self._unanswered.add(asgi_call)
            asgi_call.task.add_done_callback(lambda _: self._unanswered.discard(asgi_call))
            return asgi_call

        def body() -> Iterator[bytes]:
            while message := self._call(asgi_call.next_message()):
                yield message.get("body", b"")

        asgi_call = self._call(begin())
        start = self._call(asgi_call.next_message()) or {}
        return httpx.Response(start["status"], headers=start["headers"], content=body())

    def start_worker(self, concurrency: int) -> None:
        """It plays only what this process has submitted or retried. A second call adds no worker."""
        if self._worker:
            return
        from sluicegate_worker.service import WorkerService

        collect_garbage_often()

        async def start() -> None:
            self._worker = WorkerService(self._backend, concurrency=concurrency)
            self._tasks.create_task(self._worker.run())

        self._call(start())

    def _call(self, work: Coroutine[Any, Any, Result]) -> Result:
        if self._ended.done():
            work.close()
            self._ended.result()
        return self._result(asyncio.run_coroutine_threadsafe(work, self._loop))

    def _result(self, future: "concurrent.futures.Future[Result]") -> Result:
        """Raises what ended the thread, if that comes first."""
        either: list[concurrent.futures.Future[Any]] = [future, self._ended]
        concurrent.futures.wait(either, return_when=concurrent.futures.FIRST_COMPLETED)
        if future.cancelled() or not future.done():
            self._ended.result()
            raise SluicegateError("the API has stopped")
        return future.result()

    def _thread(self) -> None:
        try:
            self._ended.set_result(run_loop(self._live()))
        except BaseException as error:
            self._ended.set_exception(error)

    async def _live(self) -> None:
        settings, folder = self._settings, self._folder
        asked_level = settings.log_level if "log_level" in settings.model_fields_set else None
        configure_logs(asked_level or "CRITICAL")  # What goes wrong in starting is raised.
        configure_tracing("sluicegate")
        opened = folder_backend(settings, folder, resumes=False) if folder else shared_backend(settings)
        async with opened as self._backend:
            await self._backend.schema.check()
            configure_logs(asked_level or "ERROR")
            # On a shared database, events are left to the API that has the operator's webhooks.
            self._app = app_without_routes(
                self._backend,
                delivers_webhooks=folder is not None,
                owner_token=self._token,
            )
            self._routes = Routes(self._app)
            async with self._app.router.lifespan_context(self._app), asyncio.TaskGroup() as self._tasks:
                self._loop = asyncio.get_running_loop()
                self._started.set_result(None)
                await self._closing.wait()
                if self._worker:
                    self._worker.stop()
                await asyncio.gather(*(asgi_call.abandon() for asgi_call in self._unanswered))


class InProcessTransport(httpx.BaseTransport):
    def __init__(self, server: InProcess) -> None:
        self._server = server

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self._server.answer(request)
