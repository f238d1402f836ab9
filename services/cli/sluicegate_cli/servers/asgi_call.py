"""One request, handed to an ASGI application without a socket."""

import asyncio

import httpx
from starlette.types import ASGIApp, Message


class AsgiCall:
    def __init__(self, app: ASGIApp, request: httpx.Request) -> None:
        self._incoming: asyncio.Queue[Message] = asyncio.Queue()
        self._incoming.put_nowait({"type": "http.request", "body": request.read()})
        self._outgoing: asyncio.Queue[Message | None] = asyncio.Queue()
        self._room = asyncio.Semaphore(4)
        self._abandoned = False
        self.task = asyncio.ensure_future(app(_scope(request), self._incoming.get, self._send))
        self.task.add_done_callback(lambda _: self._outgoing.put_nowait(None))

    async def next_message(self) -> Message | None:
        """None at the end. A crash is raised as itself, since there is no server's log to point to."""
        message = await self._outgoing.get()
        self._room.release()
        if message is None:
            await self.task
        return message

    async def abandon(self) -> None:
        """End it at its next message. Cancelling it at once could cut a query short."""
        self._abandoned = True
        self._incoming.put_nowait({"type": "http.disconnect"})
        self._room.release()
        await asyncio.gather(self.task, return_exceptions=True)

    async def _send(self, message: Message) -> None:
        if not self._abandoned:
            await self._room.acquire()
        if self._abandoned:
            raise asyncio.CancelledError
        self._outgoing.put_nowait(message)


def _scope(request: httpx.Request) -> dict[str, object]:
    url = request.url
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": url.scheme,
        "path": url.path,
        "raw_path": url.raw_path.partition(b"?")[0],
        "query_string": url.query,
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
        "server": (url.host, 80),
    }
