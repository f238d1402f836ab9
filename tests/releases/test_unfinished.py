"""Work that a release was killed in ends by itself after an upgrade, and pays for no stored reply again."""

import gzip
import json

import pytest

from sluicegate.store.database import Database
from tests.releases.unfinished import UNFINISHED, Lab
from tests.store.test_upgrades import load
from tests.support.cluster import Api, Cluster, Process

pytestmark = pytest.mark.slow

# As today's matchers score the replies, those that were stored included.
ENDINGS = {
    "run": {"task": 1},
    "release": {"task": 1},
    "chat": {"task": 1},
    "rescoring": {"task": 1, "polite": 1},
    "good gate": ("approve", 1, 1),
    "bad gate": ("block", 1, 0),
    "rounds": ("block", 1, 0),
    "cost": ("block", 1, 1),
    "parts": "approve",
    "pairwise": "approve",
}


@pytest.fixture(params=sorted(UNFINISHED.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def lab():
    with Lab() as models:
        yield models


@pytest.fixture
def stored(release, tmp_path):
    file = tmp_path / "sluicegate.db"
    file.write_bytes(gzip.decompress((release / "sluicegate.db.gz").read_bytes()))
    return file


def ending_of(ended, expected):
    """In the form of `expected`: a run's means, a verdict, or a verdict with both sides' means."""
    if ended["status"] != "completed" or ended["counts"]["errored"]:
        return ended["status"], ended["error"], ended["counts"]
    if isinstance(expected, dict):
        return {name: ended["scores"][name]["mean"] for name in expected}
    if isinstance(expected, str):
        return ended["verdict"]
    task = ended["signals"][0]
    return ended["verdict"], task["baseline"], task["candidate"]


def check_endings(release, api, lab):
    work = json.loads((release / "work.json").read_text())
    endings = {name: ending_of(api.ended({"id": id_}), ENDINGS[name]) for name, id_ in work["ids"].items()}
    assert {name: ending for name, ending in endings.items() if ending != ENDINGS[name]} == {}
    assert {" ".join(call) for call in lab.answered} & set(work["answered"]) == set()
    if "cost" in work["ids"]:  # By rates, and not by what each call had stored.
        assert api.read(f"/gates/{work['ids']['cost']}")["cost_methods"] == {"rates_without_cache": 6}


def test_it_ends_on_sqlite(release, stored, lab, tmp_path):
    variables = {"SLUICEGATE_DATA_DIR": str(stored.parent), "SLUICEGATE_CONFIG": lab.config_in(tmp_path)}
    with Process("serve", env=variables) as server, Api(server.url) as api:
        check_endings(release, api, lab)


async def test_it_ends_on_postgres(release, stored, lab, database_url, redis_url, tmp_path):
    database = Database(database_url)
    async with database.transaction() as connection:
        await connection.run_sync(load, stored)
    await database.close()
    # A fleet leaves running episodes to their old workers for a time that follows from the lease.
    variables = {"SLUICEGATE_CONFIG": lab.config_in(tmp_path), "SLUICEGATE_LEASE_SECONDS": "2"}
    with Cluster(database_url, redis_url, **variables) as cluster:
        api = cluster.start_api()
        cluster.start_worker()
        check_endings(release, api, lab)
