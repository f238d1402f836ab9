"""One fleet on PostgreSQL and Redis, and one embedded server on SQLite, for all of these tests."""

from pathlib import Path
from uuid import uuid4

import pytest

from tests.api.checks import at_once
from tests.api.fake_models import FakeModels
from tests.support.cluster import Api, Cluster, Process
from tests.support.programs import require
from tests.support.services import Postgres, Redis

PLUGINS = {"SLUICEGATE_CONFIG": str(Path(__file__).parents[2] / "examples/plugins/config.yaml")}
KEYS = {
    "SLUICEGATE_KEY_VARIABLES": "MISSING_TEST_KEY,WRONG_TEST_KEY",
    "WRONG_TEST_KEY": "sk-0123456789abcdef",
}


def assert_no_error_logged(*processes):
    """A fault that a sweep makes up for would go unseen otherwise."""
    assert not "\n".join(line for process in processes for line in process.errors_logged())


@pytest.fixture(scope="package")
def fleet():
    require("initdb")
    require("redis-server")
    # Its own servers, since other tests stop and empty the shared ones.
    with Postgres() as postgres, Redis() as redis, Cluster(postgres.url, redis.url, **PLUGINS) as cluster:
        cluster.env["SLUICEGATE_KEY_VARIABLES"] = "MISSING_TEST_KEY"
        processes = at_once(cluster.start, ["api", "worker", "worker"])
        with Api(processes[0].url) as api:
            api.database_url = postgres.url
            yield api
        assert_no_error_logged(*processes)


@pytest.fixture(scope="package")
def embedded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    with (
        Process(
            "serve",
            env={"SLUICEGATE_DATA_DIR": str(folder), "SLUICEGATE_DRAIN_SECONDS": "0", **PLUGINS, **KEYS},
        ) as server,
        Api(server.url) as api,
    ):
        [database] = folder.glob("*.db")
        api.database_url = f"sqlite:///{database}"
        yield api
        assert_no_error_logged(server)


@pytest.fixture(params=[pytest.param("fleet", marks=pytest.mark.slow), "embedded"])
def api(request):
    """Each of the two in turn, for behaviour that rests on the database."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="package")
def fake_models():
    with FakeModels() as server:
        yield server


@pytest.fixture
def scripted(model_server):
    """Makes agents on the scripted model server."""
    return lambda model="m", **settings: {"model": model, "base_url": model_server.base_url, **settings}


@pytest.fixture
def name():
    """One that no other test uses on the shared servers."""
    return f"n{uuid4().hex[:12]}"
