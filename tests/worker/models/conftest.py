import socket

import pytest
from fakeredis import FakeAsyncRedis

from sluicegate.config import Config
from sluicegate.settings import Settings
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.gateway import Models
from tests.worker.models.stub import Stub


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """Stop, and fail the test for, any attempt to reach a host that isn't this machine."""
    strays = []

    def check(host):
        if host not in ("127.0.0.1", "localhost", b"127.0.0.1"):
            strays.append(host)
            raise OSError(f"{host} is not loopback")

    resolve, connect = socket.getaddrinfo, socket.socket.connect
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: check(host) or resolve(host, *a, **k))
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: check(to[0]) or connect(self, to))
    yield
    assert not strays


@pytest.fixture
async def stub():
    server = await Stub().start()
    yield server
    await server.stop()


@pytest.fixture
async def make_models():
    made = []

    def make(endpoints=None, *, redis=None, policy=None, **settings):
        redis = redis or FakeAsyncRedis()
        made.append((Models(Settings(**settings), Config(endpoints=endpoints or {}), redis, policy), redis))
        return made[-1][0]

    yield make
    for models, redis in made:
        await models.close()
        await redis.aclose()


@pytest.fixture
def models(make_models):
    return make_models()


@pytest.fixture(params=["direct", "litellm"])
def agent_at(request):
    """Makes an agent for a URL, once for each route."""

    def make(url, model="m", **fields):
        if request.param == "direct":
            return Agent(model=model, base_url=url, **fields)
        return Agent(model=f"openai/{model}", base_url=url, via="litellm", **fields)

    return make
