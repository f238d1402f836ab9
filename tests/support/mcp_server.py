"""An MCP server over streamable HTTP that pages its tools, and has tools that fail in each way."""

import asyncio
import json
import threading
from itertools import count
from typing import Any, Self

from aiohttp import web

TOOLS = (
    "math.add",
    "complain",
    "refuse",
    "crash",
    "hang",
    "die",
    "die_streaming",
    "echo_key",
    "server_error",
    "http_500",
)
_ERRORS = {"refuse": -32602, "crash": -32603, "server_error": -32000}
_PAGE = 2


class McpServer:
    """It runs in a thread of its own. `sessions` are those that no client has ended.

    Below `url`, `/locked` wants a key, and `/canned` has one tool whose `result` is in `canned`.
    """

    def __init__(self) -> None:
        self.canned: dict[str, Any] = {}
        self.keys: list[str] = []
        self.sessions: set[str] = set()
        self.calls: list[str] = []
        self._serial = count()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        app = web.Application()
        app.add_routes([web.post("/mcp{kind:.*}", self._post), web.delete("/mcp{kind:.*}", self._delete)])
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/mcp"

    @property
    def connections(self) -> int:
        assert self._runner.server
        return len(self._runner.server.connections)

    async def _delete(self, request: web.Request) -> web.Response:
        self.sessions.discard(request.headers["Mcp-Session-Id"])
        return web.Response()

    async def _post(self, request: web.Request) -> web.StreamResponse:
        message, kind = await request.json(), request.match_info["kind"]
        if kind == "/locked" and "Authorization" not in request.headers:
            raise web.HTTPUnauthorized
        if "id" not in message:
            return web.Response(status=202)
        params, headers = message.get("params") or {}, {}
        body: dict[str, Any]
        if message["method"] == "initialize":
            headers["Mcp-Session-Id"] = session = str(next(self._serial))
            self.sessions.add(session)
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
            body = {"result": {"protocolVersion": params["protocolVersion"], **about}}
        elif kind == "/canned":
            listed = {"tools": [{"name": "stock", "inputSchema": {"type": "object"}}]}
            listed |= self.canned.get("list_adds", {})
            body = {"result": listed if message["method"] == "tools/list" else self.canned["result"]}
        elif message["method"] == "tools/list":
            end = int(params.get("cursor", 0)) + _PAGE
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS[end - _PAGE : end]]
            body = {"result": {"tools": tools, **({"nextCursor": str(end)} if end < len(TOOLS) else {})}}
        else:
            body = await self._call(request, params["name"], params.get("arguments") or {})
        event = f"data: {json.dumps({'jsonrpc': '2.0', 'id': message['id'], **body})}\n\n"
        return web.Response(text=event, content_type="text/event-stream", headers=headers)

    async def _call(self, request: web.Request, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        self.calls.append(name)
        if name == "die_streaming":
            await web.StreamResponse(headers={"Content-Type": "text/event-stream"}).prepare(request)
        if name.startswith("die") and request.transport:
            request.transport.close()
        if name.startswith(("die", "hang")):
            await asyncio.Event().wait()
        if name == "http_500":
            raise web.HTTPInternalServerError
        if name in _ERRORS:
            return {"error": {"code": _ERRORS[name], "message": f"I {name}"}}
        if name == "echo_key":
            self.keys.append(request.headers["Authorization"])
            return {"result": {"content": [{"type": "text", "text": self.keys[-1]}]}}
        text = "No such order" if name == "complain" else str(sum(arguments.values()))
        return {"result": {"content": [{"type": "text", "text": text}], "isError": name == "complain"}}

    def __enter__(self) -> Self:
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    async def _start(self) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()

    def __exit__(self, *exc_info: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
