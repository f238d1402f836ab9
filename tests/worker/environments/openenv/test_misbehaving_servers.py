"""Our client against loopback servers that break the protocol."""

import asyncio
import json

import pytest
from aiohttp import web

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate_worker.environments.openenv.wire import MAX_MESSAGE_BYTES
from sluicegate_worker.environments.types import SessionLost
from tests.support.processes import free_port

ACT = Action("act", {"say": "hi"})
SCHEMA = {"action": {"type": "object", "properties": {"say": {"type": "string"}}}}


def observation(fields=None, **rest):
    return json.dumps({"type": "observation", "data": {"observation": fields or {"ok": True}, **rest}})


def error(code, message="no"):
    return json.dumps({"type": "error", "data": {"code": code, "message": message}})


def sends(*texts):
    async def on_step(socket, request):
        for text in texts:
            await socket.send_str(text)

    return on_step


class Rogue:
    """Resets properly, and leaves each step to `on_step`. `routes` replaces whole routes."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.on_step = sends(observation())
        self.on_reset = sends(observation())
        self.routes = {}
        self.requests = []
        self.hung_up = asyncio.Event()

    async def start(self):
        app = web.Application()
        app.router.add_get("/{path:.*}", self._handle)
        self.runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", self.port).start()

    async def _handle(self, request):
        self.requests.append(request.path)
        if request.path in self.routes:
            return self.routes[request.path]()
        if request.path == "/schema":
            return web.json_response(SCHEMA)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        try:
            async for frame in socket:
                if (kind := frame.json()["type"]) == "close":
                    break
                await (self.on_reset if kind == "reset" else self.on_step)(socket, request)
        finally:
            self.hung_up.set()
        return socket


@pytest.fixture
async def rogue():
    server = Rogue()
    await server.start()
    yield server
    await server.runner.cleanup()


async def dies(socket, request):
    request.transport.abort()


async def hangs_up(socket, request):
    await socket.close()


@pytest.mark.parametrize("on_step", [dies, hangs_up, sends(error("SESSION_ERROR"))])
async def test_a_server_that_dies_in_mid_episode(rogue, connect, on_step):
    rogue.on_step = on_step
    session = connect(rogue.url)
    await session.reset(Case())
    with pytest.raises(SessionLost, match=rogue.url):
        await session.step(ACT)


async def test_a_late_reply_is_never_read_as_the_next_one(rogue, connect):
    async def late(socket, request):
        await asyncio.sleep(1.2)
        await socket.send_str(observation(reward=1, done=True))

    rogue.on_step = late
    session = connect(rogue.url, timeout=1)
    await session.reset(Case())
    with pytest.raises(SessionLost, match="did not answer a step within 1 s"):
        await session.step(ACT)
    await asyncio.wait_for(rogue.hung_up.wait(), 30)
    with pytest.raises(SessionLost, match="is closed"):
        await session.step(ACT)


async def test_a_second_reply_is_never_read_as_the_next_one(rogue, connect):
    rogue.on_step = sends(observation(), observation(reward=1, done=True))
    session = connect(rogue.url)
    await session.reset(Case())
    await session.step(ACT)
    await asyncio.sleep(0.1)
    with pytest.raises(EpisodeError, match="not asked for"):
        await session.step(ACT)


@pytest.mark.parametrize("during", ["reset", "step"])
async def test_a_cancelled_episode_closes_its_connection(rogue, connect, during):
    asked = asyncio.Event()

    async def silent(socket, request):
        asked.set()

    async def play():
        session = connect(rogue.url)
        await session.reset(Case())
        await session.step(ACT)

    setattr(rogue, f"on_{during}", silent)
    episode = asyncio.create_task(play())
    await asked.wait()
    episode.cancel()
    with pytest.raises(asyncio.CancelledError):
        await episode
    await asyncio.wait_for(rogue.hung_up.wait(), 30)


JUNK = {
    "html": ("<html>\nBad gateway", "unreadable JSON: <html> Bad"),
    "list": ("[1]", "other than an OpenEnv message"),
    "no data": ('{"type": "observation"}', "other than an OpenEnv message"),
    "wrong type": ('{"type": "state", "data": {}}', "not asked for"),
    "no observation": ('{"type": "observation", "data": {}}', "malformed observation"),
    "text reward": (observation(reward="1"), "malformed observation"),
    "NaN reward": (observation(reward=float("nan")), "malformed observation"),
    "huge reward": (observation(reward=10**400), "malformed observation"),
    "text done": (observation(done="false"), "malformed observation"),
    "deep": (observation({"a": json.loads("[" * 300 + "]" * 300)}), "unreadable JSON"),
    "deeper": ("[" * 100_000, "unreadable JSON"),
    "our fault": (error("UNKNOWN_TYPE"), "answered UNKNOWN_TYPE"),
    "oversized": (observation({"text": "x" * MAX_MESSAGE_BYTES}), "observation over 4 MiB"),
}


@pytest.mark.parametrize(("text", "cause"), JUNK.values(), ids=JUNK)
async def test_junk_fails_the_episode_and_is_not_tried_again(rogue, connect, text, cause):
    rogue.on_step = sends(text)
    session = connect(rogue.url)
    await session.reset(Case())
    with pytest.raises(EpisodeError, match=cause) as caught:
        await session.step(ACT)
    assert not isinstance(caught.value, SessionLost | Unusable)
    assert len(str(caught.value)) < 300
    await session.close()
    await asyncio.wait_for(rogue.hung_up.wait(), 30)


async def test_observations_come_back_clean(rogue, connect):
    rogue.on_step = sends(observation({"text": "a\x00b\ud800", "ratio": float("inf"), "done": False}))
    session = connect(rogue.url)
    await session.reset(Case())
    assert (await session.step(ACT)).observation == {"text": "a\ufffdb\ufffd", "ratio": None}


async def test_a_tool_that_times_out_is_not_the_models_mistake(rogue, connect):
    rogue.routes["/schema"] = lambda: web.json_response({"action": {"properties": {}}})
    rogue.on_step = sends(observation({"tools": [{"name": "a.b"}, {"name": "a/b"}]}))
    session = connect(rogue.url)
    assert [action.name for action in (await session.reset(Case())).actions] == ["a_b", "a_b_2"]
    failure = {"error_type": "timeout", "message": "timed out after 30 s"}
    rogue.on_step = sends(observation({"tool_name": "a.b", "error": failure}))
    with pytest.raises(EpisodeError, match="timed out after 30 s"):
        await session.step(Action("a_b"))


async def test_an_episode_may_be_over_at_its_reset(rogue, connect):
    rogue.on_reset = sends(observation(reward=0.5, done=True))
    session = connect(rogue.url)
    assert (await session.reset(Case())).done
    assert await session.scores() == {"task": 0.5}


@pytest.mark.parametrize("path", ["/schema", "/ws"])
@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ({"status": 307, "headers": {"Location": "/elsewhere"}}, "redirects are not followed"),
        ({"status": 404}, "answered 404, so it is not an OpenEnv server"),
        ({"text": "<html>"}, "not an OpenEnv server"),
    ],
)
async def test_what_is_not_an_openenv_server_stops_the_run(rogue, connect, path, response, cause):
    rogue.routes[path] = lambda: web.Response(**response)
    with pytest.raises(Unusable, match=cause):
        await connect(rogue.url).reset(Case())
    assert "/elsewhere" not in rogue.requests


async def test_a_server_that_is_unreachable_from_the_start_stops_the_run(rogue, connect):
    await rogue.runner.cleanup()
    with pytest.raises(Unusable, match=f"can't use the OpenEnv server {rogue.url}"):
        await connect(rogue.url).reset(Case())


async def test_a_server_that_can_make_no_environment_stops_the_run(rogue, connect):
    rogue.on_reset = sends(error("FACTORY_ERROR", "no GPU"))
    with pytest.raises(Unusable, match="no GPU"):
        await connect(rogue.url).reset(Case())


async def test_a_server_in_use_gets_time_to_restart(rogue, connect):
    first = connect(rogue.url)
    await first.reset(Case())
    await first.close()
    await rogue.runner.cleanup()
    second = asyncio.create_task(connect(rogue.url).reset(Case()))
    await asyncio.sleep(1.7)  # longer than a server that was never reached gets
    await rogue.start()
    assert (await second).observation == {"ok": True}


async def test_a_full_server_that_hangs_up_before_its_error_is_read(rogue, connect):
    async def once(socket, request):
        rogue.on_reset = sends(observation())
        await dies(socket, request)

    rogue.on_reset = once
    assert (await connect(rogue.url).reset(Case())).observation == {"ok": True}


async def test_episodes_share_one_schema_request(rogue, connect):
    sessions = [connect(rogue.url) for _ in range(10)]
    assert rogue.requests == []
    await asyncio.gather(*(session.reset(Case()) for session in sessions))
    assert sorted(rogue.requests) == ["/schema"] + ["/ws"] * 10
