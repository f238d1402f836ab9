"""Who is blamed when a call that the proxy passes on ends in mid-reply."""

import asyncio
import socket
from types import SimpleNamespace

import pytest
from yarl import URL

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate_worker.agents.apps.proxy.server import Proxy
from sluicegate_worker.agents.apps.proxy.wires import WIRES


class HalfAnsweredCall:
    """Both ends are bare sockets, so that a test can act on both before the proxy's loop turns."""

    async def begin(self, status, monkeypatch):
        """Returns once the app has the reply's head, and the provider has yet to send its body."""
        loop = asyncio.get_running_loop()
        self.proxy = Proxy(WIRES)
        address = await self.proxy.open_address(None)
        address.swap = self.swap = SimpleNamespace(mark="00000000", unanswered={})
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setblocking(False)
            monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
            url = URL(address.variables()["OPENAI_BASE_URL"])
            self.app = socket.create_connection((url.host, url.port))
            self.app.setblocking(False)
            self.app.send(f"GET {url.path}/files HTTP/1.1\r\nHost: proxy\r\n\r\n".encode())
            self.provider, _ = await loop.sock_accept(listener)
        self.provider.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        await loop.sock_recv(self.provider, 4096)
        self.provider.send(f"HTTP/1.1 {status} X\r\nContent-Length: 100\r\n\r\n".encode())
        assert (await loop.sock_recv(self.app, 4096)).startswith(f"HTTP/1.1 {status}".encode())

    async def failures(self):
        await self.proxy.close()
        return [(type(each), str(each).partition("failed: ")[2]) for each in self.swap.unanswered.values()]


@pytest.fixture
def call(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    call = HalfAnsweredCall()
    yield call
    call.app.close()
    call.provider.close()


@pytest.mark.parametrize(
    ("status", "failures"),
    [(200, []), (404, [(Unusable, "HTTP 404")]), (503, [(EpisodeError, "HTTP 503")])],
)
async def test_an_app_that_hangs_up_is_not_taken_for_an_outage(call, monkeypatch, status, failures):
    await call.begin(status, monkeypatch)
    call.provider.send(b"a line\n")
    call.app.close()
    assert await call.failures() == failures


async def test_a_provider_that_hangs_up_is_an_outage(call, monkeypatch):
    await call.begin(200, monkeypatch)
    call.provider.close()
    assert await asyncio.get_running_loop().sock_recv(call.app, 4096) == b""
    assert await call.failures() == [(EpisodeError, "ClientPayloadError")]
