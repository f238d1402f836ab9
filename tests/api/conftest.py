"""One fleet on PostgreSQL and Redis, and one embedded server on SQLite, for all of these tests."""

from pathlib import Path
from uuid import uuid4

import pytest

from tests.api.puppets import Puppets
from tests.support.cluster import Api, Cluster, Process
from tests.support.programs import require
from tests.support.services import Postgres, Redis

PLUGINS = {"SLUICEGATE_CONFIG": str(Path(__file__).parents[2] / "examples/plugins/config.yaml")}


@pytest.fixture(scope="package")
def fleet():
    require("initdb")
    require("redis-server")
    # Its own servers, since other tests stop and empty the shared ones.
    with Postgres() as postgres, Redis() as redis, Cluster(postgres.url, redis.url, **PLUGINS) as cluster:
        api = cluster.start_api()
        api.database_url = postgres.url
        cluster.start_worker()
        cluster.start_worker()
        yield api


@pytest.fixture(scope="package")
def embedded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    with (
        Process("serve", env={"SLUICEGATE_DATA_DIR": str(folder), **PLUGINS}) as server,
        Api(server.url) as api,
    ):
        [database] = folder.glob("*.db")
        api.database_url = f"sqlite:///{database}"
        yield api


@pytest.fixture(params=["fleet", "embedded"])
def api(request):
    """Each of the two in turn, for behaviour that rests on the database."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="package")
def puppets():
    with Puppets() as server:
        yield server


@pytest.fixture
def scripted(model_server):
    """Makes agents on the scripted model server."""
    return lambda model="m", **settings: {"model": model, "base_url": model_server.base_url, **settings}


@pytest.fixture
def name():
    """One that no other test uses on the shared servers."""
    return f"n{uuid4().hex[:12]}"
