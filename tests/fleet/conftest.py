import json
from pathlib import Path

import pytest

from tests.fleet.held_model import HeldModel
from tests.fleet.rig import Fleet
from tests.support.cluster import Cluster
from tests.support.programs import require
from tests.support.services import Postgres, Redis


@pytest.fixture(scope="package")
def _fleet(tmp_path_factory):
    """On servers of its own, since these tests stop and freeze them."""
    require("initdb")
    require("redis-server")
    with Postgres() as postgres, Redis() as redis_server, HeldModel() as model:
        narrow = {"base_url": model.base_url, "concurrency": 3, "requests_per_minute": 1200}
        config = tmp_path_factory.mktemp("fleet") / "config.json"
        plugins = [str(Path(__file__).with_name("walks.py"))]
        config.write_text(json.dumps({"endpoints": {"narrow": narrow}, "plugins": plugins}))
        env = {"SLUICEGATE_CONFIG": str(config), "SLUICEGATE_STEP_TIMEOUT_SECONDS": "6"}
        # Neither the database nor the processes live in UTC, or in the same zone.
        url = postgres.create_database() + "?TimeZone=Asia/Kathmandu"
        with Cluster(url, redis_server.url, TZ="PST8", **env) as cluster:
            fleet = Fleet(cluster, postgres, redis_server, model)
            yield fleet
            fleet.close()


@pytest.fixture
def fleet(_fleet):
    yield _fleet
    _fleet.tidy()


@pytest.fixture
def model(fleet):
    return fleet.model
