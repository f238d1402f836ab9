"""Fixtures for the whole suite. Each pytest-xdist worker starts its own servers, when first asked."""

import gc
import os
import re

import pytest
from hypothesis import HealthCheck, settings

from tests.support.forks import forking
from tests.support.jaeger import Jaeger
from tests.support.llama import Llama
from tests.support.model_server import ModelServer
from tests.support.openenv_servers import OpenEnvServers
from tests.support.programs import require
from tests.support.services import Postgres, Redis

pytest_plugins = ["tests.support.tiers", "tests.support.server_errors"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

_AMBIENT_SETTING = re.compile(
    r"(SLUICEGATE_(?!TEST_)|OTEL_|LITELLM_|OPENAI_|ANTHROPIC_|AZURE_|AWS_|VERTEX).*"
    r"|.*_API_(KEY|BASE|TOKEN)|HF_TOKEN|GOOGLE_APPLICATION_CREDENTIALS"
)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What collecting imports lives for ever, so the garbage collector needn't scan it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True, scope="session")
def _without_ambient_settings():
    """Keep the developer's own server, collector and provider keys from every test and shared fixture."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(_AMBIENT_SETTING.fullmatch, list(os.environ)):
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True, scope="session")
def _forking(_without_ambient_settings):
    with forking():
        yield


@pytest.fixture(scope="session")
def postgres():
    require("initdb")
    with Postgres() as server:
        yield server


@pytest.fixture
def database_url(postgres):
    """An empty PostgreSQL database, not yet migrated."""
    url = postgres.start().create_database()  # an earlier test may have left the server stopped
    yield url
    postgres.start().drop_database(url)


@pytest.fixture(scope="session")
def redis_server():
    require("redis-server")
    with Redis() as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    redis_server.start().flush()
    return redis_server.url


@pytest.fixture(scope="session")
def _model_process():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model_server(_model_process):
    _model_process.reset()
    return _model_process


@pytest.fixture(scope="session")
def llama_url():
    """The OpenAI-compatible base URL of a real, small language model."""
    require("llama-server")
    with Llama() as server:
        yield server.base_url


@pytest.fixture(scope="session")
def openenv_servers():
    with OpenEnvServers() as servers:
        yield servers


@pytest.fixture(scope="session")
def jaeger():
    require("jaeger-all-in-one")
    with Jaeger() as server:
        yield server
