"""The loopback server that apps take for OpenAI's. Each process of an app has an address of its own."""

import asyncio
import os
import secrets
import socket
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from yarl import URL

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.proxies import proxy_for
from sluicegate_worker.agents.apps.proxy.swap import Swap
from sluicegate_worker.agents.apps.proxy.wire import error_response
from sluicegate_worker.models.http import decode

_LARGEST_REQUEST = 64 * 2**20
_SWAPPED = ("chat/completions", "responses")
_OPENAI = "https://api.openai.com/v1"
_PER_HOP = {
    "host",
    "connection",
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "accept-encoding",
}


@dataclass(slots=True, eq=False)
class Address:
    port: int
    replaces: str | None
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    swap: Swap | None = None
    """That of the episode that its process is playing."""

    @property
    def key(self) -> str:
        return f"sk-sluicegate-{self.token}"

    def variables(self) -> dict[str, str]:
        url = f"http://127.0.0.1:{self.port}/{self.token}/v1"
        bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        direct = "*" if bypassed == "*" else ",".join(filter(None, [bypassed, "127.0.0.1"]))
        names = {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url, "OPENAI_API_KEY": self.key}
        return names | {"NO_PROXY": direct, "no_proxy": direct}


class Proxy:
    def __init__(self) -> None:
        self._addresses: dict[str, Address] = {}
        self._starting = asyncio.Lock()
        self._runner: web.AppRunner | None = None

    async def open_address(self, replaces: str | None) -> Address:
        async with self._starting:
            if self._runner is None:
                await self._start()
        address = Address(self._port, replaces)
        self._addresses[address.token] = address
        return address

    def close_address(self, address: Address) -> None:
        del self._addresses[address.token]

    async def close(self) -> None:
        if self._runner is not None:
            await self._runner.cleanup()
            await self._upstream.close()

    async def _start(self) -> None:
        application = web.Application(client_max_size=_LARGEST_REQUEST)
        application.router.add_route("*", "/{token}/v1/{api:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        listener = socket.create_server(("127.0.0.1", 0))
        self._port: int = listener.getsockname()[1]
        await web.SockSite(runner, listener, backlog=1024).start()
        self._upstream = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self._runner = runner

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        address = self._addresses.get(request.match_info["token"])
        if address is None:
            return error_response(404, "this address belongs to no running app")
        api, content = request.match_info["api"].strip("/"), await request.read()
        if request.method != "POST" or api not in _SWAPPED:
            return await self._pass_on(request, content, address)
        if not isinstance(body := decode(content), dict):
            return error_response(400, "the body must be a JSON object")
        if address.replaces not in (None, body.get("model")):
            return await self._pass_on(request, content, address)
        if address.swap is None:
            return error_response(400, "no episode is being played")
        return await address.swap.answer(api, body, lambda: request.transport is None)

    async def _pass_on(self, request: web.Request, content: bytes, address: Address) -> web.StreamResponse:
        """To where it would have gone without the proxy, with the key that the app would have had."""
        base = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or _OPENAI
        url = URL(f"{base.rstrip('/')}/{request.raw_path.split('/', 3)[3]}", encoded=True)
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        headers = [
            (name, value.replace(address.key, key))
            for name, value in request.headers.items()
            if name.lower() not in _PER_HOP and (key or address.key not in value)
        ]
        response = web.StreamResponse()
        try:
            async with self._upstream.request(
                request.method,
                url,
                data=content or None,
                headers=headers,
                allow_redirects=False,
                proxy=proxy_for(url.scheme, url.raw_host),
            ) as upstream:
                if upstream.status in (401, 403, 404, 429) or upstream.status >= 500:
                    _excuse(address, url, f"HTTP {upstream.status}", lasting=upstream.status < 429)
                response.set_status(upstream.status)
                response.headers.extend(
                    (n, v) for n, v in upstream.headers.items() if n.lower() not in _PER_HOP
                )
                await response.prepare(request)
                async for chunk in upstream.content.iter_any():
                    await response.write(chunk)
        except (aiohttp.ClientError, OSError) as error:
            if request.transport is not None:  # Otherwise it is the app that left.
                _excuse(address, url, type(error).__name__, lasting=False)
                if not response.prepared:
                    return error_response(502, f"{url.host} can't be reached")
                request.transport.abort()
        return response


def _excuse(address: Address, url: URL, cause: str, *, lasting: bool) -> None:
    if address.swap is not None:
        swapped = f" (only calls for {address.replaces!r} are swapped)" if address.replaces else ""
        message = f"the app's own call to {url.with_user(None).with_query(None)} failed: {cause}{swapped}"
        address.swap.excuse = Unusable(message) if lasting else EpisodeError(message)
