"""The loopback server that apps take for their provider's. Each process of an app has its own address."""

import asyncio
import socket
from collections.abc import Collection

from aiohttp import web

from sluicegate_worker.agents.apps.proxy.address import Address
from sluicegate_worker.agents.apps.proxy.passing_on import PassingOn
from sluicegate_worker.agents.apps.proxy.wire import Wire
from sluicegate_worker.agents.apps.python_host import UNMARKED
from sluicegate_worker.models.http import decode

_LARGEST_REQUEST = 64 * 2**20


class Proxy:
    def __init__(self, wires: Collection[type[Wire]]) -> None:
        self._wires = {(wire.provider.root, wire.path): wire for wire in wires}
        self._providers = {wire.provider.root: wire.provider for wire in wires}
        self._addresses: dict[str, Address] = {}
        self._starting = asyncio.Lock()
        self._runner: web.AppRunner | None = None

    async def open_address(self, replaces: str | None) -> Address:
        async with self._starting:
            if self._runner is None:
                await self._start()
        address = Address(self._port, self._providers.values(), replaces)
        self._addresses[address.token] = address
        return address

    def close_address(self, address: Address) -> None:
        del self._addresses[address.token]

    async def close(self) -> None:
        if self._runner is not None:
            await self._runner.cleanup()
            await self._passing_on.close()

    async def _start(self) -> None:
        application = web.Application(client_max_size=_LARGEST_REQUEST)
        application.router.add_route("*", "/{token}/{mark}/{root}/{path:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1, handler_cancellation=True)
        await runner.setup()
        listener = socket.create_server(("127.0.0.1", 0))
        self._port: int = listener.getsockname()[1]
        await web.SockSite(runner, listener, backlog=1024).start()
        self._passing_on = PassingOn()
        self._runner = runner

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        parts = request.match_info
        if (provider := self._providers.get(parts["root"])) is None:
            raise web.HTTPNotFound
        if (address := self._addresses.get(parts["token"])) is None:
            return provider.error(404, "this address belongs to no running app")
        swap = address.swap
        is_late = swap is not None and parts["mark"] not in (UNMARKED, swap.mark)
        wire = self._wires.get((provider.root, parts["path"].strip("/")))
        if wire is not None and request.method == "POST":
            if not isinstance(body := decode(await request.read()), dict):
                return provider.error(400, "the body must be a JSON object")
            if address.replaces in (None, body.get("model")):
                if swap is None:
                    return provider.error(400, "no episode is being played")
                if is_late:
                    swap.refused_a_late_call = True
                    return provider.error(400, "the episode that started this call has ended")
                return await swap.answer(wire, body)
        return await self._passing_on.send(request, provider, address, None if is_late else swap)
