"""Servers that are reached through `HTTP_PROXY` or `HTTPS_PROXY`. Only the proxy knows their name."""

import asyncio

import pytest
from yarl import URL

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action
from sluicegate.core.errors import Unusable
from sluicegate.proxies import proxy_for


async def copy(reader, writer):
    try:
        while data := await reader.read(65_536):
            writer.write(data)
    finally:
        writer.close()


@pytest.fixture
async def proxy(cleanup, monkeypatch):
    """Passes plain requests on to the same port on loopback, refuses tunnels, and lists what it was asked."""
    asked = []

    async def handle(reader, writer):
        method, target, rest = (await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
        asked.append(f"{method} {target}")
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            writer.close()
            return
        if "websocket" not in rest.lower():
            rest = rest.replace("\r\n", "\r\nConnection: close\r\n", 1)
        behind_reader, behind_writer = await asyncio.open_connection("127.0.0.1", URL(target).port)
        behind_writer.write(f"{method} {URL(target).path} {rest}".encode())
        await asyncio.gather(copy(reader, behind_writer), copy(behind_reader, writer))

    server = await asyncio.start_server(handle, "127.0.0.1", 0)
    cleanup.callback(server.close)
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://user:proxy-secret@127.0.0.1:{server.sockets[0].getsockname()[1]}")
    monkeypatch.setenv("no_proxy", "elsewhere.test")
    proxy_for.cache_clear()
    cleanup.callback(proxy_for.cache_clear)
    return asked


async def test_an_episode_is_played_through_the_proxy(openenv_servers, proxy, connect):
    url = openenv_servers.serve("guess").url.replace("127.0.0.1", "environment.test")
    session = connect(url)
    await session.reset(Case(params={"secret": 40}))

    assert (await session.step(Action("act", {"number": 40}))).reward == 1
    assert proxy == [f"GET {url}/schema", f"GET {url}/ws"]


async def test_a_proxys_refusal_is_named_without_its_password(proxy, connect):
    with pytest.raises(Unusable, match=r"the proxy answered 403$"):
        await connect("https://environment.test").reset(Case())
    assert set(proxy) == {"CONNECT environment.test:443"}
